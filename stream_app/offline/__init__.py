"""Embeddings from files: DeepWalk, node2vec, co-likes and item2vec, on the engine's kernels."""

import lazy_loader

# The stub beside this file lists the names. Each is imported on first use, so that short commands start fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
