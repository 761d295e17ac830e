"""What `doctor` found, for people and for programs."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Finding:
    role: str
    driver: str
    reached: bool = False
    identity: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    contract: str | None = None
    """`passed`, `failed`, or why it was skipped. None unless the contracts were asked for."""
    warnings: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return "fault" if self.faults else "warning" if self.warnings else "ok"

    def lines(self) -> list[str]:
        identity = ", ".join(f"{key} {value}" for key, value in self.identity.items())
        facts = [
            *self.details.items(),
            *([("contract", self.contract)] if self.contract else []),
            *(("warning", text) for text in self.warnings),
            *(("fault", text) for text in self.faults),
        ]
        heading = f"{self.role} ({self.driver}): {identity if self.reached else 'not reached'}"
        return [f"{self.status.upper():8}{heading}", *(f"{'':10}{k}: {v}" for k, v in facts)]


@dataclass(frozen=True)
class Diagnosis:
    bench: str
    level: str
    devices: dict[str, Finding]
    serial_ports: list[str]
    """Those of this computer, which are listed for a real bench only."""
    folder: Path
    """The logs, wire traces, versions and bench file, to attach to a bug report."""

    @property
    def faulty(self) -> list[str]:
        return [role for role, finding in self.devices.items() if finding.faults]

    def as_dict(self) -> dict[str, Any]:
        return {
            "status": "failed" if self.faulty else "finished",
            "bench": self.bench,
            "simulated": self.level != "real",
            "devices": {
                role: {"status": finding.status, **asdict(finding)}
                for role, finding in self.devices.items()
            },
            "serial_ports": self.serial_ports,
            "folder": str(self.folder.resolve()),
        }

    def text(self) -> str:
        mark = "" if self.level == "real" else f"  SIMULATED ({self.level})"
        lines = [f"Bench: {self.bench}{mark}"]
        for finding in self.devices.values():
            lines += finding.lines()
        if self.level == "real":
            lines.append(f"Serial ports: {'; '.join(self.serial_ports) or 'none'}")
        return "\n".join([*lines, f"For a bug report, attach the folder {self.folder}"])
