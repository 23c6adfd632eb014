"""Read `PATH LABEL` lists and CSV, TSV or Parquet manifests of images."""

from __future__ import annotations

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from raydaf.data.folders import Listing
from raydaf.data.images import IMAGE_SUFFIXES, is_image_name
from raydaf.data.names import name_key, some
from raydaf.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

LIST_SUFFIXES = (".txt", ".list", ".lst")
TABLE_SUFFIXES = (".csv", ".tsv")
PATH_COLUMNS = ("path", "imagepath", "filepath", "file", "filename", "image", "img")
LABEL_COLUMNS = ("label", "labels", "class", "classname", "category", "y")
NO_LABEL = {"", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N"}
MAX_BYTES = 2**30
HEAD_LINES = 50
# A path that was written on another machine is matched by its domain, class and file name at the least.
FEWEST_MATCHING_PARTS = 3

_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_LIST_LINE = re.compile(rf"""["']?(.+?(?:{_SUFFIX}))["']?(?:(?:\s*[,;]\s*|\s+)(.*))?""", re.IGNORECASE)

type Entry = tuple[str, object]  # a path and its label


def list_manifest(path: Path, labelled: bool, images: Path | None = None, keep_numbers: bool = False) -> Listing:
    """Relative paths start at `images`, or else near the manifest."""
    suffix = path.suffix.lower()
    read = _parquet_entries if suffix == ".parquet" else _table_entries if suffix in TABLE_SUFFIXES else _list_entries
    entries = read(path, labelled)
    if not entries:
        raise InputError(f"{path} lists no images.")
    samples = [sample.replace("\\", "/") for sample, _ in entries]
    row_classes = class_names([label if labelled else None for _, label in entries], path)
    if not keep_numbers:
        row_classes = _name_numbers(samples, row_classes)
    return Listing(path, _locate(path, samples, images), samples, row_classes)


def lists_images(path: Path) -> bool:
    """Tell a list or manifest from a stray text file."""
    with path.open("rb") as file:
        head = file.read(2**16).replace(b"\0", b"").splitlines()  # suffixes are ASCII in every encoding
    lines = [line for line in head if line.strip(b" \t,;") and not line.startswith(b"#")]
    return 2 * sum(bool(re.search(_SUFFIX.encode(), line, re.IGNORECASE)) for line in lines) >= max(len(lines), 1)


def class_names(labels: Sequence[object], origin: Path) -> Sequence[str | None]:
    """Labels as text. -1 means no label, except in a two-class problem of -1 and 1."""
    if not all(label is None or isinstance(label, str | int | float) for label in labels):
        raise InputError(f"{origin}: each label must be one name or number.")
    names = {label: _class_name(label) for label in set(labels)}
    if set(names.values()) != {"-1", "1"}:
        names = {label: None if name == "-1" else name for label, name in names.items()}
    return [names[label] for label in labels]


def _class_name(label: object) -> str | None:
    """Spreadsheets and data frames write 3 as 3.0 or 3.0e+00, and have many words for no value."""
    text = "" if label is None else unicodedata.normalize("NFC", str(label).strip())
    if re.fullmatch(r"-?\d+(\.0+|(\.\d+)?[eE][+-]\d\d?)", text) and float(text).is_integer():
        return str(int(float(text)))
    return None if text in NO_LABEL else text


def find_column(header: Sequence[str], wanted: Sequence[str], origin: Path) -> int | None:
    """The column with the first of the wanted names that occurs."""
    keys = list(map(name_key, header))
    name = next((name for name in wanted if name in keys), None)
    if name and keys.count(name) > 1:
        raise InputError(f"{origin} has more than one column '{name}'.")
    return keys.index(name) if name else None


def _read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is too large: a list or manifest may have {MAX_BYTES >> 30} GiB.")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise InputError(f"{path} is not text. Save it as UTF-8.")
    return str(text)


def _list_entries(path: Path, labelled: bool) -> list[Entry]:
    entries: list[Entry] = []
    for number, line in enumerate(map(str.strip, _read_text(path).splitlines()), 1):
        if not line or line.startswith("#") or name_key(line) in ("path", "pathlabel"):
            continue
        match = _LIST_LINE.fullmatch(line)
        if not match or (labelled and re.fullmatch(r"\d+([\s,;]+\d+)+", match[2] or "")):
            raise InputError(f"{path}, line {number}: expected an image's path and one label, not {line[:80]!r}.")
        entries.append((match[1], re.sub(r"\s+#.*", "", match[2] or "").strip("\"'")))
    return entries


def _table_entries(path: Path, labelled: bool) -> list[Entry]:
    text = _read_text(path)
    try:
        delimiter, header, skipped = _find_header(text, path)
        path_column, label_column = _columns(header, labelled, path)
        rows = _rows(text, delimiter)
        entries: list[Entry] = []
        for row in islice(rows, skipped, None):
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == header or (cells[0].startswith("#") and not any(map(is_image_name, cells))):
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}, line {rows.line_num}: more cells than columns. Quote cells with {delimiter!r}."
                )
            cells += [""] * (len(header) - len(cells))
            if not cells[path_column]:
                raise InputError(f"{path}, line {rows.line_num}: the path is empty.")
            entries.append((cells[path_column], None if label_column is None else cells[label_column]))
    except csv.Error as error:
        raise InputError(f"{path} is not a well-formed table: {error}.") from error
    return entries


