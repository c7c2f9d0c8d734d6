"""The models that a backtest compares: the engine, the baselines and the user's own lists."""
