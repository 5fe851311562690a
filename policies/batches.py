"""Cuts a long list into parts, since a database takes only so many values in one query."""

from collections.abc import Iterator
from typing import TypeVar

Item = TypeVar("Item")


def in_batches(items: list[Item], size: int) -> Iterator[list[Item]]:
    for start in range(0, len(items), size):
        yield items[start : start + size]
