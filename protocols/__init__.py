"""Experiment steps, and the protocols, benches and masks that come with labctl."""

from pathlib import Path

LIBRARY = Path(__file__).parent / "library"
