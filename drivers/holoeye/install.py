"""Finding and importing the SDK that the lab has installed."""

import importlib
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .config import HoloeyeConfig
from .sdk import SdkError

# The installer's variable changes its name with every minor version.
_VARIABLE = re.compile(r"HEDS_(?:(\d+)_)?(?:(\d+)_)?PYTHON(_MODULES)?")
_FOLDER_VERSION = re.compile(r"\bv(\d+)\.(\d+)")


@dataclass(frozen=True, order=True)
class Install:
    version: tuple[int, int]
    folder: Path


def wanted_version(config: HoloeyeConfig) -> tuple[int, ...]:
    return tuple(map(int, config.version.split("."))) if config.version else ()


def find(config: HoloeyeConfig, environment: Mapping[str, str]) -> Install:
    wanted = wanted_version(config)
    if config.sdk is not None:
        return _configured(config.sdk, wanted)
    installs = []
    for name, folder in environment.items():
        if match := _VARIABLE.fullmatch(name):
            major, minor = int(match[1] or 3), int(match[2] or 0)
            # Before 4, the variable without _MODULES leads to the native library only.
            if bool(match[3]) == (major < 4):
                installs.append(Install((major, minor), Path(folder)))
    usable = [i for i in installs if i.version[0] in (3, 4) and i.version[: len(wanted)] == wanted]
    if not usable:
        found = ", ".join("{}.{}".format(*i.version) for i in sorted(installs)) or "none"
        raise SdkError(
            f"Holoeye's SLM Display SDK {config.version or '3 or 4'} was not found (installed: "
            f"{found}). Install it and log in again, set `sdk` to its folder, or use "
            "`driver: display`, which needs no SDK"
        )
    return max(usable)


def load(install: Install) -> Any:
    major, minor = install.version
    if major == 4:
        name, folders = "HEDS", [install.folder / "api" / "python", install.folder / "examples"]
        os.environ[f"HEDS_4_{minor}_PYTHON"] = str(install.folder)
    else:
        name, folders = "holoeye.slmdisplaysdk", [install.folder]
    # In front, because a project's private copy of the package may belong to another version.
    added = [str(folder) for folder in folders if str(folder) not in sys.path]
    sys.path[:0] = added
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:  # A broken install asserts or exits.
        for folder in added:
            sys.path.remove(folder)
        raise SdkError(
            f"cannot import {name} of SDK {major}.{minor} from {install.folder} "
            f"({type(error).__name__}: {error}). Install it again, or correct `sdk`"
        ) from error


def _configured(folder: Path, wanted: tuple[int, ...]) -> Install:
    if (folder / "holoeye").is_dir() and wanted[:1] != (4,):
        return Install((3, 0), folder)
    if not (folder / "api" / "python").is_dir() or wanted[:1] == (3,):
        raise SdkError(
            f"{folder} is not the SDK's folder. Set `sdk` to the one that holds `holoeye` "
            "(version 3) or `api/python` (version 4)"
        )
    if len(wanted) == 2:
        return Install((4, wanted[1]), folder)
    if match := _FOLDER_VERSION.search(folder.name):
        return Install((4, int(match[2])), folder)
    raise SdkError(f"the name of {folder} does not tell its version. Add it, as in `version: 4.1`")
