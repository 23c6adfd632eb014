"""The report as one HTML page that needs no other file, no script and no network."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from raydaf.data.domain import UNLABELLED
from raydaf.data.tasks import ADAPTATION
from raydaf.results import charts
from raydaf.results.averages import differences, task_means
from raydaf.results.charts import Axis, Chart, Confusion, colour, thinned
from raydaf.results.comparison import Case, Comparison
from raydaf.results.effects import Effect, effects
from raydaf.results.figures import Figures, read_figures, studies_with_figures
from raydaf.results.repeating import repeat_command
from raydaf.results.sections import Tables, metric_name
from raydaf.results.store import Row, Store
from raydaf.results.studies import Study, Trial, grouped
from raydaf.results.tables import BLANK, Cell, Section, Table, duration, printable
from raydaf.selection.names import BASELINE

# What one page holds at most, so that a browser can still show it. Its tables always use every trial.
MAX_PORTRAITS, MAX_FIGURES, MAX_DOTS = 240, 60, 40_000
DOTS_PER_EFFECT, POINTS_PER_CURVE = 120, 60


class Portrait(NamedTuple):
    """The pictures of one selected trial."""

    title: str
    params: str
    losses: Chart | None
    confusion: Confusion | None
    figures: Figures
    classes: Sequence[str]


class Pictured:
    """The selected trials that get pictures: first seeds and first tasks go first, evenly across the suites."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.stores = {study.store for comparison in comparisons for study in comparison.studies}
        queue = [
            (comparison.seeds.index(case.seed), comparison.tasks.index(case.task), trial)
            for comparison in comparisons
            for results in comparison.methods.values()
            for case, result in results.items()
            if (trial := result.picks["selected"])
        ]
        trials = [trial for *_, trial in sorted(queue, key=lambda entry: entry[:2])]
        stored = {store: studies_with_figures(store.folder) for store in self.stores}
        figured = [trial for trial in trials if trial.study.row["study"] in stored[trial.study.store]]
        # The stored figures are of the trial that the search selected, which --select may pass over.
        self.drawn = set([trial for trial in figured if trial == trial.study.best("score")][:MAX_FIGURES])
        self.trials = {*trials[:MAX_PORTRAITS], *self.drawn}
        self.total = len(trials)

    @cached_property
    def samples(self) -> dict[Store, dict[str, Row]]:
        keys = {trial.study.row["samples"] for trial in self.trials}
        return {store: store.labels(keys) for store in self.stores}

    def portrait(self, trial: Trial) -> Portrait:
        store, row = trial.study.store, trial.study.row
        stored = store.trial(row["study"], trial.number) or {}
        samples = self.samples[store].get(row["samples"], {})
        return Portrait(
            f"{row['method']}, seed {row['seed']}, trial {trial.number}",
            ", ".join(
                f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
                for name, value in json.loads(stored.get("params") or "{}").items()
            ),
            _losses(json.loads(stored.get("curves") or "{}")),
            _confusion(stored.get("predicted"), samples),
            read_figures(store.folder, row["study"]) if trial in self.drawn else Figures(),
            samples.get("classes", ()),
        )


