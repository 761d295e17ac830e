"""Coherent OBIS lasers, with handshaking on so that every command is acknowledged."""

from labctl.errors import LimitError
from labctl.units import show

from .serial_laser import SerialLaser
from .visa import NUMBER, TEXT, Dialect, Link

DIALECT = Dialect(
    "OBIS laser",
    "\r\n",
    "\r\n",
    {
        "SYST:INF:MOD?": rf"(?:> )?({TEXT}OBIS{TEXT})\r\nOK",
        "SYST:INF:WAV?": r"(?:> )?([1-9]\d{2,3}(?:\.\d*)?)\r\nOK",
    },
    115200,
    whole=r"(?s)(.*\r\n)?(> )?(OK|ERR.*)",
    refusal=lambda reply: reply if reply.startswith("ERR") else None,
    greeting=("SYST:COMM:PROM OFF", "SYST:COMM:HAND ON"),
)
WATTS = rf"(?![1-9]\d\d){NUMBER}"  # No OBIS gives 100 W, so that would be its wavelength.


class OBIS(SerialLaser):
    def _open(self) -> dict[str, str]:
        self._link = Link(self, DIALECT)
        replies = self._link.open()
        self._nanometres = float(replies["SYST:INF:WAV?"][1])
        self._lowest = float(self._query("SOUR:POW:LIM:LOW?", WATTS))
        self._highest = float(self._query("SOUR:POW:LIM:HIGH?", WATTS))
        return {
            "model": replies["SYST:INF:MOD?"][1],
            "serial": self._query("SYST:INF:SNUM?", TEXT),
            "wavelength": f"{self._nanometres:g} nm",
        }

    def diagnose(self) -> dict[str, str]:
        report = super().diagnose()
        report["range"] = f"{show(self._lowest, 'W')} to {show(self._highest, 'W')}"
        bench = self.surroundings.wavelength * 1e9
        if abs(self._nanometres - bench) > 5:
            report["warning"] = f"It emits {self._nanometres:g} nm; the bench file says {bench:g}"
        return report

    def _is_emitting(self) -> bool:
        return self._query("SOUR:AM:STAT?", "ON|OFF") == "ON"

    def _switch_on(self) -> None:
        self._link.ask("SOUR:AM:INT CWP", "OK")
        self._link.ask("SOUR:AM:STAT ON", "OK")

    def _switch_off(self) -> None:
        self._link.ask("SOUR:AM:STAT OFF", "OK")

    def _send_set_point(self, watts: float) -> None:
        if not self._lowest <= watts <= self._highest:
            raise LimitError(
                f"{self.role}: {show(watts, 'W')} is outside this laser's range, "
                f"{show(self._lowest, 'W')} to {show(self._highest, 'W')}"
            )
        self._link.ask(f"SOUR:POW:LEV:IMM:AMPL {watts:.6f}", "OK")

    def _measure(self) -> float:
        return float(self._query("SOUR:POW:LEV?", WATTS))

    def _autostarts(self) -> bool:
        return self._query("SYST:AUT?", "ON|OFF") == "ON"

    def _trouble(self) -> str | None:
        word = self._query("SYST:FAUL?", "[0-9A-Fa-f]+")
        return f"It reports fault {word}, which its manual explains" if word.strip("0") else None

    def _query(self, query: str, form: str) -> str:
        return self._link.ask(query, rf"({form})\r\nOK")[1]
