"""The inner loops of cowatch, in Cython. They work on integers and arrays, and release the GIL."""
