"""Tasks, the benchmarks that hold them, and the rows that each task uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from raydaf.console import note
from raydaf.data.domain import UNLABELLED, Domain
from raydaf.data.names import classes_of, labels_in, name_key, outside, report_mismatches, some
from raydaf.data.split import UNKNOWN, LabelledRows, Rows, Setting, Split
from raydaf.errors import InputError, unknown_name
from raydaf.hashing import derive_seed

__all__ = ["Benchmark", "Metric", "Task", "adaptation_task", "labels_in", "split_task", "target_truth"]

ADAPTATION = "adapt"  # the benchmark and suite of a user's own sources and target

type Metric = Literal["accuracy", "hos", "mean_class_accuracy"]
# Sources are thinned until the sizes of these (source, class) cells stand in these proportions.
type Proportions = tuple[tuple[str, str, float], ...]


@dataclass(frozen=True)
class Task:
    suite: str
    sources: tuple[str, ...]
    target: str
    setting: Setting = "closed"
    metric: Metric = "accuracy"
    known: tuple[str, ...] = ()  # by default, every class of the sources
    source_unknown: tuple[str, ...] = ()  # source classes that stand for "unknown"
    new_classes: tuple[str, ...] = ()  # declared for the target alone
    target_classes: tuple[str, ...] = ()  # by default the whole target, whatever its labels
    revealed_per_class: int = 0
    revealed_domain: str | None = None  # labelled target images that lie apart from the target
    target_skew: float = 1
    proportions: tuple[Proportions, ...] = ()

    @property
    def name(self) -> str:
        return f"{'+'.join(self.sources)}:{self.target}"


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    domains: Mapping[str, Domain]
    suites: Mapping[str, tuple[Task, ...]] = field(default_factory=dict)
    default_suites: tuple[str, ...] = ()
    image_size: int | None = None
    trials: int | None = None
    synsets: Mapping[str, str] = field(default_factory=dict)  # class name -> WordNet 3.0 sense
    words: Path | None = None  # a user's own graph and vectors
    classes: tuple[str, ...] = ()  # the declared order and spelling
    metric: Metric = "accuracy"  # of closed-set tasks

    def select_tasks(self, suites: Sequence[str] = (), tasks: Sequence[str] = ()) -> list[Task]:
        """The named tasks of the named suites. A task without a suite is closed-set; neither means the defaults."""
        named = [self._closed_task(text) for text in tasks]
        if named and not suites:
            return list(dict.fromkeys(named))
        chosen = [
            task for suite in suites or self.default_suites for task in self.suites[match(suite, self.suites, "suite")]
        ]
        offered = dict.fromkeys(task.name for task in chosen)
        for task in named:
            if task.name not in offered:
                raise unknown_name("task", task.name, offered)
        wanted = {task.name for task in named} or offered
        return list(dict.fromkeys(task for task in chosen if task.name in wanted))

    def _closed_task(self, text: str) -> Task:
        try:
            sources, target = parse_task(text, list(self.domains))
        except InputError as error:
            names = dict.fromkeys(task.name for suite in self.suites.values() for task in suite)
            raise InputError(f"{error} The tasks of {self.name} include: {some(names)}.") from None
        if unlabelled := [source for source in sources if not self.domains[source].classes]:
            raise InputError(f"Task '{text}': {some(unlabelled)} has no labels, so it can only be a target.")
        return Task("pairs" if len(sources) == 1 else "multi-source", sources, target, metric=self.metric)


def match(name: str, valid: Sequence[str] | Mapping[str, object], kind: str) -> str:
    """The valid name that `name` spells, whatever its case and separators."""
    if name in valid:
        return name
    for candidate in valid:
        if name_key(candidate) == name_key(name):
            return candidate
    raise unknown_name(kind, name, valid)


def parse_task(text: str, domains: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """Sources come back in the benchmark's order, so that a task has one name."""
    if text.count(":") != 1:
        raise InputError(f"Unknown task '{text}': write SOURCE:TARGET or SOURCE+SOURCE:TARGET.")
    before, after = text.split(":")
    try:
        *sources, target = (match(name.strip(), domains, "domain") for name in [*before.split("+"), after])
    except InputError as error:
        raise InputError(f"Unknown task '{text}'. {error}") from None
    if len({*sources, target}) <= len(sources):
        raise InputError(f"Task '{text}' names a domain twice.")
    return tuple(sorted(sources, key=domains.index)), target


