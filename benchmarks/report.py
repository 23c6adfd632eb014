"""Time and memory of a report over 100,000 simulated trials."""

import time

from benchmarks.timing import watch_memory
from tests.results.stores import simulate

TASKS, METHODS, SEEDS, TRIALS = 12, 28, 3, 100


def compare(folder):
    tasks = [f"source{number}:target" for number in range(TASKS)]
    methods = ["source-only", *(f"method{number}" for number in range(1, METHODS))]
    classes = tuple(f"class{number}" for number in range(31))
    simulate(folder / "out", {"pairs": tasks}, methods, SEEDS, TRIALS, samples=1000, classes=classes)
    for form in ("markdown", "html"):
        began = time.perf_counter()
        peak = max(watch_memory("report", folder / "out", "--format", form, "--out", folder / f"report.{form}"))
        took = time.perf_counter() - began
        yield f"A report as {form} of {TASKS * METHODS * SEEDS * TRIALS} trials: {took:.1f} s, {peak / 1e9:.2f} GB"
