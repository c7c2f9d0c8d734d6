"""Decaying counts of views and links."""
