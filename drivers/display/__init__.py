"""An SLM driven as a secondary display."""
