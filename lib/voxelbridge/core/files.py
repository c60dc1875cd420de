"""Reading users' tables, and writing files atomically."""

import csv
import errno
import gzip
import io
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

SEPARATORS = ",;\t|"
MAX_HEADER_ROW = 50
FORMULA_PREFIXES = ("=", "+", "-", "@")
UNWRITABLE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
Rows = Iterator[tuple[int, list[str]]]  # each row's cells, with the line that it starts on


def read_text(path: Path) -> str:
    """Read a UTF-8 file, decompressing it if its name ends in .gz."""
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8').") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is cut short or is not a gzip file: {error}") from None


def read_table(path: Path, required_columns: list[str]) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx table as stripped text, indexed by line number.

    The header is the first row that has `required_columns`, so a title may precede it. Column names
    are converted to lower case.
    """
    candidates = []
    for rows in _list_row_readers(path):
        with suppress(ValueError):  # the wrong separator can make a valid file unparsable
            for line, row in islice(rows, MAX_HEADER_ROW):
                if set(required_columns) <= set(names := [cell.strip().lower() for cell in row]):
                    candidates.append((-len(names), line, names, rows))
                    break
    if not candidates:
        raise ValueError(
            f"{path} has no header row with the columns: {', '.join(required_columns)}."
        )
    _, _, names, rows = min(candidates, key=lambda header: header[:2])
    if duplicates := {name for name in names if name and names.count(name) > 1}:
        raise ValueError(f"{path} has more than one column called {duplicates.pop()!r}.")
    records = {}
    for line, row in rows:
        cells = tuple(map(str.strip, row))
        if any(cells[len(names) :]):
            raise ValueError(f"{path}, line {line}: there are more cells than columns.")
        if any(cells):
            records[line] = (cells + ("",) * len(names))[: len(names)]
    return pd.DataFrame(list(records.values()), index=list(records), columns=names, dtype=str)


def _list_row_readers(path: Path) -> list[Rows]:
    if path.suffix.lower() != ".xlsx":
        lines = io.StringIO(read_text(path)).readlines()
        return [_parse_rows(path, lines, separator) for separator in SEPARATORS]
    try:
        sheet = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except zipfile.BadZipFile:
        raise ValueError(f"{path} is damaged or is not an Excel workbook.") from None
    return [enumerate(sheet.values.tolist(), start=1)]


def _parse_rows(path: Path, lines: list[str], separator: str) -> Rows:
    parse = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    reader, line = parse(lines), 1
    try:
        for row in reader:
            if reader.line_num > line:  # an unclosed quote would otherwise merge rows silently
                next(parse(lines[line - 1 : reader.line_num], strict=True))
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a quotation mark seems unclosed ({error})."
        ) from None


@contextmanager
def open_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if nothing is raised.

    A crash leaves the previous file whole, and other processes never see half of the new one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno in UNWRITABLE_ERRNOS:
            reason = f"{error.strerror}, so nothing was changed"
            raise OSError(error.errno, reason, str(path)) from None
        raise
    finally:
        if temporary.exists():  # on a read-only disk, even unlinking nothing is an error
            temporary.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path` with `content` in one step."""
    with open_atomically(path) as temporary:
        temporary.write_bytes(content)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file, escaping any text that a spreadsheet would evaluate as a formula."""
    escaped = table.map(
        lambda c: f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_PREFIXES) else c
    )
    write_atomically(path, escaped.to_csv(index=False).encode("utf-8-sig"))
