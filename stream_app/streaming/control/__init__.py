"""The catalogue and the control commands, and how a shard applies them."""
