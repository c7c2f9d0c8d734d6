"""Player keys, which are public: who a player is, what it may ask, and how often."""

from stream_app.serving.players.credentials import PlayerCredentials
from stream_app.serving.players.player import Player, Players, is_open_to_players

__all__ = ["Player", "PlayerCredentials", "Players", "is_open_to_players"]
