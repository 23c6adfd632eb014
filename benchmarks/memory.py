"""Memory over a sweep in which trial after trial fails or is pruned."""

import os
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

import pyarrow.dataset

from benchmarks.doomed import SOUND_TRIALS
from benchmarks.inputs import write_photos
from benchmarks.timing import watch_memory

DOOMED_TRIALS, WINDOW = 50, 10


def compare(folder):
    for seed, domain in enumerate(("source", "target")):
        write_photos(folder / "data" / domain, 40, classes=2, side=32, seed=seed)
    search = ["--task=source:target", "--plugin", Path(__file__).with_name("doomed.py"), "--method=doomed"]
    search += ["--backbone=test_resnet.xavier", "--image-size=32", f"--trials={SOUND_TRIALS + DOOMED_TRIALS}"]
    for mode in ("frozen", "finetune"):
        counter, out, peaks = folder / f"{mode}.txt", folder / mode, defaultdict(int)
        counter.touch()
        with patch.dict(os.environ, TRIAL_COUNTER=str(counter)):
            for used in watch_memory("sweep", folder / "data", *search, "--mode", mode, "--out", out):
                if (doomed := counter.stat().st_size - SOUND_TRIALS) > 0:
                    window = (doomed - 1) // WINDOW
                    peaks[window] = max(peaks[window], used)
        states = Counter(pyarrow.dataset.dataset(out / "trials").to_table(["status"])["status"].to_pylist())
        series = ", ".join(f"{peak / 1e9:.2f}" for peak in peaks.values())
        yield f"{mode}, {dict(states)}: peak GB in each {WINDOW} trials: {series}"
