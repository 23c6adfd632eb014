"""Between the studies in memory and their rows in the store."""

import json
import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from raydaf import __version__
from raydaf.commands.case import Case
from raydaf.commands.plan import PlannedStudy, Request, Stage
from raydaf.console import note, plural
from raydaf.hashing import digest
from raydaf.results.metrics import measure
from raydaf.results.schema import CHECKPOINTS_FOLDER, score_column
from raydaf.results.store import Row, Store
from raydaf.search.job import Job, Outcome, checkpoint_name
from raydaf.search.study import Finished, Study, best_trial
from raydaf.selection.names import ORACLE

KIND_COLUMNS = ("suite", "task", "method", "backbone", "mode", "seed")
HISTORY_COLUMNS = ("study", "number", "params", "status", "score", "rung_scores", "transient", "truth")
SHAPING_OPTIONS = {"image_size", "workers", "wave", "cpus_per_trial"}


class Recorder:
    def __init__(self, store: Store, request: Request, stage: Stage, planned: Sequence[PlannedStudy]) -> None:
        self.store, self.request, self.stage = store, request, stage
        self.planned = {study.key: study for study in planned}
        self.checkpoints = store.folder / CHECKPOINTS_FOLDER
        self._history = store.trials(self.planned, HISTORY_COLUMNS).to_pylist()
        finished: dict[str, dict[int, Finished]] = {key: {} for key in self.planned}
        for row in self._history:
            finished[row["study"]][row["number"]] = _finished(row)
        prunes = stage.finetune and request.options.select != ORACLE
        self.studies = {
            key: Study(study.space, study.seed, request.trials, stage.wave, prunes, finished[key])
            for key, study in self.planned.items()
        }

    def explain_new_studies(self) -> None:
        """Say what changed since the latest stored study of the same kind."""
        stored = sorted(self.store.studies(), key=lambda row: row["requested"])
        known = {row["study"] for row in stored}
        latest = {tuple(row[name] for name in KIND_COLUMNS): row for row in stored}
        causes = Counter[str]()
        for key, study in self.planned.items():
            columns = self._key_columns(study)
            if key not in known and (before := latest.get(tuple(columns[name] for name in KIND_COLUMNS))):
                causes[study.changes_since(before)] += 1
        for cause, count in causes.items():
            note(f"Starting {plural(count, 'study', 'studies')} anew, and keeping the old rows. Changed: {cause}.")

    def register(self) -> None:
        """List the studies, and bring stored metrics up to date with the target's labels."""
        cases = {_samples_key(study.case): study.case for study in self.planned.values()}
        stale = {
            row["study"]: self.planned[row["study"]].case
            for row in self._history
            if row["truth"] != self.planned[row["study"]].case.truth_digest
        }
        # Also the studies that this request does not name, or a report would mix old and new labels.
        changed = {key for key, row in self.store.labels(cases).items() if row["labels"] != cases[key].truth.tolist()}
        stale |= {row["study"]: cases[row["samples"]] for row in self.store.studies() if row["samples"] in changed}
        for key, case in stale.items():
            self.store.put(*(row | _metrics(case, row["predicted"]) for row in self.store.trials([key]).to_pylist()))
        self.store.register([*map(self._study_row, self.planned.values())], [*map(_samples_row, cases.values())])

    def record(self, job: Job, outcome: Outcome) -> Finished:
        study, select = self.planned[job.study], self.request.options.select
        metrics = _metrics(study.case, outcome.predicted)
        row = self._key_columns(study) | metrics | {score_column(name): value for name, value in outcome.scores.items()}
        row |= {
            "number": job.number,
            "params": json.dumps(job.params),
            "status": outcome.status,
            "error": outcome.error,
            "score": metrics[study.case.task.metric] if select == ORACLE else outcome.scores.get(select),
            "predicted": outcome.predicted,
            "seconds": outcome.seconds,
            "transient": outcome.transient,
            "rung_scores": outcome.rung_scores,
            "curves": json.dumps(outcome.curves),
            "environment": _environment(self.stage),
        }
        self.store.put(row)
        if self.stage.finetune:
            self._drop_checkpoints(job, _finished(row))
        return _finished(row)

    def repeat(self, job: Job, earlier: int) -> Finished:
        row = self.store.trial(job.study, earlier)
        assert row is not None
        self.store.put(row | {"number": job.number, "seconds": 0.0, "repeats": earlier})
        return _finished(row)

    def _drop_checkpoints(self, job: Job, latest: Finished) -> None:
        """Only the selected trial keeps its checkpoint, besides those that are running or will run again."""
        trials = self.studies[job.study].finished | {job.number: latest}
        best = best_trial({number: (trial.status, trial.score) for number, trial in trials.items()})
        spent = {
            checkpoint_name(job.study, number)
            for number, trial in trials.items()
            if number != best and not trial.transient
        }
        for name in spent.intersection(self.checkpoints.names()):
            self.checkpoints.delete(name)

    def _key_columns(self, study: PlannedStudy) -> Row:
        return {
            "study": study.key,
            "benchmark": self.request.benchmark.name,
            "suite": study.case.task.suite,
            "task": study.case.task.name,
            "method": study.candidate.name,
            "backbone": self.request.backbone_name,
            "mode": self.stage.mode,
            "seed": study.case.seed,
            "select": self.request.options.select,
            "workers": self.stage.share.workers,
        }

    def _study_row(self, study: PlannedStudy) -> Row:
        options, task = self.request.options.model_dump(include=SHAPING_OPTIONS, exclude_defaults=True), study.case.task
        if study.candidate.settings:
            options["set"] = [f"{name}={value}" for name, value in study.candidate.settings.items()]
        if task not in self.request.benchmark.suites.get(task.suite, ()):
            options["suite"] = []  # It was named by --task alone.
        return self._key_columns(study) | {
            "setting": study.case.task.setting,
            "metric": study.case.task.metric,
            "image_size": self.request.image_size if self.request.backbone else None,
            "per_source": study.kind.per_source,
            "had_names": study.kind.needs_names,
            "trials": self.request.trials,
            "requested": datetime.now(UTC),
            "samples": _samples_key(study.case),
            "identity": json.dumps(study.identity),
            "options": json.dumps(options),
        }


