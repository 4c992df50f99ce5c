"""CSV files as spreadsheets save and open them."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.atomic import write_text
from napari_cddsa.files.scans import check_exists

MAX_BYTES = 200_000_000
TITLE_ROWS = 20
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _column_key(title: str) -> str:
    """'Image path', 'image_file' and 'IMAGES' are one column."""
    words = re.sub(r"[\W_]+", " ", title.casefold()).split()
    kept = [word for word in words if word not in ("path", "file", "filename", "name", "id")] or words
    return " ".join(kept).removesuffix("s")


def read_table(path: Path, required: Sequence[str]) -> list[dict[str, str]]:
    """Rows under the header, which is the first row that names the `required` columns. Keys are in lower case."""
    check_exists(path)
    if path.stat().st_size > MAX_BYTES:
        raise CddsaError(f"{path}: the table is larger than {MAX_BYTES // 10**6} MB. Split it.")
    try:
        text = path.read_bytes().decode("utf-8-sig")
        for delimiter in ",;\t|":
            rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            filled = ([cell.strip() for cell in row] for row in rows if any(cell.strip() for cell in row))
            for _, titles in zip(range(TITLE_ROWS), filled, strict=False):
                keys = [_column_key(title) for title in titles]
                if set(required) <= set(keys):
                    return _records(path, keys, filled)
    except UnicodeDecodeError as error:
        raise CddsaError(f"{path}: the table is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise CddsaError(f"{path}: the table cannot be read ({error}). Check its quotation marks.") from error
    raise CddsaError(f"{path}: no header row names the columns {', '.join(required)}. Add them to the first row.")


def _records(path: Path, keys: list[str], rows: Iterable[list[str]]) -> list[dict[str, str]]:
    if repeated := {key for key in keys if key and keys.count(key) > 1}:
        raise CddsaError(f"{path}: two columns are both called '{min(repeated)}'. Rename or remove one.")
    records = []
    for row in rows:
        if any(row[len(keys) :]):
            raise CddsaError(f"{path}: the row '{row[0]}' has more cells than the header. Quote cells with separators.")
        if [_column_key(cell) for cell in row] != keys:
            records.append({key: cell for key, cell in zip(keys, row + [""] * len(keys), strict=False) if key})
    return records


def cell_path(table: Path, cell: str) -> Path:
    """A path in a table is relative to the table, and may have been typed on Windows."""
    return table.parent / Path(cell.replace("\\", "/")).expanduser()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if value != value else round(value, 4)
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS) else value


def write_table(path: Path, rows: Sequence[Mapping[str, object]], first: Sequence[str] = ()) -> None:
    columns = list(dict.fromkeys([*first, *(key for row in rows for key in row)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(key)) for key in columns] for row in rows)
    # Excel takes a file for UTF-8 only if it starts with this mark.
    write_text(path, codecs.BOM_UTF8.decode() + text.getvalue())
