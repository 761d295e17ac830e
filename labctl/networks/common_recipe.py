"""The part of a recipe that does not depend on the kind of network."""

import math
from typing import Annotated, Self

from pydantic import Field, field_validator

from labctl.datasets import DatasetSpec
from labctl.datasets.catalogue import SETS
from labctl.files.model import Model
from labctl.units import Share


def training_spec(spec: DatasetSpec) -> DatasetSpec:
    if "split" not in spec.model_fields_set:
        return spec.model_copy(update={"split": "train"})
    if spec.name and spec.split == "test":
        raise ValueError("masks are not trained on test images. Use `split: train`")
    return spec


class Recipe(Model):
    """The settings that every kind of network has."""

    network: str
    """The kind of network."""
    dataset: DatasetSpec = Field(
        default_factory=lambda: DatasetSpec.model_validate({"name": "mnist", "split": "train"})
    )
    """The training images. Here `split` is `train` by default."""
    held_out: Annotated[Share, Field(le=0.5)] = 0.05
    """The share of them that is kept back to score the masks."""
    epochs: Annotated[float, Field(gt=0, le=10_000)] = 6
    """Passes over the images. A fraction is allowed."""
    batch: Annotated[int, Field(ge=1, le=10_000)] = 250
    """Images in one step."""
    rate: Annotated[float, Field(gt=0, le=10)] = 0.25
    """The peak learning rate."""
    efficiency: Annotated[float, Field(ge=0, le=100)] = 0.05
    """How much light in the regions counts against accuracy."""
    noise: Share = 0.02
    """Noise on each region's power in training, rms, as a share of the mean region's."""
    distortion: Annotated[Share, Field(le=0.3)] = 0.0
    """How much each training image is stretched and sheared at random, rms. For long trainings."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The same seed gives the same masks on the same computer."""

    @field_validator("dataset")
    @classmethod
    def _training_images(cls, spec: DatasetSpec) -> DatasetSpec:
        return training_spec(spec)

    def decided(self, *, calibrated: bool) -> Self:
        """With whatever is `auto` settled. A bench that needed calibrating has flaws."""
        return self

    def steps(self, images: int) -> int:
        return math.ceil(self.epochs * math.ceil(images / self.batch))

    @property
    def expected_steps(self) -> int:
        """Without loading any data. A user's own set is taken to be as large as MNIST."""
        known = SETS.get(self.dataset.name or "")
        images = self.dataset.count or (known.counts["train"] if known else 60_000)
        return self.steps(round(images * (1 - self.held_out)))
