"""A generated audience, and the show that `cowatch demo` makes of it."""