def plain_name(name: str) -> str:
    """A domain's name without the signs that join domains into a task's name."""
    return name.replace(":", "_").replace("+", "_")


def adaptation_task(
    sources: Sequence[Domain], target: Domain, *, open_set: bool = False, labelled: Domain | None = None
) -> tuple[Benchmark, Task]:
    """A benchmark of one task. Domains that share a name are told apart by a number."""
    domains: dict[str, Domain] = {}
    for domain in [*sources, target, *([labelled] if labelled else [])]:
        stem = plain_name(domain.name)
        name = next(
            name for name in [stem, *(f"{stem}-{n}" for n in range(2, len(domains) + 2))] if name not in domains
        )
        domains[name] = replace(domain, name=name)
    names = list(domains)
    task = Task(
        ADAPTATION,
        tuple(names[: len(sources)]),
        names[len(sources)],
        setting="open" if open_set else "closed",
        metric="hos" if open_set else "accuracy",
        revealed_domain=names[-1] if labelled else None,
    )
    report_mismatches(domains[name] for name in task.sources)
    if labelled and open_set and (strangers := outside(labelled.classes, [*classes_of(sources), UNKNOWN])):
        note(f"No source has these classes of {labelled.name}, so they count as unknown: {some(strangers)}.")
    return Benchmark(ADAPTATION, domains, {task.suite: (task,)}, (task.suite,)), task


def split_task(benchmark: Benchmark, task: Task, seed: int) -> Split:
    _check_kinds(benchmark, task)
    classes = _known_classes(benchmark, task)

    def random(purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(seed, task.name, purpose))

    target = benchmark.domains[task.target]
    rows = np.arange(len(target), dtype=np.int64)
    revealed = None
    if (task.target_classes or task.target_skew > 1 or task.revealed_per_class) and not target.classes:
        raise InputError(f"The suite {task.suite} picks target samples by class, but {target.name} has no labels.")
    if task.target_classes:
        rows = np.flatnonzero(_is_among(target, task.target_classes))
    if task.target_skew > 1:
        rows = _skew(rows, target.labels, task.target_skew, random("skew"))
    if task.revealed_per_class:
        revealed = _reveal(target, rows, classes, task.revealed_per_class, random("reveal"))
        rows = rows[~np.isin(target.digests[rows], target.digests[revealed.rows])]  # copies of them go too
    elif task.revealed_domain:
        revealed = _given_labels(benchmark.domains[task.revealed_domain], classes, task.setting)
    if not len(rows):
        raise InputError(f"{target.name} has no samples of the classes that the suite {task.suite} asks for.")
    sources = _source_rows(benchmark, task, classes, random("thin"))
    return Split(task.setting, classes, task.new_classes, sources, revealed, Rows(task.target, rows))


def target_truth(benchmark: Benchmark, split: Split) -> NDArray[np.int64]:
    """Each target row's index in `split.class_names`, K for a class that is not among them, or UNLABELLED."""
    known = len(split.classes)
    named = (*split.classes, *(split.new_classes if split.setting == "open-domain" else ()))
    labels = labels_in(benchmark.domains[split.target.domain], named)[split.target.rows]
    return np.select([labels == len(named), labels >= known], [known, labels + 1], labels)


def _check_kinds(benchmark: Benchmark, task: Task) -> None:
    domains = [benchmark.domains[name] for name in (*task.sources, task.target, task.revealed_domain) if name]
    kinds = {d.name: "images" if d.features is None else f"{d.features.shape[1]} features a row" for d in domains}
    if len(set(kinds.values())) > 1:
        held = ", ".join(f"{name} has {kind}" for name, kind in kinds.items())
        raise InputError(f"The domains of {task.name} must be of one kind, but {held}.")


