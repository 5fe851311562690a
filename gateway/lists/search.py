"""Text search, over only what the caller would be shown."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from policies.fields import Projection
from tools.records import RecordType, Row


def rows_matching(
    words: Sequence[str], rows: list[Row], kind: RecordType, fields: Projection
) -> list[bool]:
    paths = [path.split(".") for path in kind.searched or kind.fields]
    names = {path[0] for path in paths}
    # A copy, since the rows are still needed as they came.
    shown = orjson.loads(orjson.dumps([{n: row[n] for n in names if n in row} for row in rows]))
    fields.apply(shown)
    texts = ("\n".join(t for path in paths for t in _texts(row, path)).casefold() for row in shown)
    return [all(word in text for word in words) for text in texts]


def _texts(value: Any, path: list[str]) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts(item, path)
    elif isinstance(value, dict):
        if path:
            yield from _texts(value.get(path[0]), path[1:])
    elif value is not None:
        yield str(value)
