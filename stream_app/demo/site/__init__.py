"""The example player as the demo offers it, with generated posters and clips. `player` is examples/player."""

from stream_app.demo.site.pages import PATH, player_pages, with_media, with_player_key

__all__ = ["PATH", "player_pages", "with_media", "with_player_key"]
