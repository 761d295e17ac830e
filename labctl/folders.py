"""Where labctl keeps what belongs to no working folder. `LABCTL_HOME` moves all of it."""

import os
import re
from hashlib import sha256
from pathlib import Path

import platformdirs


def _folder(default: Path, name: str) -> Path:
    home = os.environ.get("LABCTL_HOME")
    return (Path(home) if home else default) / name


def cache_folder(name: str) -> Path:
    """For what can be made or fetched again."""
    return _folder(platformdirs.user_cache_path("labctl", appauthor=False), name)


def state_folder(name: str) -> Path:
    """For what must last, such as calibrations, and for the locks on benches."""
    return _folder(platformdirs.user_data_path("labctl", appauthor=False), name)


def readable_name(text: str) -> str:
    """A part of a file name that is safe everywhere, whatever the text."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-")[:40] or "unnamed"


def unique_name(text: str) -> str:
    """A file name that is safe everywhere, and different for different texts."""
    return f"{readable_name(text)}-{sha256(text.encode()).hexdigest()[:8]}"