def _known_classes(benchmark: Benchmark, task: Task) -> tuple[str, ...]:
    sources = [benchmark.domains[name] for name in task.sources]
    if unlabelled := [source.name for source in sources if not source.classes]:
        raise InputError(f"A source needs labels, such as one folder for each class, but {some(unlabelled)} has none.")
    present = classes_of(sources, benchmark.classes)
    if lacking := outside(task.known, present):
        raise InputError(f"The suite {task.suite} needs classes that {some(task.sources)} lacks: {some(lacking)}.")
    classes = task.known or tuple(outside(present, (*_unknown_in_sources(task), *task.new_classes)))
    if len(classes) < (2 if task.setting == "closed" else 1):
        raise InputError(f"Task {task.name} has too few classes to tell apart: {some(classes) or 'none'}.")
    return classes


def _unknown_in_sources(task: Task) -> tuple[str, ...]:
    return () if task.setting == "closed" else (*task.source_unknown, UNKNOWN)


def _is_among(domain: Domain, classes: Sequence[str]) -> NDArray[np.bool_]:
    labels = labels_in(domain, classes)
    return (labels != UNLABELLED) & (labels < len(classes))


def _source_rows(
    benchmark: Benchmark, task: Task, classes: Sequence[str], random: np.random.Generator
) -> tuple[LabelledRows, ...]:
    domains = {name: benchmark.domains[name] for name in task.sources}
    used = {name: _is_among(domain, (*classes, *_unknown_in_sources(task))) for name, domain in domains.items()}
    for proportions in task.proportions:
        cells = [
            (source, rows, share)
            for source, name, share in proportions
            if len(rows := np.flatnonzero(used[source] & _is_among(domains[source], [name])))
        ]
        unit = min((len(rows) / share for _, rows, share in cells), default=0)
        for source, rows, share in cells:
            used[source][random.permutation(rows)[max(1, round(unit * share)) :]] = False
    if empty := [name for name in domains if not used[name].any()]:
        raise InputError(f"{some(empty)} has no samples of the classes that the suite {task.suite} asks for.")
    return tuple(
        LabelledRows(name, np.flatnonzero(used[name]), labels_in(domain, classes)[used[name]])
        for name, domain in domains.items()
    )


def _skew(
    rows: NDArray[np.int64], labels: NDArray[np.int64], skew: float, random: np.random.Generator
) -> NDArray[np.int64]:
    """Classes, in a random order, keep shares of their samples that fall geometrically from 1 to 1/skew."""
    labels = labels[rows]
    present = random.permutation(np.unique(labels[labels != UNLABELLED]))
    kept = np.ones(len(rows), dtype=bool)
    for label, share in zip(present, np.geomspace(1, 1 / skew, len(present)), strict=True):
        members = random.permutation(np.flatnonzero(labels == label))
        kept[members[max(1, round(share * len(members))) :]] = False
    return rows[kept]


def _reveal(
    target: Domain, rows: NDArray[np.int64], classes: Sequence[str], count: int, random: np.random.Generator
) -> LabelledRows:
    """Distinct samples of each known class, leaving at least one to be scored."""
    labels = labels_in(target, classes)
    distinct = rows[np.unique(target.digests[rows], return_index=True)[1]]
    members = (random.permutation(distinct[labels[distinct] == label]) for label in range(len(classes)))
    chosen = np.sort(np.concatenate([shuffled[:-1][:count] for shuffled in members]))
    return LabelledRows(target.name, chosen, labels[chosen])


def _given_labels(domain: Domain, classes: Sequence[str], setting: Setting) -> LabelledRows:
    if not domain.classes:
        raise InputError(f"{domain.name} should hold labelled target samples, but has no labels.")
    if setting == "closed" and (strangers := outside(domain.classes, classes)):
        raise InputError(
            f"{domain.name} has classes that no source has: {some(strangers)}. The sources have: {some(classes)}."
        )
    rows = np.flatnonzero(domain.labels != UNLABELLED)
    return LabelledRows(domain.name, rows, labels_in(domain, classes)[rows])
