"""Figures, pages and exports made from stored runs. `chart` says how a step adds its own figure."""
