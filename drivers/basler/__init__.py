"""Basler cameras, over pypylon."""

from .driver import Basler

__all__ = ["Basler"]
