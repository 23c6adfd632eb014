"""Run the studies of a request on a cluster, stage by stage."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from raydaf.cluster.executors import Cluster
from raydaf.cluster.resources import describe_nodes
from raydaf.commands.plan import Request, Starts
from raydaf.commands.recording import Recorder, stored_trial
from raydaf.commands.workloads import build_workloads
from raydaf.console import note, plural, progress
from raydaf.errors import InputError, RaydafError
from raydaf.results.lock import sole_writer
from raydaf.results.store import Store
from raydaf.search.job import Job, Outcome
from raydaf.search.schedule import Schedule
from raydaf.search.study import Finished
from raydaf.storage import Folder


def search(request: Request, folder: Folder, began: float, starts: Starts) -> Iterator[Recorder]:
    """Yield each stage once it has run. `began` is when the time budget started."""
    options, store = request.options, Store(folder)
    deadline = None if options.budget_seconds is None else began + options.budget_seconds
    with sole_writer(folder), Cluster(options.address, options.dashboard) as cluster:
        stages = request.stages(cluster)
        if stages[-1].finetune:
            cluster.check_shared(folder)
        for stage in stages:
            recorder = Recorder(store, request, stage, request.studies(stage, starts))
            recorder.explain_new_studies()
            _run_stage(recorder, cluster, deadline)
            yield recorder
            if deadline is not None and time.monotonic() > deadline:
                return
            starts = _best_params(recorder)


def _run_stage(recorder: Recorder, cluster: Cluster, deadline: float | None) -> None:
    request, stage = recorder.request, recorder.stage
    open_studies = [recorder.planned[key] for key, study in recorder.studies.items() if study.remaining]
    total, remaining = (
        request.trials * len(recorder.studies),
        sum(study.remaining for study in recorder.studies.values()),
    )
    if not open_studies:
        recorder.register()
        note(f"All {total} {stage.mode} trials are stored already.")
        return
    studies = plural(len(recorder.studies), f"{stage.mode} study", f"{stage.mode} studies")
    note(f"{studies}: {remaining} of {plural(total, 'trial')} to run.")
    workloads = build_workloads(request, stage, open_studies, cluster, recorder.checkpoints)
    recorder.register()
    began = time.monotonic()
    with progress(f"Trials ({stage.mode})", total, total - remaining) as advance:

        def counted[T](store: Callable[[Job, T], Finished]) -> Callable[[Job, T], Finished]:
            def store_and_count(job: Job, result: T) -> Finished:
                finished = store(job, result)
                advance(1)
                if isinstance(result, Outcome) and result.error:
                    note(f"{job.title} failed: {result.error.splitlines()[0]}")
                return finished

            return store_and_count

        schedule = Schedule(recorder.studies, counted(recorder.record), counted(recorder.repeat), deadline)
        cluster.search(schedule, workloads, stage.share, stage.finetune, recorder.store.folder)
    left = sum(study.remaining for study in recorder.studies.values())
    note(f"Ran {plural(remaining - left, 'trial')} in {time.monotonic() - began:.0f} s.")
    if left:
        note(f"The time budget ended with {plural(left, 'trial')} left. The same command goes on from here.")


def _best_params(recorder: Recorder) -> Starts:
    best = {}
    for key, study in recorder.studies.items():
        planned = recorder.planned[key]
        if study.selected is not None:
            params = study.finished[study.selected].params
            best[planned.case.task.suite, planned.case.task.name, planned.candidate.name, planned.case.seed] = params
    return best


def stored_starts(request: Request, location: str | None) -> Starts:
    """The best parameters of the newest frozen studies in --start-from that were searched by the same score."""
    options = request.options
    if location is None:
        return {}
    if options.mode != "finetune":
        raise InputError("--start-from is for --mode finetune.")
    store, best = Store(Folder.open(location)), {}
    for study in sorted(store.studies(), key=lambda row: (row["backbone"] == request.backbone_name, row["requested"])):
        usable = study["mode"] == "frozen" and study["select"] == options.select
        if usable and (row := stored_trial(store, study["study"])) is not None:
            best[study["suite"], study["task"], study["method"], study["seed"]] = json.loads(row["params"])
    if not any((case.task.suite, case.task.name, c.name, case.seed) in best for case, c in request.pairings):
        raise InputError(f"--start-from: {location} has no frozen trial of these tasks, methods and seeds.")
    return best


def describe_plan(request: Request, folder: Folder, starts: Starts) -> str:
    tasks = plural(len(request.tasks), "task")
    lines = [f"{request.benchmark.name}: {tasks}, on {request.backbone_name}, into {folder.label}"]
    for suite in dict.fromkeys(task.suite for task in request.tasks):
        names = [task.name for task in request.tasks if task.suite == suite]
        lines.append(f"  {suite} ({len(names)}): {', '.join(names)}")
    with Cluster(request.options.address) as cluster:
        nodes, stages = cluster.nodes(), request.stages(cluster)
    for stage in stages:
        recorder = Recorder(Store(folder), request, stage, request.studies(stage, starts))
        lines += _describe_stage(recorder, stage.share.slots(nodes))
        starts = _best_params(recorder)
    lines.append(f"Cluster: {describe_nodes(nodes)}; {stages[0].hardware.name} in {stages[0].hardware.precision}")
    return "\n".join(lines)


def _describe_stage(recorder: Recorder, slots: int) -> Sequence[str]:
    request, stage, planned = recorder.request, recorder.stage, recorder.planned.values()
    remaining = sum(study.remaining for study in recorder.studies.values())
    counts = Counter(study.candidate.name for study in planned)
    return [
        f"{stage.mode}: {plural(len(planned), 'study', 'studies')} of {plural(request.trials, 'trial')}, "
        f"{plural(len(planned) * request.trials, 'trial')} in all, {remaining} to run",
        f"  studies: {', '.join(f'{name} {count}' for name, count in counts.items())}",
        f"  layout: {slots} at once, each with {stage.share}",
    ]


def require_results(stages: list[Recorder]) -> None:
    studies = [study for recorder in stages for study in recorder.studies.values()]
    if empty := [f"{study.seed[1]} on {study.seed[2]}" for study in studies if study.selected is None]:
        raise RaydafError(
            f"{len(empty)} of {len(studies)} studies have no result, such as {empty[0]}. "
            f"The column `error` in {stages[0].store.folder.label}/trials has each cause."
        )
