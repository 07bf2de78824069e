"""L-BFGS without BLAS. SciPy's wakes a thread pool at every step: twelve times slower on a busy machine."""

from collections import deque
from collections.abc import Callable

import numpy as np

from audits.arrays import Float64Array

_MEMORY, _MOST_STEPS, _MOST_HALVINGS = 10, 120, 20
# It ends when three steps in a row have together lowered the loss by less than this share.
_TOLERANCE = 3e-5


def minimize(loss: Callable[[Float64Array], tuple[float, Float64Array]], point: Float64Array) -> Float64Array:
    """A local minimum of a function that returns its value and its gradient."""
    value, gradient = loss(point)
    history: deque[tuple[Float64Array, Float64Array, float]] = deque(maxlen=_MEMORY)
    values = deque([np.inf, np.inf, np.inf, value], maxlen=4)
    for _ in range(_MOST_STEPS):
        if values[0] - value <= _TOLERANCE * max(value, 1) or not gradient.any():
            break
        step = -_curved(gradient, history)
        for _ in range(_MOST_HALVINGS):
            new_value, new_gradient = loss(point + step)
            if new_value <= value + 1e-4 * _dot(step, gradient):
                break
            step /= 2
        else:
            break
        change = new_gradient - gradient
        if (curvature := _dot(step, change)) > 1e-10:
            history.append((step, change, curvature))
        point, value, gradient = point + step, new_value, new_gradient
        values.append(value)
    return point


def _curved(gradient: Float64Array, history: deque[tuple[Float64Array, Float64Array, float]]) -> Float64Array:
    """The gradient times the inverse Hessian that the last steps imply."""
    if not history:
        return np.asarray(gradient / np.abs(gradient).max() / 2)
    result, factors = gradient.copy(), []
    for step, change, curvature in reversed(history):
        factors.append(_dot(step, result) / curvature)
        result -= factors[-1] * change
    _, change, curvature = history[-1]
    result *= curvature / _dot(change, change)
    for (step, change, curvature), factor in zip(history, reversed(factors)):
        result += (factor - _dot(change, result) / curvature) * step
    return result


def _dot(left: Float64Array, right: Float64Array) -> float:
    return float(np.einsum("i,i", left, right))
