"""Ids and words: columns of ids, terms, and TF-IDF."""
