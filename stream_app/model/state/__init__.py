"""The tables that hold a shard's publishers, videos and viewers, and their limits."""
