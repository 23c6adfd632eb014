"""From a request to its studies, each named by a digest of all that shapes its results."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from raydaf.cluster.executors import InProcess
from raydaf.cluster.resources import Share, choose_share
from raydaf.commands.case import Case
from raydaf.commands.knowledge import fetch_knowledge, knowledge_digest
from raydaf.commands.options import DEFAULT_TRIALS, BenchmarkOptions, SearchOptions
from raydaf.console import note
from raydaf.data.benchmark import load_benchmark
from raydaf.data.tasks import Benchmark, Task
from raydaf.errors import InputError
from raydaf.features.backbone import DEFAULT_BACKBONE, DEFAULT_IMAGE_SIZE, Backbone, find_backbone
from raydaf.features.cache import EXTRACTION_VERSION
from raydaf.features.hardware import Hardware
from raydaf.hashing import digest
from raydaf.methods.base import GradientMethod, Method
from raydaf.methods.code import code_digest
from raydaf.results.store import Row
from raydaf.search.candidates import Candidate, choose_candidates
from raydaf.search.space import Params, Space
from raydaf.selection.names import ORACLE
from raydaf.storage import Folder
from raydaf.training.problem import problem_shape

FEATURE_FILES = "features"  # the backbone's name where the domains are feature files
WAVES = {"frozen": 1, "finetune": 4}

type Starts = Mapping[tuple[str, str, str, int], Params]  # by suite, task, method and seed


@dataclass(frozen=True)
class Stage:
    """What the studies of one mode share."""

    mode: str
    share: Share
    hardware: Hardware
    wave: int

    @property
    def finetune(self) -> bool:
        return self.mode == "finetune"


@dataclass(frozen=True, eq=False)
class PlannedStudy:
    case: Case
    candidate: Candidate
    space: Space
    identity: dict[str, Any]

    @cached_property
    def key(self) -> str:
        return digest(self.identity)

    @property
    def seed(self) -> tuple[int, str, str]:
        """All that the study's random streams derive from."""
        return self.case.seed, self.candidate.name, self.case.task.name

    def changes_since(self, stored: Row) -> str:
        """The parts of its identity in which it differs from a stored study."""
        before = json.loads(stored["identity"])
        return ", ".join(name for name in before | self.identity if before.get(name) != self.identity.get(name))

    @cached_property
    def kind(self) -> type[Method]:
        return self.candidate.source.load()


