"""Sets labctl up in .venv beside this file, then runs it.

python bootstrap.py demo    any labctl command, with its options
python bootstrap.py test    ruff, mypy and the tests
"""

import os
import subprocess
import sys
import venv
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"
CHECKS = (
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["pytest", "-q", "-n", "2", "--dist", "worksteal"],
)


def run(*module: str, folder: Path | None = None) -> None:
    with subprocess.Popen([PYTHON, "-m", *module], cwd=folder) as process:
        while process.returncode is None:
            # Ctrl-C reaches labctl too, which must be left to block the beam and finish its run.
            with suppress(KeyboardInterrupt):
                process.wait()
    if process.returncode:
        sys.exit(process.returncode)


def install(extras: str) -> None:
    """Once for each state of pyproject.toml."""
    stamp = HOME / sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()[:16]
    if stamp.exists():
        return
    print(f"Installing labctl into {HOME}", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(HOME, with_pip=True)
    run("pip", "install", "--quiet", TESTED_TORCH)
    run("pip", "install", "--quiet", "--editable", f".{extras}", folder=ROOT)
    if extras:
        # Its own requirements would put another build of OpenCV over the headless one.
        run("pip", "install", "--quiet", "--no-deps", "slmsuite==0.5.*", "tqdm")
    stamp.touch()


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("labctl needs Python 3.11 or later")
    if arguments == ["test"]:
        install("[dev]")
        for check in CHECKS:
            run(*check, folder=ROOT)
    else:
        install("")
        run("labctl", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
