"""The tables of a shard's model, the heap of their rows, and the directory from ids to slots."""
