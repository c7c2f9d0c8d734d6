"""Running one shard: restoring it, ticking, publishing its lists and saving it."""
