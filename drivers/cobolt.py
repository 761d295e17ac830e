"""Cobolt lasers, through the short commands, which all take watts."""

from .serial_laser import SerialLaser
from .visa import NUMBER, Dialect, Link, retries

FAULTS = {"1": "temperature", "3": "interlock", "4": "constant power"}
DIALECT = Dialect(
    "Cobolt laser",
    "\r",
    "\r\n",
    # Replies are bare. Only the serial number is a long integer, and only the model is free text.
    {"sn?": r"\d{2,}", "glm?": rf"(?!OK$|Syntax error|{NUMBER}$)[ -~]+"},
    115200,
    refusal=lambda reply: reply if reply.startswith("Syntax error") else None,
)


class Cobolt(SerialLaser):
    def _open(self) -> dict[str, str]:
        self._link = Link(self, DIALECT)
        replies = self._link.open()
        return {"model": replies["glm?"][0], "serial": replies["sn?"][0]}

    def _is_emitting(self) -> bool:
        return self._flag("l?")

    def _switch_on(self) -> None:
        if trouble := self._trouble():
            if self._flag("ilk?"):
                raise self.fault(f"cannot start. {trouble}")
            retries.warning("%s: %s. Clearing the fault", self.role, trouble)
            self._link.ask("cf", "OK")
            if trouble := self._trouble():
                raise self.fault(f"cannot start. {trouble}")
        self._link.ask("@cob1" if self._autostarts() else "l1", "OK")

    def _switch_off(self) -> None:
        self._link.ask("l0", "OK")

    def _send_set_point(self, watts: float) -> None:
        self._link.ask(f"p {watts:.6f}", "OK")
        self._link.ask("cp", "OK")

    def _measure(self) -> float:
        return float(self._link.ask("pa?", rf"(?!\d{{2,}}$){NUMBER}")[0])

    def _autostarts(self) -> bool:
        return self._flag("@cobas?")

    def _trouble(self) -> str | None:
        if self._flag("ilk?"):
            return "Its interlock is open"
        code = self._link.ask("f?", r"\d")[0]
        return None if code == "0" else f"It reports fault {code} ({FAULTS.get(code, 'unknown')})"

    def _flag(self, query: str) -> bool:
        return self._link.ask(query, "[01]")[0] == "1"
