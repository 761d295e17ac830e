"""Everything that keeps the beam blocked and within its limits."""
