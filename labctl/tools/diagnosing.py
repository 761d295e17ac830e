"""Says what is wrong with each device of a bench."""

from pathlib import Path

from labctl.engine.job import choose_backend, current_alignment
from labctl.engine.operator import operator_for
from labctl.safety.ownership import own_bench
from labctl.safety.signals import interruptible, shielded
from labctl.tools import bug_report
from labctl.tools.examination import Examination
from labctl.tools.findings import Diagnosis


def doctor(
    bench: str | Path | None = None,
    *,
    contracts: bool = False,
    out: str | Path = "doctor",
    dry_run: bool = False,
    emulate: bool = False,
    flaws: int | None = None,
) -> Diagnosis:
    """Examine every device with the beam blocked. Faults are in the result, and are not raised.

    `contracts` also runs the tests of `labctl.testing`, and leaves the laser off.
    """
    backend = choose_backend(bench, dry_run, emulate, flaws)
    alignment = current_alignment(backend)
    with interruptible(), own_bench(backend.bench, backend.level):
        folder = bug_report.start_folder(Path(out), backend)
        with bug_report.tracing(folder, list(backend.bench.devices)):
            try:
                backend.start()
                examination = Examination(backend, alignment, operator_for(backend.level))
                examination.examine()
                if contracts:
                    examination.check_contracts()
            finally:
                with shielded():
                    backend.stop()
    ports = _serial_ports() if backend.level == "real" else []
    diagnosis = Diagnosis(backend.bench.name, backend.level, examination.findings, ports, folder)
    bug_report.finish_folder(diagnosis)
    return diagnosis


def _serial_ports() -> list[str]:
    """As the system lists them. None is opened."""
    from serial.tools.list_ports import comports

    return [
        f"ASRL{port.device.removeprefix('COM')}::INSTR ({port.description})"
        for port in sorted(comports())
    ]
