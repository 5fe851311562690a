import pytest

from config.errors import InvalidParams, TooLarge
from gateway.console.exchange import files


def read(content):
    return files.read_table(content, {"username": "username"}, ["username"])


def test_a_header_wider_than_any_sheet_is_no_header():
    assert read(b"username" + b"," * (files.SHEET_COLUMNS - 1) + b"\nlee").lines == [2]
    with pytest.raises(InvalidParams, match="No header"):
        read(b"username" + b"," * files.SHEET_COLUMNS + b"\nlee")


def test_empty_lines_are_not_read_without_end(monkeypatch):
    monkeypatch.setattr(files, "SHEET_LINES", 10)
    assert read(b"username" + b"\n" * 9 + b"lee").lines == [10]
    with pytest.raises(TooLarge):
        read(b"username" + b"\n" * 11)
