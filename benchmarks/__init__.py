"""Each module measures some work beside its peer. `python -m benchmarks` runs them all."""
