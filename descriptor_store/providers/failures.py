"""Why a request failed, and what that says about sending it, or the next one, again."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

from descriptor_store.common.errors import WorkbenchError

# What a failure says about the next request: nothing, that it may fail too, or that it will.
Reach = Literal["reply", "service", "provider"]
# These come as 400 and 429 too. A bare "billing" or "quota" also stands in messages about rate limits.
NO_CREDIT = re.compile(
    r"insufficient.(quota|credit|balance|funds)|credit.balance|spend(ing)?.(limit|cap)|usage limits"
    r"|billing_(error|hard_limit|not_active)",
    re.IGNORECASE,
)


@dataclass(eq=False)
class ProviderError(WorkbenchError):
    """A failed request. A `transient` one is worth sending again, after `pause` seconds if that is given."""

    message: str
    reach: Reach = "reply"
    transient: bool = False
    pause: float | None = None
    may_be_billed: bool = False

    def __post_init__(self) -> None:
        super().__init__(self.message)


def timed_out(seconds: float) -> ProviderError:
    """A time-out. It is not sent again, as the server may still finish it and charge for it."""
    return ProviderError(f"no reply within {seconds:g} s; raise --timeout", "service", may_be_billed=True)


def requested_pause(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks its client to wait."""
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
