"""Archive files: gzipped JSON Lines, in which each seal follows its rows."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import NamedTemporaryFile

import orjson

from audit.models import Seal
from audit.rows import Line
from audit.verification import Batch, BrokenLog


def write_archive(folder: Path, batches: Iterable[Batch]) -> Path:
    """The file is whole and on disk when this returns. It replaces no other."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    seals = []
    with NamedTemporaryFile(dir=folder, prefix=".audit-", delete=False) as draft:
        try:
            with gzip.GzipFile("", "wb", 3, draft) as packed:
                for seal, lines in batches:
                    packed.write(b"".join(line + b"\n" for _, line in lines) + _seal_line(seal))
                    seals.append((seal.number, seal.digest))
            draft.flush()
            os.fsync(draft.fileno())
            # The digest keeps the files of two logs, or of a log and its restored copy, apart.
            (first, _), (last, digest) = seals[0], seals[-1]
            path = folder / f"audit-{first:012}-{last:012}-{digest[:12]}.jsonl.gz"
            os.replace(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    entry = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(entry)
    finally:
        os.close(entry)
    return path


@dataclass(frozen=True)
class Archives:
    """The batches in a folder, oldest first, each once although interrupted runs may overlap."""

    folder: Path

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob("audit-*.jsonl.gz"))

    def __iter__(self) -> Iterator[Batch]:
        reached = 0
        for path in self.paths():
            for seal, lines in _read(path):
                if seal.number > reached:
                    reached = seal.number
                    yield seal, lines


def _seal_line(seal: Seal) -> bytes:
    values = {field.name: getattr(seal, field.name) for field in Seal._meta.fields}
    return orjson.dumps({"seal": values | {"marks": bytes(seal.marks).hex()}}) + b"\n"


def _read(path: Path) -> Iterator[Batch]:
    lines: list[Line] = []
    try:
        with gzip.open(path) as file:
            for line in file:
                value = orjson.loads(line)
                if "seal" not in value:
                    lines.append((int(value["id"]), line.removesuffix(b"\n")))
                    continue
                seal = Seal(**value["seal"])
                seal.at = datetime.fromisoformat(value["seal"]["at"])
                seal.marks = bytes.fromhex(value["seal"]["marks"])
                yield seal, lines
                lines = []
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        raise BrokenLog(f"The archive {path.name} cannot be read: {error}") from error
    if lines:
        raise BrokenLog(f"Row {lines[0][0]} in the archive {path.name} has no seal.")
