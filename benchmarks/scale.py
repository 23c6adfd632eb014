"""Time and memory of one trial of each default method, at DomainNet's size and at a tenth of it."""

import os
import time
from unittest.mock import patch

import pyarrow.dataset

from benchmarks.inputs import write_features, write_photos
from benchmarks.timing import watch_memory
from raydaf.features.backbone import DEFAULT_BACKBONE, find_backbone

DOMAINS = "abcdef"


def measure(title, data, out, *options):
    began = time.perf_counter()
    peak = max(watch_memory("sweep", data, "--task=a+b+c+d+e:f", "--trials=1", "--mode=frozen", "--out", out, *options))
    rows = pyarrow.dataset.dataset(out / "trials").to_table(["method", "seconds"]).sort_by("method").to_pylist()
    trials = ", ".join(f"{row['method']} {row['seconds']:.1f} s" for row in rows)
    return f"{title}: {time.perf_counter() - began:.0f} s, {peak / 1e9:.1f} GB; trials: {trials}"


def compare(folder):
    for rows in (60_000, 600_000):
        data = write_features(folder / f"rows-{rows}", dict.fromkeys(DOMAINS, rows // 6), classes=345, dimensions=384)
        yield measure(f"{rows} feature rows", data, folder / f"out-{data.name}")
    backbone = find_backbone(DEFAULT_BACKBONE).folder
    for images in (5_000, 50_000):
        data = folder / f"images-{images}"
        for seed, domain in enumerate(DOMAINS):
            write_photos(data / domain, -(-images // 6), classes=345, side=32, seed=seed)
        # Tiny inputs keep the extraction short. The stored features are as large as at 224 px.
        with patch.dict(os.environ, RAYDAF_CACHE=str(folder / f"cache-{images}")):
            yield measure(
                f"{images} images", data, folder / f"out-{data.name}", "--backbone", backbone, "--image-size=16"
            )
