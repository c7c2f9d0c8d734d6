"""Catalogue records, from messages and from files."""