def stored_trial(store: Store, study: str, number: int | None = None) -> Row | None:
    """A stored trial without its predictions; by default the study's selected one."""
    rows = {row["number"]: row for row in store.trials([study], (*HISTORY_COLUMNS, "repeats")).to_pylist()}
    if number is None:
        number = best_trial({number: (row["status"], row["score"]) for number, row in rows.items()})
    return rows.get(number)


def _finished(row: Row) -> Finished:
    return Finished(json.loads(row["params"]), row["status"], row["score"], tuple(row["rung_scores"]), row["transient"])


def _metrics(case: Case, predicted: Any) -> Row:
    labels = None if predicted is None else np.asarray(predicted)
    return measure(labels, case.truth, len(case.split.classes), case.task.setting) | {"truth": case.truth_digest}


def _samples_key(case: Case) -> str:
    return digest(case.task.suite, case.task.name, case.seed, case.digest)


def _samples_row(case: Case) -> Row:
    split = case.split
    names = case.benchmark.domains[split.target.domain].samples
    return {
        "samples": _samples_key(case),
        "suite": case.task.suite,
        "task": case.task.name,
        "seed": case.seed,
        "known": len(split.classes),
        "classes": split.class_names,
        "names": [names[row] for row in split.target.rows.tolist()],
        "labels": case.truth.astype(np.int16),
    }


@cache
def _environment(stage: Stage) -> str:
    libraries = {name: version(name) for name in ("torch", "timm", "numpy", "scikit-learn", "optuna", "ray")}
    return json.dumps({"raydaf": __version__, "python": platform.python_version()} | libraries | asdict(stage.hardware))
