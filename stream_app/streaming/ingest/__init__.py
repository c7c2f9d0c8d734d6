"""From the events topic to a shard: decoding, merging by time, and repartitioning by publisher."""
