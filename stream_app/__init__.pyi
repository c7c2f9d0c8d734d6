from .errors import CowatchError
from .recommender import Recommender
from .settings import Settings

__all__ = ["CowatchError", "Recommender", "Settings"]
