"""Gets masks for a recipe: shipped, cached or newly trained."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from labctl.bench.config import Bench, load_bench
from labctl.engine.job import find_bench
from labctl.engine.library import shipped_masks
from labctl.files.document import Document
from labctl.files.model import Model
from labctl.networks import training
from labctl.networks.mask_file import load_masks
from labctl.networks.masks import Masks
from labctl.networks.recipe import AnyRecipe


class _Request(Model):
    recipe: AnyRecipe


def train(
    recipe: Mapping[str, Any] | None = None,
    *,
    bench: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Masks:
    """Train masks for a bench. The recipe has the keys of `train:` in a protocol."""
    checked = Document("the recipe", Path.cwd()).validate(_Request, {"recipe": recipe or {}}).recipe
    checked = checked.decided(calibrated=False)
    return training.train(load_bench(find_bench(bench, "dry-run")), checked, progress)


@cache
def _shipped() -> dict[str, Path]:
    return {str(load_masks(path).info.training.get("key")): path for path in shipped_masks()}


def ready_masks(bench: Bench, recipe: AnyRecipe) -> Masks | None:
    """The masks of this very training, if they were shipped or have been trained here."""
    path = _shipped().get(training.cache_key(bench, recipe))
    return load_masks(path) if path else training.find_cached(bench, recipe)
