"""Calibration routines."""
