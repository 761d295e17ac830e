"""Holoeye SLM Display SDK."""
