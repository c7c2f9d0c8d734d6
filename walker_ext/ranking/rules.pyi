class CompiledRules:
    def __init__(
        self, *, country: int, facets: tuple[int, int], tags: bytes, excluded_tags: bytes
    ) -> None: ...
