"""One line of facts for each run in a folder."""

from pathlib import Path
from typing import Any

from labctl.errors import InputError
from labctl.store.run import Run, find_runs


def list_runs(parent: Path) -> list[dict[str, Any]]:
    return [run_entry(folder) for folder in find_runs(parent)]


def run_entry(folder: Path) -> dict[str, Any]:
    try:
        run = Run(folder)
        facts = {key: run.manifest[key] for key in ("protocol", "started", "level")}
        return {
            "run": str(folder),
            **facts,
            "simulated": run.simulated,
            "status": run.status,
            "points": len(run.points),
            "accuracy": [result["accuracy"] for result in run.results if "accuracy" in result],
        }
    except InputError as error:
        return {"run": str(folder), "protocol": None, "status": "unreadable", "error": str(error)}
