from collections.abc import Callable
from enum import IntEnum
from typing import Any

OUT_OF_RANGE: str

class AvroKind(IntEnum):
    AVRO_NULL = 0
    AVRO_BOOLEAN = 1
    AVRO_LONG = 2
    AVRO_FLOAT = 3
    AVRO_DOUBLE = 4
    AVRO_BYTES = 5
    AVRO_STRING = 6
    AVRO_FIXED = 7
    AVRO_ENUM = 8
    AVRO_ARRAY = 9
    AVRO_MAP = 10
    AVRO_UNION = 11
    AVRO_RECORD = 12

class AvroType:
    @property
    def children(self) -> list[AvroType]: ...
    @property
    def names(self) -> list[str]: ...
    def __init__(
        self,
        kind: AvroKind,
        *,
        size: int = 0,
        per_day: int = 0,
        convert: Callable[[bytes], Any] | None = None,
    ) -> None: ...
    def read(self, message: bytes, start: int) -> Any: ...
