"""Protocols: which events of a log may be learned, and which must be predicted."""
