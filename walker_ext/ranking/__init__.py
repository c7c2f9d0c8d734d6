"""From candidates to lists: retrieval, features, the rankers' network, and JSON."""
