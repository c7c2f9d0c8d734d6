"""Writes settings.md from the settings' own types and descriptions. `make format` runs it."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path

from msgspec import NODEFAULT, to_builtins
from msgspec import inspect as types

from stream_app.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
<!-- Generated from stream_app/settings by `make format`. -->
# Settings

Settings come from a TOML file (`--config FILE`, or `COWATCH_CONFIG`), from variables and from flags. The
later wins. A variable is `COWATCH_`, then the table and the key in capitals: `password` of `[kafka]` is
`COWATCH_KAFKA_PASSWORD`. In a variable, a list is `a,b` or JSON, and a table is JSON. An unknown key or
variable is an error.

```toml
broker = "kafka-1:9092,kafka-2:9092"
state = "/var/lib/cowatch"

[model]
list_size = 30

[publishers.acme]
objective = "watch-time"
```
"""


def render() -> str:
    root = types.type_info(Settings)
    return "\n".join([INTRODUCTION, *_section(root, "")])


def _section(struct: types.StructType, name: str) -> Iterator[str]:
    yield f"## `[{name}]`\n" if name else "## Top level\n"
    yield f"{inspect.getdoc(struct.cls)}\n"
    yield "| Key | Default | Takes | Meaning |\n|---|---|---|---|"
    tables = []
    for field in struct.fields:
        path = f"{name}.{field.encode_name}".lstrip(".")
        if isinstance(field.type, types.StructType):
            tables.append((field.type, path))
            continue
        kind = field.type.type  # every setting is annotated with its description
        shown = _value(field.default if field.default_factory is NODEFAULT else field.default_factory())
        cells = [f"`{field.encode_name}`", shown, _takes(kind), field.type.extra_json_schema["description"]]
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        if isinstance(kind, types.DictType) and isinstance(kind.value_type, types.StructType):
            tables.append((kind.value_type, f"{path}.NAME"))
    yield ""
    for table in tables:
        yield from _section(*table)


def _value(value: object) -> str:
    if value is NODEFAULT:
        return "required"
    return "unset" if value is None else f"`{json.dumps(to_builtins(value), ensure_ascii=False)}`"


def _takes(kind: types.Type) -> str:
    match kind:
        case types.Metadata():
            return _takes(kind.type)
        case types.UnionType():
            return ", or ".join(_takes(each) for each in kind.types if not isinstance(each, types.NoneType))
        case types.LiteralType():
            return ", ".join(map(_value, kind.values))
        case types.IntType() | types.FloatType():
            bounds = {"≥": kind.ge, ">": kind.gt, "≤": kind.le, "<": kind.lt, "in steps of": kind.multiple_of}
            limits = ", ".join(
                f"{sign} {bound:,}".removesuffix(".0") for sign, bound in bounds.items() if bound is not None
            )
            return f"{'integer' if isinstance(kind, types.IntType) else 'number'} {limits}".strip()
        case types.CollectionType():
            return f"list of {_takes(kind.item_type)}"
        case types.DictType() | types.StructType():
            return "table"
        case types.BoolType():
            return "`true`, `false`"
        case types.StrType():
            return "text"
    raise TypeError(f"no wording for a setting of {kind}")


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
