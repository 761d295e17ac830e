"""Figures, tables and pictures made from stored runs."""
