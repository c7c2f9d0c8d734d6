"""What a shard knows: trails, graph, embeddings, index, rankers and catalogue. No I/O and no clock."""

from stream_app.model.ids import hash_ids, hash_pairs

__all__ = ["hash_ids", "hash_pairs"]
