"""The import rule, and what a wheel holds."""

import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLUGINS = ("drivers", "simulators", "calibration", "protocols")


def forbidden_imports(source, path):
    """Core and plug-ins reach a plug-in only by a relative import from inside it."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            if node.level >= len(path.parts) or path.parts[0] not in PLUGINS:
                yield f"{path}:{node.lineno}"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).removeprefix("labctl.") for alias in node.names)
            if any(name.split(".")[0] in PLUGINS for name in names):
                yield f"{path}:{node.lineno}"


def test_no_folder_imports_a_plugin_folder():
    paths = [path for folder in ("labctl", *PLUGINS) for path in (ROOT / folder).rglob("*.py")]
    assert len(paths) > 100
    assert [f for p in paths for f in forbidden_imports(p.read_bytes(), p.relative_to(ROOT))] == []


@pytest.mark.parametrize(
    "line",
    [
        "from labctl.simulators.twin import flaws",
        "from labctl import drivers",
        "import simulators",
        "from ..simulators import twin",
    ],
)
def test_the_rule_catches_every_spelling(line):
    assert list(forbidden_imports(line, Path("calibration/routine.py")))


def test_the_wheel_holds_every_module_and_data_file(tmp_path):
    source, junk = tmp_path / "source", shutil.ignore_patterns("__pycache__")
    for folder in ("labctl", *PLUGINS):
        shutil.copytree(ROOT / folder, source / folder, ignore=junk)
    files = [path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()]
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {f"labctl/{name.removeprefix('labctl/')}" for name in files}


def test_check_loads_no_heavy_library(tmp_path):
    code = (
        "import sys, labctl; labctl.check('afnn-classify', dry_run=True);"
        "print(*{'torch', 'pyglet', 'pypylon', 'pyvisa', 'matplotlib', 'h5py'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert done.stdout.strip() == b""
