"""The protocols and masks that come with labctl, or with another installed package."""

from pathlib import Path

from labctl import registry


def _folders() -> list[Path]:
    return [Path(registry.load("libraries", name)) for name in registry.names("libraries")]


def shipped_protocols() -> dict[str, Path]:
    return {path.stem: path for folder in _folders() for path in sorted(folder.glob("*.yaml"))}


def shipped_benches() -> dict[str, Path]:
    return {path.stem: path for folder in _folders() for path in folder.glob("benches/*.yaml")}


def shipped_masks() -> list[Path]:
    return [path for folder in _folders() for path in sorted(folder.glob("masks/*.npz"))]
