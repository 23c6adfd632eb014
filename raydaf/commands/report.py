"""raydaf report: compare the studies in one or more results folders."""

import sys
from pathlib import Path
from typing import Any

from raydaf.commands.options import ReportOptions
from raydaf.console import note
from raydaf.errors import InputError
from raydaf.results.report import Report, build_report
from raydaf.storage import Folder

SUFFIX_FORMATS = {".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html", ".htm": "html"}


def report(*folders: str | Path, **options: Any) -> Report:
    """Print the report, or write it to `out`, and return it. The options are those of the command."""
    parsed = ReportOptions.parse(options)
    if not folders:
        raise InputError("Name at least one results folder.")
    built = build_report(
        [*map(Folder.open, folders)], suites=parsed.suite, tasks=parsed.task, metric=parsed.metric, select=parsed.select
    )
    if parsed.out is not None:
        form = parsed.format or SUFFIX_FORMATS.get(parsed.out.suffix.lower(), "table")
        _write(parsed.out.expanduser(), built.render(form))
    elif parsed.format is None or parsed.format == "table":
        built.print(full=True)
    else:
        sys.stdout.write(built.render(parsed.format))
    return built


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    note(f"Wrote {path}")
