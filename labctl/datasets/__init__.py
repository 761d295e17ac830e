"""Labelled images."""

from labctl.datasets.dataset import Dataset
from labctl.datasets.loading import load_dataset, training_split
from labctl.datasets.spec import DatasetSpec

__all__ = ["Dataset", "DatasetSpec", "load_dataset", "training_split"]
