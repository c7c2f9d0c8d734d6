"""Backtests: the engine and its baselines, scored on what viewers watched next."""
