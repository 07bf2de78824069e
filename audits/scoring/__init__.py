"""The one place where images meet prototypes. `kernel` needs only torch and triton, `scores` only NumPy."""
