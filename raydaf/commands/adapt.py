"""raydaf adapt: from a user's folders to a chosen model, without target labels."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raydaf.cluster.executors import InProcess
from raydaf.commands.adapt_summary import Check, Summary, summary_sections
from raydaf.commands.feature_source import FeatureSource
from raydaf.commands.options import AdaptOptions
from raydaf.commands.plan import Request, candidates_of
from raydaf.commands.predict import Answers, check_predictions_file, label_images
from raydaf.commands.recording import Recorder
from raydaf.commands.refitting import check_saveable, fit_selected, local_hardware_for, local_workload, save_fitted
from raydaf.commands.searching import describe_plan, require_results, search
from raydaf.console import note
from raydaf.data.domain import UNLABELLED, Domain
from raydaf.data.names import labels_in, outside, some
from raydaf.data.readers import Location, read_domains
from raydaf.data.tasks import adaptation_task
from raydaf.errors import InputError, RaydafError
from raydaf.results.lock import sole_writer
from raydaf.results.markup import as_markdown
from raydaf.results.schema import score_column
from raydaf.results.terminal import print_sections
from raydaf.search.job import Job
from raydaf.search.trial import Fitted, run_trial
from raydaf.selection.choice import Finalist, choose
from raydaf.selection.names import BASELINE, DEFAULT_SCORE, ORACLE, SCORES
from raydaf.storage import Folder
from raydaf.training.model import answer, confidence, prediction_kinds, read_model

PREDICTIONS_FILE, SUMMARY_FILE = "predictions.csv", "summary.md"


@dataclass(frozen=True)
class Entry:
    """A study's selected trial."""

    recorder: Recorder
    key: str
    finalist: Finalist

    def save(self, out: Path, fitted: Fitted) -> None:
        save_fitted(out, self.recorder.request, self.recorder.stage, self.recorder.planned[self.key], fitted)


def adapt(**options: Any) -> Summary | None:
    """Search the methods, pick one trial, and write predictions, a model and a summary. Options are the command's."""
    began, parsed = time.monotonic(), AdaptOptions.parse(options)
    request, check = _read_request(parsed)
    out = parsed.out.expanduser()
    folder = Folder.open(out)
    if parsed.dry_run:
        print(describe_plan(request, folder, {}))
        return None
    stages = list(search(request, folder, began, {}))
    entries = [entry for recorder in stages for entry in _entries(recorder)]
    if not any(entry.finalist.method == BASELINE for entry in entries):
        raise RaydafError(f"No {BASELINE} trial finished. The column `error` in {folder.label}/trials has each cause.")
    [case] = request.cases
    choice = choose([entry.finalist for entry in entries], parsed.select)
    chosen, baseline = entries[choice.index], next(entry for entry in entries if entry.finalist.method == BASELINE)
    fitted, plain = (fit_selected(entry.recorder, entry.key) for entry in (chosen, baseline))
    target = request.benchmark.domains[case.task.target]
    checked = None
    if check is not None:
        checked = Check(_check_truth(request, check), _label(chosen, fitted, check), _label(baseline, plain, check))
    summary = Summary(
        method=chosen.finalist.method,
        reason=choice.reason,
        score=parsed.select,
        finalists=[entry.finalist for entry in entries],
        params=fitted.method.config.model_dump(),
        answers=_label(chosen, fitted, target),
        baseline=_label(baseline, plain, target),
        sources=_rank_sources(baseline),
        check=checked,
    )
    sections = summary_sections(summary)
    with sole_writer(folder):
        chosen.save(out, fitted)
        folder.write(PREDICTIONS_FILE, summary.answers.csv())
        folder.write(SUMMARY_FILE, as_markdown(sections).encode())
    print_sections(sections)
    note(f"Wrote {PREDICTIONS_FILE}, {SUMMARY_FILE} and the model to {out}.")
    require_results(stages)
    return summary


