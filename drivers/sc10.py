"""Thorlabs SC10 shutter controller.

Hazard: its only control, `ens`, toggles. A repeat undoes it, so it is sent at most once in a call,
and only straight after reading the state.
"""

import re
from typing import Literal

from labctl.devices import Shutter, ShutterConfig

from .visa import TEXT, Dialect, Link, TryAgain, VisaConfig, retries

MANUAL_MODE = "1"


class SC10Config(ShutterConfig, VisaConfig):
    baud: Literal[9600, 115200] = 9600
    """The rate that the controller is set to."""


def _refusal(reply: str) -> str | None:
    error = re.search("CMD_NOT_DEFINED|CMD_ARG_INVALID", reply)
    return error[0] if error else None


class SC10(Shutter):
    Config = SC10Config
    config: SC10Config

    def _open(self) -> dict[str, str]:
        landmarks = {"id?": rf"id\?\r({TEXT}SC10[ -~\r\n]*)", "mode?": r"mode\?\r([1-5])\r"}
        dialect = Dialect("SC10", "\r", "> ", landmarks, self.config.baud, refusal=_refusal)
        self._link = Link(self, dialect)
        replies = self._link.open()
        if replies["mode?"][1] != MANUAL_MODE:
            # An enabled controller would open the shutter on entering manual mode.
            self._set_passing(False)
            self._link.ask(f"mode={MANUAL_MODE}", f"mode={MANUAL_MODE}\r")
        return {"model": " ".join(replies["id?"][1].split()), "serial": "unknown"}

    def _close(self) -> None:
        self._link.close()

    def _set_passing(self, passing: bool) -> None:
        if self._flag("ens?") == passing:
            return
        try:
            self._link.ask_once("ens", "ens\r")
        except TryAgain as failure:
            retries.warning("%s: %s. Reading whether it toggled", self.role, failure)
        if self._flag("ens?") == passing:
            return
        if passing and self._flag("interlock?"):
            raise self.fault("did not open, because its interlock is tripped")
        outcome = "open. Check its key switch" if passing else "close"
        raise self.fault(f"did not {outcome}", transient=True)

    def _is_passing(self) -> bool:
        return not self._flag("closed?")

    def diagnose(self) -> dict[str, str]:
        report = {"blade": "open" if self.is_passing() else "closed"}
        if self._flag("interlock?"):
            report["warning"] = "The interlock is tripped, so the shutter cannot open"
        return report

    def _flag(self, query: str) -> bool:
        return self._link.ask(query, rf"{re.escape(query)}\r([01])\r")[1] == "1"
