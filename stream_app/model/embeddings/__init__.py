"""Vectors that are learned from walks, and the search for their neighbours."""
