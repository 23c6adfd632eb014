"""When two spellings name the same class, and how classes that do not match are reported."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from raydaf.console import note
from raydaf.data.domain import UNLABELLED, Domain
from raydaf.errors import InputError

MAX_NAMES_SHOWN = 12


def name_key(name: str) -> str:
    """Equal for names that differ only in case, separators or leading zeros. `1-2`, `12` and `-12` stay apart."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    if text.isdecimal():
        return text.lstrip("0") or "0"
    text = re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", text)
    return re.sub(r"(?<=.)[\s_-]+(?=.)", "", text)


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Alphabetical, with 2 before 10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name_key(name)), name))


def printable(name: str) -> str:
    """File names may hold bytes that are not UTF-8, which no result file could store."""
    return name if name.isascii() else name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def some(names: Iterable[str]) -> str:
    """A list for a message, cut short where it is long."""
    listed = list(names)
    hidden = len(listed) - MAX_NAMES_SHOWN
    return ", ".join(listed[:MAX_NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")


def outside(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """Those of `names` that match none of `others`."""
    keys = set(map(name_key, others))
    return [name for name in names if name_key(name) not in keys]


def index_classes(row_classes: Sequence[str | None], origin: object) -> tuple[tuple[str, ...], NDArray[np.int64]]:
    """A domain's classes and labels, from the class name of each row."""
    classes = in_natural_order(name for name in set(row_classes) if name is not None)
    spelling: dict[str, str] = {}
    for name in classes:
        if (first := spelling.setdefault(name_key(name), name)) != name:
            raise InputError(
                f"{origin} has both '{first}' and '{name}'. "
                "Spell them alike if they are one class, or make them differ in more than case and separators."
            )
    index: dict[str | None, int] = {None: UNLABELLED} | {name: label for label, name in enumerate(classes)}
    return tuple(classes), np.array([index[name] for name in row_classes], dtype=np.int64)


def labels_in(domain: Domain, classes: Sequence[str]) -> NDArray[np.int64]:
    """Each row's index in `classes`: len(classes) for any other class, UNLABELLED where the row has none."""
    index = {name_key(name): label for label, name in enumerate(classes)}
    lookup = np.array([*(index.get(name_key(name), len(classes)) for name in domain.classes), UNLABELLED], np.int64)
    return lookup[domain.labels]  # UNLABELLED is -1, the last entry


def classes_of(domains: Iterable[Domain], declared: Sequence[str] = ()) -> tuple[str, ...]:
    """Every class of these domains, once. Declared classes come first, in their declared spelling."""
    spelling: dict[str, str] = {}
    for domain in domains:
        for name in domain.classes:
            spelling.setdefault(name_key(name), name)
    present = [name for name in declared if name_key(name) in spelling]
    return (*present, *in_natural_order(outside(spelling.values(), declared)))


def report_mismatches(domains: Iterable[Domain], declared: Sequence[str] = ()) -> None:
    """Name the classes that a labelled domain lacks, since a misspelt name looks just like that."""
    labelled = [domain for domain in domains if domain.classes]
    for low, high in permutations(labelled, 2):
        numbers = tuple(map(str, range(len(low.classes) + 1)))
        if len(numbers) > 2 and low.classes == numbers[:-1] and high.classes == numbers[1:]:
            raise InputError(
                f"The labels of {low.name} count from 0 and those of {high.name} from 1. "
                "Renumber one of them, or give each domain its `first_label` in a benchmark file."
            )
    expected = [*declared, *outside(classes_of(labelled), declared)]
    for domain in labelled:
        if lacking := outside(expected, domain.classes):
            own = outside(domain.classes, declared or classes_of(other for other in labelled if other is not domain))
            note(f"{domain.name} has no samples of: {some(lacking)}." + (f" It alone has: {some(own)}." if own else ""))