def _rows(text: str, delimiter: str, strict: bool = True) -> Reader:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_header(text: str, path: Path) -> tuple[str, list[str], int]:
    """The delimiter, the header and the number of rows before the data. Titles may stand above the header."""
    found = []
    for delimiter in ",;\t|":
        for number, row in enumerate(islice(_rows(text[: 2**16], delimiter, strict=False), HEAD_LINES)):
            cells = [cell.strip() for cell in row]
            if set(map(name_key, cells)) & set(PATH_COLUMNS):
                found.append((delimiter, cells, number + 1))
                break
            if any(map(is_image_name, cells)):
                if number == 0 and len(cells) <= 2 and is_image_name(cells[0]):
                    found.append((delimiter, ["path", "label"][: len(cells)], 0))
                break
    if not found:
        raise InputError(f"{path} needs a header with a column 'path' and, for labels, a column 'label'.")
    return max(found, key=lambda candidate: (candidate[2] > 0, len(candidate[1])))


def _columns(header: Sequence[str], labelled: bool, origin: Path) -> tuple[int, int | None]:
    path_column = find_column(header, PATH_COLUMNS, origin)
    assert path_column is not None
    label_column = find_column(header, LABEL_COLUMNS, origin) if labelled else None
    if labelled and label_column is None and len(named := list(filter(None, header))) > 1:
        raise InputError(
            f"{origin} has no column 'label', only {some(named)}. Rename one, or add an empty one for no labels."
        )
    return path_column, label_column


def _parquet_entries(path: Path, labelled: bool) -> list[Entry]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        header = file.schema_arrow.names
        columns = [header[column] for column in _columns(header, labelled, path) if column is not None]
        paths, *labels = file.read(columns).to_pydict().values()
    if wrong := [row for row, sample in enumerate(paths) if not (sample and isinstance(sample, str))]:
        raise InputError(f"{path}, row {wrong[0]}: the column '{columns[0]}' holds no path.")
    return list(zip(paths, labels[0] if labels else [None] * len(paths), strict=True))


def _name_numbers(samples: Sequence[str], labels: Sequence[str | None]) -> Sequence[str | None]:
    """Lists number their classes in different ways, so numbers that pair off with folders take the folders' names."""
    pairs = {
        (label, sample.split("/")[-2:-1][0] if "/" in sample else "")
        for sample, label in zip(samples, labels, strict=True)
        if label
    }
    folder_of = dict(pairs)
    paired_off = 1 < len(pairs) == len(folder_of) == len(set(folder_of.values()))
    if paired_off and all(label.isdecimal() and folder for label, folder in pairs):
        return [label and folder_of[label] for label in labels]
    return labels


def _locate(manifest: Path, samples: Sequence[str], images: Path | None) -> list[str]:
    """Find the first way to read the paths that leads to files, and read them all in that way."""
    near = images or manifest.parent
    probes = samples[:: max(1, len(samples) // 16)]
    depth = max(sample.count("/") + 1 for sample in probes)
    for dropped in range(max(1, depth - FEWEST_MATCHING_PARTS + 1)):
        for base in (near, near.parent):
            for keep_images_level in (True, False):
                if any(map(os.path.isfile, _resolve(probes, base, dropped, keep_images_level))):
                    return _resolve(samples, base, dropped, keep_images_level)
    raise InputError(
        f"The images of {manifest}, such as {samples[0]}, are not in {near}. "
        "Put the file beside them. In a sweep, --data or `images` in a benchmark file can also name their folder."
    )


def _resolve(samples: Iterable[str], base: Path, dropped: int, keep_images_level: bool) -> list[str]:
    if dropped:
        samples = (sample.split("/", dropped)[-1] for sample in samples)
    if not keep_images_level:
        samples = (re.sub(r"(^|/)images/(?=[^/]+/[^/]+$)", r"\1", sample) for sample in samples)
    folder = str(base)
    files = (os.path.join(folder, sample) for sample in samples)  # noqa: PTH118 (text is several times faster)
    return [file if file.isascii() else _as_on_disk(file) for file in files]


def _as_on_disk(file: str) -> str:
    """macOS writes an accent as a character of its own, in file names and in lists of them."""
    forms = (file, unicodedata.normalize("NFC", file), unicodedata.normalize("NFD", file))
    return next(filter(os.path.exists, forms), file)
