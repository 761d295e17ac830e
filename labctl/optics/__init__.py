"""Scalar diffraction, coherence and display patterns. All values are in SI units."""
