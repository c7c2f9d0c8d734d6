"""Which lists are ranked, how, and what comes out."""
