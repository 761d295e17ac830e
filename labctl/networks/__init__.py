"""Masks, the models behind them, and their training."""
