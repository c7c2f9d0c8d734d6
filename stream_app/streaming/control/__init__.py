"""The catalogue and the control commands, and how a shard obeys them."""