def _read_request(options: AdaptOptions) -> tuple[Request, Domain | None]:
    if options.select == ORACLE:
        raise InputError("adapt never picks by target labels. --check measures the result with them.")
    candidates = candidates_of(options.model_copy(update={"method": options.method and [BASELINE, *options.method]}))
    if not options.method:
        # Puzzle views triple the time of extraction, so a method that needs them runs only when it is named.
        candidates = [candidate for candidate in candidates if "views" not in candidate.source.load().needs]
    extras = {name: path for name, path in (("labelled", options.labelled), ("check", options.check)) if path}
    locations = [Location(options.target, labelled=False), *map(Location, [*options.source, *extras.values()])]
    check_predictions_file(options.out.expanduser() / PREDICTIONS_FILE, [location.path for location in locations])
    target, *others = read_domains(locations, skip_unreadable=options.skip_unreadable)
    sources, extra = others[: len(options.source)], dict(zip(extras, others[len(options.source) :], strict=True))
    if features := [domain.name for domain in (target, *others) if domain.paths is None]:
        raise InputError(f"adapt makes a model that labels images, but {some(features)} holds features.")
    benchmark, task = adaptation_task(sources, target, open_set=options.open_set, labelled=extra.get("labelled"))
    if len(options.seeds) > 1:
        raise InputError("adapt makes one model, so it takes one --seed.")
    # The baseline is frozen source-only, so fine-tuning is always a second stage.
    both = options.mode == "finetune"
    options = options.model_copy(update={"mode": "auto"}) if both else options
    request = Request(benchmark, [task], options, candidates, named_suites=True, both_modes=both)
    check_saveable(request, options.out)
    if check := extra.get("check"):
        _check_truth(request, check, report=True)
    return request, check


def _check_truth(request: Request, check: Domain, report: bool = False) -> NDArray[np.int64]:
    """The labels that count. An image whose label also went into training would flatter the model."""
    [case] = request.cases
    trained = np.concatenate([request.benchmark.domains[part.domain].digests[part.rows] for part in case.parts[:-1]])
    seen = np.isin(check.digests, trained)
    truth = np.where(seen, UNLABELLED, labels_in(check, case.split.classes))
    if (truth == UNLABELLED).all():
        raise InputError(f"--check: {check.name} has no labelled image that is not also trained on.")
    if case.task.setting == "closed" and (strangers := outside(check.classes, case.split.classes)):
        raise InputError(f"--check: no source has the classes {some(strangers)} of {check.name}. Is --open-set meant?")
    if report and seen.any():
        note(f"{seen.sum()} images of {check.name} are also trained on, so --check leaves them out.")
    return truth


def _entries(recorder: Recorder) -> list[Entry]:
    entries = []
    for key, study in recorder.studies.items():
        if study.selected is not None and (row := recorder.store.trial(key, study.selected)):
            name = row["method"] + (" (fine-tuned)" if recorder.stage.finetune else "")
            scores = {score: row[score_column(score)] for score in SCORES}
            entries.append(Entry(recorder, key, Finalist(name, scores, np.array(row["predicted"]))))
    return entries


def _label(entry: Entry, fitted: Fitted, domain: Domain) -> Answers:
    request, stage, head = entry.recorder.request, entry.recorder.stage, fitted.method
    if fitted.network is not None:
        with tempfile.TemporaryDirectory() as scratch:
            entry.save(Path(scratch), fitted)
            return label_images(*read_model(Path(scratch), request.options.plugin), domain)
    assert request.backbone is not None
    hardware = stage.hardware if domain in request.benchmark.domains.values() else local_hardware_for(stage)
    source = FeatureSource(request.backbone, request.image_size, hardware, InProcess())
    source.fill({domain: {kind: np.ones(len(domain), bool) for kind in prediction_kinds(head)}})
    labels, probabilities = answer(head, {kind: source.read(domain, kind) for kind in prediction_kinds(head)})
    classes = request.cases[0].split.class_names
    return Answers(domain, classes, labels, confidence(labels, probabilities, head.shape.classes))


def _rank_sources(baseline: Entry) -> dict[str, float | None]:
    """The default score of source-only when it is trained on each source alone, best first."""
    recorder, study = baseline.recorder, baseline.recorder.planned[baseline.key]
    workload = local_workload(recorder.request, recorder.stage, study)
    split, scores = study.case.split, {}
    lotteries = np.split(workload.problem.lottery, np.cumsum([len(source.rows) for source in split.sources])[:-1])
    for source, lottery in zip(split.sources, lotteries, strict=True):
        problem = replace(workload.problem, split=replace(split, sources=(source,), revealed=None), lottery=lottery)
        job = Job(study.key, 0, BASELINE, study.space.defaults, seed=0)
        scores[source.domain] = run_trial(replace(workload, problem=problem), job).outcome.scores[DEFAULT_SCORE]
    return dict(sorted(scores.items(), key=lambda item: np.inf if item[1] is None else -item[1]))
