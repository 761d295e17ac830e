"""Drivers for real instruments."""
