"""What `adapt` tells its user about the model that it chose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from raydaf.commands.predict import Answers
from raydaf.data.domain import UNLABELLED
from raydaf.data.names import printable
from raydaf.results.metrics import recalls
from raydaf.results.tables import BLANK, Cell, Section, Table
from raydaf.selection.choice import Finalist
from raydaf.selection.names import BASELINE, DEFAULT_SCORE

LEAST_SURE = 10
CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.9, 1)


@dataclass(frozen=True)
class Check:
    truth: NDArray[np.int64]
    answers: Answers
    baseline: Answers


@dataclass(frozen=True)
class Summary:
    method: str
    reason: str
    score: str
    finalists: Sequence[Finalist]
    params: Mapping[str, Any]
    answers: Answers
    baseline: Answers  # source-only's
    sources: Mapping[str, float | None]  # each one's score when it is used alone, best first
    check: Check | None


def summary_sections(summary: Summary) -> list[Section]:
    answers, count = summary.answers, len(summary.answers.labels)
    changed = int((answers.labels != summary.baseline.labels).sum())
    text = (
        f"{summary.reason} It labels {changed} of {count} images ({changed / count:.1%}) differently from {BASELINE}."
    )
    scores = [(finalist.method, _score(finalist.scores.get(summary.score))) for finalist in summary.finalists]
    shares = [np.bincount(part.labels, minlength=len(answers.classes)) / count for part in (answers, summary.baseline)]
    unsure = sorted(answers.rows(), key=lambda row: row["confidence"])[:LEAST_SURE]
    tables = [
        _table("Each method's best trial", ["method", f"{summary.score} score"], scores),
        _table(
            "Sources, by their use alone",
            ["source", f"{DEFAULT_SCORE} score"],
            [(name, _score(score)) for name, score in summary.sources.items()],
        ),
        _table(
            "Predicted class shares",
            ["class", "chosen", BASELINE],
            [(name, *map(_percent, pair)) for name, *pair in zip(answers.classes, *shares, strict=True)],
        ),
        _table(
            "Least sure images",
            ["image", "label", "confidence"],
            [(printable(row["path"]), row["label"], str(row["confidence"])) for row in unsure],
            keys=2,
        ),
    ]
    parameters = "Parameters: " + ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in summary.params.items()
    )
    return [Section(f"Chosen: {summary.method}", text, tables, [parameters]), _accuracy_section(summary.check)]


def _accuracy_section(check: Check | None) -> Section:
    if check is None:
        return Section(
            "Accuracy",
            "Accuracy is unknown: a score is not an accuracy. Give --check some labelled target images to measure it.",
            [],
        )
    labelled = check.truth != UNLABELLED
    truth, models = check.truth[labelled], {"chosen": check.answers, BASELINE: check.baseline}
    labels = {name: answers.labels.numpy()[labelled] for name, answers in models.items()}
    overall, by_confidence = [], []
    for name, answers in models.items():
        right, sure = labels[name] == truth, answers.confidences.numpy()[labelled]
        interval = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
        overall.append((name, _percent(right.mean()), f"{_percent(interval.low)} to {_percent(interval.high)}"))
        bands = np.digitize(sure, CONFIDENCE_EDGES[1:-1])
        groups = [right[bands == band] for band in range(len(CONFIDENCE_EDGES) - 1)]
        by_confidence.append([f"{_percent(group.mean())} of {len(group)}" if len(group) else BLANK for group in groups])
    found = [recalls(predicted, truth) for predicted in labels.values()]
    by_class = [
        (check.answers.classes[label], str((truth == label).sum()), *(_percent(each[label]) for each in found))
        for label in found[0]
    ]
    ranges = [f"{low} to {high}" for low, high in pairwise(CONFIDENCE_EDGES)]
    tables = [
        _table("Overall", ["model", "accuracy", "95% interval"], overall),
        _table("Recall per class", ["class", "images", *models], by_class),
        _table("Accuracy by confidence", ["confidence", *models], [*zip(ranges, *by_confidence, strict=True)]),
    ]
    return Section("Accuracy", f"On {len(truth)} images whose labels neither fitted nor selected anything.", tables)


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], keys: int = 1) -> Table:
    return Table(title, header, [[*map(Cell, row)] for row in rows], keys=keys)


def _percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def _score(value: float | None) -> str:
    return BLANK if value is None else f"{value:.3f}"
