"""The check that every stored format makes before it reads anything else."""

from pathlib import Path

from labctl.errors import InputError


def check_version(path: Path, found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path}: damaged, as its `format_version` is not a version number")
    if found > newest:
        raise InputError(
            f"{path}: written by a newer labctl (format {found}; this one reads up to {newest}). "
            "Update labctl"
        )
