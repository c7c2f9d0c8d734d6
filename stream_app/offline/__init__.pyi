from .corpora import Baskets, Walks
from .graphs import Graph, read_graph
from .likes import Likes, co_like_graph, read_likes
from .models import load_model, load_vectors, save_model
from .neighbors import Library, read_titles, recommend_items
from .training import embed, train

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