@dataclass(eq=False)
class Request:
    """A checked request: everything that can be refused without a cluster has been."""

    benchmark: Benchmark
    tasks: Sequence[Task]
    options: SearchOptions
    candidates: Sequence[Candidate]
    named_suites: bool = False
    both_modes: bool = False  # auto fine-tunes even without GPUs
    cases: list[Case] = field(init=False)

    def __post_init__(self) -> None:
        self.cases = [Case(self.benchmark, task, seed) for seed in self.options.seeds for task in self.tasks]
        self.pairings = self._pair(self.options.mode == "finetune")
        self._fetch()
        for case in self.cases if self.options.select == ORACLE else ():
            if (case.truth < 0).all():
                raise InputError(f"--select oracle needs target labels, but {case.task.target} has none.")

    @cached_property
    def has_images(self) -> bool:
        return all(self.benchmark.domains[task.target].paths is not None for task in self.tasks)

    @cached_property
    def backbone(self) -> Backbone | None:
        if self.has_images:
            return find_backbone(self.options.backbone or DEFAULT_BACKBONE)
        if self.options.backbone:
            raise InputError(f"{self.benchmark.name} has features, not images, so it takes no --backbone.")
        return None

    @property
    def backbone_name(self) -> str:
        return self.backbone.name if self.backbone else FEATURE_FILES

    @property
    def image_size(self) -> int:
        return self.options.image_size or self.benchmark.image_size or DEFAULT_IMAGE_SIZE

    @property
    def trials(self) -> int:
        return self.options.trials or self.benchmark.trials or DEFAULT_TRIALS

    def stages(self, executor: InProcess) -> list[Stage]:
        options, nodes = self.options, executor.nodes()
        modes = [options.mode]
        if options.mode == "auto":
            gpus = options.gpus_per_trial != 0 and any(node.gpus for node in nodes)
            tunable = self.has_images and any(issubclass(c.source.load(), GradientMethod) for _, c in self.pairings)
            modes = ["frozen", "finetune"] if (gpus or self.both_modes) and tunable else ["frozen"]
        shares = [
            choose_share(nodes, mode == "finetune", options.workers, options.cpus_per_trial, options.gpus_per_trial)
            for mode in modes
        ]
        hardware = executor.hardware(shares[0].gpus > 0)
        return [
            Stage(mode, share, hardware, options.wave or WAVES[mode]) for mode, share in zip(modes, shares, strict=True)
        ]

    def studies(self, stage: Stage, starts: Starts) -> list[PlannedStudy]:
        code = {candidate.name: candidate.source.code() for candidate in self.candidates}
        shared = {
            "backbone": [self.backbone_name, self.backbone and self.backbone.digest],
            "preprocessing": self.backbone and [self.image_size, EXTRACTION_VERSION],
            "precision": [stage.hardware.device, stage.hardware.precision],
            "mode": stage.mode,
            "workers": stage.share.workers,
            "threads": stage.share.cpus,
            "wave": stage.wave,
            "score": self.options.select,
            "shared code": code_digest("raydaf.search.trial", "raydaf.search.study"),
        }
        studies = []
        for case, candidate in self.pairings:
            task, kind = case.task, candidate.source.load()
            if stage.finetune and not issubclass(kind, GradientMethod):
                continue
            start = starts.get((task.suite, task.name, candidate.name, case.seed))
            space = candidate.space(task.setting, len(task.sources) > 1, stage.finetune, start)
            identity = shared | {
                "task": [task.suite, task.name, case.seed],
                "data": case.digest,
                "method": [candidate.name, code[candidate.name]],
                "space": digest(space.describe()),
            }
            if kind.needs_names:
                identity["class names"] = knowledge_digest(self.benchmark, case.split, self.backbone)
            if self.options.select == ORACLE:
                identity["target labels"] = [case.truth_digest, task.metric]
            studies.append(PlannedStudy(case, candidate, space, identity))
        return studies

    def _fetch(self) -> None:
        """Download the backbone and any word lists now, so that what is missing is named before Ray starts."""
        backbone = self.backbone
        for case in {case.split.new_classes: case for case, c in self.pairings if c.source.load().needs_names}.values():
            fetch_knowledge(self.benchmark, case.split, backbone)

    def _pair(self, finetune: bool) -> list[tuple[Case, Candidate]]:
        """Each method with the cases that it runs on. A method that is left out of any says why."""
        pairings, reasons = [], dict[str, None]()
        for case in self.cases:
            for candidate in self.candidates:
                if (reason := self._obstacle(case, candidate, finetune)) is None:
                    pairings.append((case, candidate))
                elif reason:
                    reasons[f"{candidate.name} is skipped on {case.task.suite}: {reason}"] = None
        if not pairings:
            raise InputError("\n".join(["Nothing can run.", *reasons]))
        for reason in reasons:
            note(reason)
        return pairings

    def _obstacle(self, case: Case, candidate: Candidate, finetune: bool) -> str | None:
        """Why the method cannot run here; an empty reason is one that goes without saying."""
        kind, setting, named = candidate.source.load(), case.task.setting, candidate.name in self.options.method
        if setting not in kind.settings and not (setting == "open" and named and self.named_suites):
            hint = "" if self.named_suites else " --suite names such tasks."
            return f"it is for {' and '.join(kind.settings)} sets.{hint}" if self.options.method else ""
        if not self.has_images and (finetune or set(kind.needs) - {"vectors"}):
            return "it needs images, and these domains are feature files."
        if finetune and not issubclass(kind, GradientMethod):
            return "it has a closed form, so it cannot fine-tune a backbone."
        if kind.needs_names and not (case.split.new_classes and self.has_images):
            return "it needs images and the names of the new classes." if self.options.method else ""
        features = self.benchmark.domains[case.task.target].features
        shape = problem_shape(case.problem, kind, 0 if features is None else features.shape[1])
        try:
            kind.check_size(len(case.problem.lottery), len(case.split.target.rows), shape)
        except InputError as error:
            if named:
                raise InputError(f"{candidate.name} cannot run on {case.task.name}: {error}") from error
            return str(error)
        return None


def candidates_of(options: SearchOptions) -> list[Candidate]:
    candidates = choose_candidates(options.method, options.plugin, options.space, options.settings)
    for candidate in candidates if options.trials != 1 else ():
        if not candidate.path.exists():
            raise InputError(
                f"{candidate.name} has nothing to search: there is no {candidate.path}. "
                "Add that file, also to its package if it has one, or give --space or --trials 1."
            )
    return candidates


def benchmark_request(name: str | Path, options: BenchmarkOptions) -> Request:
    candidates = candidates_of(options)
    benchmark = load_benchmark(str(name), options.data, skip_unreadable=options.skip_unreadable)
    tasks = benchmark.select_tasks(options.suite, options.task)
    return Request(benchmark, tasks, options, candidates, named_suites=bool(options.suite))


def results_folder(request: Request, options: BenchmarkOptions) -> Folder:
    return Folder.open(options.out or Path("results", request.benchmark.name))
