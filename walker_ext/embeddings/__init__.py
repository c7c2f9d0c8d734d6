"""Random walks, Word2Vec, and search by embedding."""
