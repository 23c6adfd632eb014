"""Notes and progress, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False)
LOG_INTERVAL_SECONDS = 15


def note(message: str) -> None:
    console.print(message, soft_wrap=True)


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a live bar. A log file gets a line now and then instead."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    live = console.is_terminal or console.is_jupyter
    with Progress(*columns, TimeElapsedColumn(), TimeRemainingColumn(), console=console, disable=not live) as bar:
        task = bar.add_task(title, total=total, completed=done)
        logged = time.monotonic()

        def advance(count: int) -> None:
            nonlocal done, logged
            done += count
            bar.advance(task, count)
            if not live and time.monotonic() - logged > LOG_INTERVAL_SECONDS:
                logged = time.monotonic()
                note(f"{title}: {done}/{total}")

        yield advance
