"""Checks and runs protocols."""
