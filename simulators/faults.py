"""Faults that the bench file asks for, so that operators and tests can rehearse them."""

import threading
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from labctl.files.model import Model

Kind = Literal[
    "timeout",
    "late-reply",
    "garbled-reply",
    "error",
    "failed-buffer",
    "unplugged",
    "dead-display",
    "dropped-maps",
    "drop-out",
    "stuck-closed",
    "stuck-open",
]
_LINK: tuple[Kind, ...] = ("timeout", "late-reply", "garbled-reply", "error")
KINDS: dict[str, tuple[Kind, ...]] = {
    "slm": ("timeout", "dead-display", "dropped-maps"),
    "dmd": _LINK,
    "camera": ("timeout", "late-reply", "failed-buffer", "unplugged"),
    "mount": _LINK,
    "meter": _LINK,
    "shutter": (*_LINK, "stuck-closed", "stuck-open"),
    "laser": (*_LINK, "drop-out"),
}


class Fault(Model):
    device: str
    """The role that fails."""
    fault: Kind
    """How it fails. A `stuck-closed` blade still reports what it was told."""
    point: Annotated[int, Field(ge=0)] | None = None
    """Not before this point of a step."""
    after: Annotated[int, Field(ge=0)] = 0
    """Chances to fail that pass first. A chance is one command, frame or pattern."""
    times: Annotated[int, Field(ge=1)] | Literal["always"] = 1
    """How many chances in a row it takes."""


class FaultPlan:
    """Decides, each time a device could fail, whether it does."""

    def __init__(self, faults: Sequence[Fault] = ()) -> None:
        self._faults = faults
        self._chances: Counter[int] = Counter()
        self._lock = threading.Lock()
        self.point = -1

    def strike(self, role: str, *kinds: Kind) -> Kind | None:
        """Which of these faults, if any, hits the operation that `role` is about to do."""
        with self._lock:
            for n, fault in enumerate(self._faults):
                begun = fault.point is None or self.point >= fault.point or self._chances[n]
                if fault.device != role or fault.fault not in kinds or not begun:
                    continue
                self._chances[n] += 1
                taken = self._chances[n] - fault.after
                if taken > 0 and (fault.times == "always" or taken <= fault.times):
                    return fault.fault
        return None
