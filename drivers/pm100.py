"""Thorlabs PM100D, PM100A, PM100USB and PM400 power meters."""

from labctl.devices import Meter, MeterConfig
from labctl.units import show

from .visa import NUMBER, TEXT, Dialect, Link, TryAgain, VisaConfig

PHOTODIODE, THERMOPILE = 1, 2
MEASURES_POWER, WAVELENGTH_SETTABLE = 1, 32
DIALECT = Dialect(
    "Thorlabs power meter",
    "\n",
    "\n",
    {
        "*IDN?": rf"(?i)Thorlabs[^,]*,(PM{TEXT}),({TEXT}),({TEXT})\r?",
        "SYST:SENS:IDN?": rf"({TEXT}),({TEXT}),({TEXT}), *(\d+), *\d+, *(\d+)\r?",
    },
)


class PM100Config(MeterConfig, VisaConfig):
    low_pass: bool = False
    """Limit a photodiode to 15 Hz. Readings are quieter, but lag behind the shutter and plate."""


class PM100(Meter):
    Config = PM100Config
    config: PM100Config

    def _open(self) -> dict[str, str]:
        self._link = Link(self, DIALECT)
        replies = self._link.open()
        model, serial, firmware = replies["*IDN?"].groups()
        sensor, sensor_serial, calibrated, kind, flags = (
            field.strip('" ') for field in replies["SYST:SENS:IDN?"].groups()
        )
        self._sensor_type, self._flags = int(kind), int(flags)
        if sensor.lower() == "no sensor":
            raise self.fault("has no sensor. Plug the sensor head in")
        if not self._flags & MEASURES_POWER:
            raise self.fault(f"has a {sensor} head, which does not measure power. Change the head")
        self._configure(seconds_per_sample=0.001 if model.startswith("PM4") else 0.003)
        return {
            "model": model,
            "serial": serial,
            "firmware": firmware,
            "sensor": f"{sensor} {sensor_serial}",
            "sensor calibrated": calibrated,
        }

    def _close(self) -> None:
        self._link.close()

    def _read(self) -> float:
        # Unlike FETC?, this starts a new measurement. The base class refuses an infinite one.
        form = rf"(?i)({NUMBER}|[-+]?INF(?:INITY)?|NAN)\r?"
        reply = self._link.retrying(
            lambda: self._link.ask_once("MEAS:POW?", form, self.config.averaging)
        )
        return float(reply[1])

    def diagnose(self) -> dict[str, str]:
        report = {"reading": show(self.read(), "W")}
        if self._sensor_type == THERMOPILE:
            report["warning"] = "A thermal head lags by seconds, so the power may be set wrongly"
        elif not self._flags & WAVELENGTH_SETTABLE:
            report["warning"] = "This head cannot be told the wavelength. Check its responsivity"
        return report

    def _configure(self, seconds_per_sample: float) -> None:
        """Set all that changes a reading: the meter keeps whatever its last user chose."""
        if self._flags & WAVELENGTH_SETTABLE:
            nanometres = round(self.surroundings.wavelength * 1e9)  # The PM400 takes no fraction.
            low, high = (
                float(self._link.ask(f"SENS:CORR:WAV? {end}", rf"({NUMBER})\r?")[1])
                for end in ("MIN", "MAX")
            )
            if not low <= nanometres <= high:
                raise self.fault(
                    f"has a head for {low:g} to {high:g} nm, and the bench's wavelength is "
                    f"{nanometres} nm. Change the head"
                )
            self._set("SENS:CORR:WAV", nanometres)
        self._set("SENS:POW:UNIT", "W")
        self._set("SENS:POW:RANG:AUTO", 1)
        self._set("SENS:POW:REF:STAT", 0)
        self._set("SENS:CORR:LOSS:INP:MAGN", 0)
        self._set("SENS:AVER:COUN", max(round(self.config.averaging / seconds_per_sample), 1))
        if self._sensor_type == PHOTODIODE:
            self._set("INP:PDI:FILT:LPAS:STAT", int(self.config.low_pass))

    def _set(self, header: str, value: int | str) -> None:
        def attempt() -> None:
            self._link.tell(f"*CLS;:{header} {value}")
            form = rf"(?:({NUMBER})|(W|DBM))\r?"
            number, word = self._link.ask_once(f"{header}?", form).groups()
            if (word or float(number)) != value:
                error = self._link.ask("SYST:ERR?", rf"([-+]?\d+,{TEXT})\r?")[1]
                raise TryAgain(f"did not take '{header} {value}' ({error})", transient=False)

        self._link.retrying(attempt)
