"""raydaf trial: one trial in this process, where tracebacks and breakpoints work."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raydaf.cluster.executors import InProcess
from raydaf.commands.options import TrialOptions
from raydaf.commands.plan import PlannedStudy, Request, benchmark_request, results_folder
from raydaf.commands.recording import stored_trial
from raydaf.commands.refitting import check_saveable, fit_here, local_workload, save_fitted
from raydaf.console import note
from raydaf.errors import InputError
from raydaf.results.metrics import measure
from raydaf.results.store import Row, Store
from raydaf.search.space import Params
from raydaf.search.trial import Fitted


@dataclass(frozen=True)
class TrialResult:
    params: Params
    metrics: dict[str, float | None]
    fitted: Fitted

    def __str__(self) -> str:
        outcome = self.fitted.outcome
        metrics = {name: value for name, value in self.metrics.items() if value is not None}
        return json.dumps(
            {"params": self.params, "scores": outcome.scores, "metrics": metrics, "seconds": outcome.seconds}, indent=2
        )


def trial(benchmark: str | Path, **options: Any) -> TrialResult:
    """Run one method on one task, with its defaults and --set, or with the parameters of a stored trial."""
    if options.get("mode", "auto") == "auto":
        options["mode"] = "frozen"
    parsed = TrialOptions.parse(options | {"workers": 1, "trials": 1})
    request = benchmark_request(benchmark, parsed)
    [stage] = request.stages(InProcess())
    studies = request.studies(stage, {})
    if len(studies) != 1:
        raise InputError(
            f"A trial needs one --task, --method and --seed, but these options mean {len(studies)} studies."
        )
    [study], number = studies, 0
    params = study.space.defaults
    if parsed.selected or parsed.number is not None:
        store = Store(results_folder(request, parsed))
        stored = _stored_study(store, request, study, parsed)
        if parsed.image_size is None and stored["image_size"] not in (None, request.image_size):
            return trial(benchmark, **options | {"image_size": stored["image_size"]})
        row = _stored_trial(store, stored, study, parsed.number)
        number, params = (
            row["number"],
            json.loads(row["params"])
            | {name: params[name] for name in study.candidate.settings or () if name in params},
        )
    if parsed.save:
        check_saveable(request, parsed.save)
    fitted = fit_here(local_workload(request, stage, study), study, number, params)
    if parsed.save:
        save_fitted(parsed.save, request, stage, study, fitted)
    case = study.case
    return TrialResult(
        params, measure(fitted.outcome.predicted, case.truth, len(case.split.classes), case.task.setting), fitted
    )


def _stored_study(store: Store, request: Request, study: PlannedStudy, options: TrialOptions) -> Row:
    case = study.case
    wanted = {"suite": case.task.suite, "task": case.task.name, "method": study.candidate.name, "seed": case.seed}
    wanted |= {"backbone": request.backbone_name, "mode": options.mode, "select": options.select}
    stored = [row for row in store.studies() if wanted.items() <= row.items()]
    if not stored:
        raise InputError(f"{store.folder.label} has no study with {', '.join(f'{k} {v}' for k, v in wanted.items())}.")
    return max(stored, key=lambda row: (row["study"] == study.key, row["requested"]))


def _stored_trial(store: Store, stored: Row, study: PlannedStudy, number: int | None) -> Row:
    if stored["study"] != study.key:
        note(f"The result may differ from the stored one. Changed since then: {study.changes_since(stored)}.")
    if (row := stored_trial(store, stored["study"], number)) is None:
        count = store.trials([stored["study"]], ["number"]).num_rows
        raise InputError(f"That study in {store.folder.label} has no such trial; it has {count}, numbered from 0.")
    return row | {"number": row["number"] if row["repeats"] is None else row["repeats"]}
