"""Replays of history, and backtests that score them against baselines."""