@dataclass(frozen=True, eq=False)
class Chapter:
    """All that the page shows of one suite."""

    tables: Tables
    pictured: Pictured
    dots_per_task: int

    @property
    def comparison(self) -> Comparison:
        return self.tables.comparison

    @cached_property
    def section(self) -> Section:
        return self.tables.full([self.tables.means(), self.tables.papers()])

    @cached_property
    def colours(self) -> dict[str, str]:
        return {method: colour(index) for index, method in enumerate(self.comparison.methods)}

    @cached_property
    def by_method(self) -> dict[str, list[Study]]:
        return grouped(self.comparison.studies, lambda study: study.row["method"])

    def heat_map(self) -> tuple[str, list[tuple[str, list[tuple[str, float]]]]] | None:
        """A title, and for each method and task a text and a strength from -1 to 1."""
        values = {name: picks["selected"] for name, picks in self.tables.values.items()}
        title, form = f"Selected{self.tables.mark} {metric_name(self.comparison.metric)}", "{:.1f}"
        if len(values) > 1 and (baseline := values.get(BASELINE)):
            values = {name: differences(own, baseline) for name, own in values.items() if name != BASELINE}
            title, form = f"{title}: gain over {BASELINE}", "{:+z.1f}"
        means = {name: task_means(own) for name, own in values.items()}
        if not any(means.values()):
            return None
        scale = max(1, *(abs(figure) for by_task in means.values() for figure in by_task.values()))

        def cell(name: str, task: str) -> tuple[str, float]:
            if task not in means[name]:
                return BLANK, 0
            partial = any(Case(task, seed) not in values[name] for seed in self.comparison.seeds)
            return form.format(means[name][task]) + "*" * partial, means[name][task] / scale

        return title, [(self.tables.labels[n], [cell(n, task) for task in self.comparison.tasks]) for n in means]

    def score_charts(self) -> list[Chart]:
        """One for each task, since scores compare only within one."""
        by_task = grouped(self.comparison.studies, lambda study: study.row["task"])
        return [chart for task in self.comparison.tasks if (chart := self._score_chart(task, by_task[task]))]

    def effects(self) -> Iterator[tuple[str, list[Chart], list[Effect]]]:
        labelled = any(picks["oracle"] for picks in self.tables.values.values())
        column = self.comparison.metric if labelled else "score"
        for method, studies in self.by_method.items():
            if found := effects(studies, column):
                yield method, [_effect_chart(effect, metric_name(column)) for effect in found], found

    def cost(self) -> Table:
        rows = []
        for method, studies in self.by_method.items():
            status = np.concatenate([study.status for study in studies])
            seconds = np.concatenate([study.numbers["seconds"] for study in studies])
            trained = seconds[seconds > 0].tolist()
            counts = (len(status), (status == "pruned").sum(), (status == "failed").sum())
            workers = ", ".join(map(str, sorted({study.row["workers"] for study in studies})))
            times = (duration(fmean(trained)), duration(sum(trained))) if trained else (BLANK, BLANK)
            rows.append([*map(Cell, (method, *(f"{count:,}" for count in counts), workers, *times))])
        return Table("Cost", ["Method", "Trials", "Pruned", "Failed", "Workers", "Time a trial", "Time in all"], rows)

    def tasks(self) -> Iterator[tuple[str, list[str], list[Portrait]]]:
        """Each task with the commands and the pictures of its selected trials."""
        for task in self.comparison.tasks:
            cases = [Case(task, seed) for seed in self.comparison.seeds]
            results = (own[case] for own in self.comparison.methods.values() for case in cases if case in own)
            if trials := [trial for result in results if (trial := result.picks["selected"])]:
                portraits = [self.pictured.portrait(trial) for trial in trials if trial in self.pictured.trials]
                # The folders of an adaptation are no benchmark that `raydaf trial` could name.
                repeatable = [trial for trial in trials if trial.study.row["suite"] != ADAPTATION]
                yield task, [*map(repeat_command, repeatable)], portraits

    def _score_chart(self, task: str, studies: list[Study]) -> Chart | None:
        comparison, points = self.comparison, {}
        for method, own in grouped(studies, lambda study: study.row["method"]).items():
            x = np.concatenate([study.numbers[study.column_of(comparison.score)][study.ok] for study in own])
            y = np.concatenate([100 * study.numbers[comparison.metric][study.ok] for study in own])
            points[method] = np.stack([x, y])[:, np.isfinite(x + y)]
        x, y = np.concatenate([*points.values()], axis=1)
        if not len(x):
            return None
        axes = Axis.around(f"score: {comparison.score}", x), Axis.around(metric_name(comparison.metric), y)
        chart = Chart(task, *axes, remark=_correlation(x, y))
        for method, own_points in points.items():
            x, y = own_points[:, thinned(own_points.shape[1], max(1, self.dots_per_task // len(points)))]
            chart.dots(x, y, self.colours[method], method)
        for method, results in comparison.methods.items():
            cases = (Case(task, seed) for seed in comparison.seeds)
            trials = [trial for case in cases if case in results and (trial := results[case].picks["selected"])]
            selected = [
                (trial.value(trial.study.column_of(comparison.score)) or 0, 100 * figure)
                for trial in trials
                if (figure := trial.value(comparison.metric)) is not None
            ]
            if selected:
                x, y = np.transpose(selected)
                chart.dots(x, y, self.colours[method], method, "chosen")
        return chart


def as_html(parts: Sequence[Tables]) -> str:
    comparisons = [part.comparison for part in parts]
    pictured = Pictured(comparisons)
    dots = MAX_DOTS // max(1, sum(len(comparison.tasks) for comparison in comparisons))
    environment = Environment(
        loader=PackageLoader("raydaf.results"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.globals["frame"] = charts
    return environment.get_template("report.html").render(
        title=", ".join(dict.fromkeys(comparison.terms.benchmark for comparison in comparisons)),
        chapters=[Chapter(part, pictured, dots) for part in parts],
        pictured=pictured,
    )


def _correlation(x: Any, y: Any) -> str:
    """Spearman's, of all trials."""
    if not (np.ptp(x) and np.ptp(y)):
        return ""
    ranks = [np.searchsorted(np.sort(v), v) + np.searchsorted(np.sort(v), v, "right") for v in (x, y)]
    return f"rank correlation {np.corrcoef(ranks)[0, 1]:z.2f}"


def _effect_chart(effect: Effect, figure: str) -> Chart:
    x = Axis.around(effect.name, effect.values, effect.log, effect.choices)
    chart = Chart(effect.name, x, Axis.around(f"{figure}, less its study's mean", effect.gains))
    shown = thinned(len(effect.values), DOTS_PER_EFFECT)
    chart.dots(effect.values[shown], effect.gains[shown], colour(0))
    if not effect.choices:
        chart.line(*effect.steps, colour(5))
    chart.dots(*effect.steps, colour(5), style="chosen")
    return chart


def _losses(curves: dict[str, list[list[float]]]) -> Chart | None:
    arrays = {name: np.array(points, dtype=np.float64) for name, points in curves.items() if points}
    finite = {name: kept for name, points in arrays.items() if len(kept := points[np.isfinite(points).all(1)])}
    if not finite:
        return None
    steps, values = np.concatenate([*finite.values()]).T
    chart = Chart("Losses", Axis.around("step", steps), Axis.around("loss", values))
    for index, (name, points) in enumerate(finite.items()):
        steps, values = points[thinned(len(points), POINTS_PER_CURVE)].T
        chart.line(steps, values, colour(index), name)
    return chart


def _confusion(predicted: list[int] | None, samples: Row) -> Confusion | None:
    truth = np.asarray(samples.get("labels", ()), dtype=np.int64)
    if predicted is None or not (labelled := truth != UNLABELLED).any():
        return None
    # On a closed set, a target may hold classes that no source has.
    names = [*samples["classes"], *["(other)"] * bool(truth.max() >= len(samples["classes"]))]
    return Confusion.of(truth[labelled], np.minimum(predicted, len(names) - 1)[labelled], names)
