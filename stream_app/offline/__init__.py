"""Embeddings from files: DeepWalk, node2vec, co-likes and item2vec, on the engine's kernels."""

from stream_app.offline.corpora import Baskets, Walks
from stream_app.offline.graphs import Graph, read_graph
from stream_app.offline.likes import Likes, co_like_graph, read_likes
from stream_app.offline.models import load_model, load_vectors, save_model
from stream_app.offline.neighbors import Library, read_titles, recommend_items
from stream_app.offline.training import embed, train

__all__ = [
    "Baskets",
    "Graph",
    "Library",
    "Likes",
    "Walks",
    "co_like_graph",
    "embed",
    "load_model",
    "load_vectors",
    "read_graph",
    "read_likes",
    "read_titles",
    "recommend_items",
    "save_model",
    "train",
]
