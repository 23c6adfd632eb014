"""raydaf predict: label images with a saved model, without Ray or the training data."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from raydaf.cluster.executors import InProcess
from raydaf.commands.feature_source import FeatureSource
from raydaf.commands.options import PredictOptions
from raydaf.console import note
from raydaf.data.domain import Domain
from raydaf.data.readers import read_domain, reading
from raydaf.errors import InputError
from raydaf.features.backbone import Backbone
from raydaf.features.hardware import local_hardware
from raydaf.features.network import explaining
from raydaf.methods.base import Method
from raydaf.results.rows import as_csv
from raydaf.results.store import Row
from raydaf.storage import Folder
from raydaf.training.model import Description, Model, answer, confidence, prediction_kinds, read_model

COLUMNS = ("path", "label", "confidence")


@dataclass(frozen=True)
class Answers:
    """For each of a domain's images."""

    domain: Domain
    classes: Sequence[str]
    labels: Tensor
    confidences: Tensor

    def rows(self) -> list[Row]:
        answers = zip(self.domain.paths or (), self.labels.tolist(), self.confidences.tolist(), strict=True)
        return [
            dict(zip(COLUMNS, (str(path), self.classes[label], _rounded(sure)), strict=True))
            for path, label, sure in sorted(answers)
        ]

    def csv(self) -> bytes:
        # A file name need not be valid Unicode, and its bytes must survive.
        return as_csv(self.rows(), COLUMNS).encode(errors="surrogateescape")


def load(folder: str | Path, plugin: Sequence[str | Path] = ()) -> Model:
    """The saved model as a torch module. `plugin` names the file of a method of your own."""
    return Model(*read_model(Path(folder).expanduser(), PredictOptions.parse({"plugin": plugin}).plugin))


def predict(folder: str | Path, path: str | Path, **options: Any) -> list[Row]:
    """Label an image, a folder, a list or a manifest. Return the rows, and print them as CSV or write `out`."""
    parsed = PredictOptions.parse(options)
    out = parsed.out and parsed.out.expanduser()
    if out:
        check_predictions_file(out, [Path(path)])
    model = read_model(Path(folder).expanduser(), parsed.plugin)
    answers = label_images(*model, read_domain(Path(path), labelled=False, skip_unreadable=parsed.skip_unreadable))
    if out is None:
        sys.stdout.write(answers.csv().decode(errors="replace"))
    else:
        Folder.open(out.parent).write(out.name, answers.csv())
        note(f"Wrote {out}")
    return answers.rows()


def check_predictions_file(out: Path, inputs: Sequence[Path]) -> None:
    """Only earlier predictions may be replaced, and not those that are being read: their labels may be corrected."""
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"The predictions go into a file, which {out} is not.")
    with reading(out):
        if any(path.exists() and path.samefile(out) for path in map(Path.expanduser, inputs)):
            raise InputError(f"{out} is an input, which the predictions would replace. Copy it, or change --out.")
        with out.open("rb") as file:
            if file.readline(100).strip() not in (b"", ",".join(COLUMNS).encode()):
                raise InputError(f"{out} holds something else than predictions. Remove it, or change --out.")


def _rounded(confidence: float) -> float:
    """To four places, or as many more as keep very sure answers in order."""
    return round(confidence, max(4, 1 - math.floor(math.log10(max(1 - confidence, 1e-14)))))


def label_images(description: Description, head: Method, backbone: Backbone, domain: Domain) -> Answers:
    if domain.paths is None:
        raise InputError(f"{domain.name} holds features, but a model labels images.")
    hardware = local_hardware(torch.cuda.is_available())
    if description.precision == "float32":
        hardware = replace(hardware, precision="float32")
    source = FeatureSource(backbone, description.image_size, hardware, InProcess())
    with explaining(backbone, description.image_size):
        chunks = source.extract({tuple(prediction_kinds(head)): [(domain, row) for row in range(len(domain))]})
        parts = {images[0][1]: answer(head, arrays) for images, arrays in chunks}
    labels, probabilities = map(torch.cat, zip(*(parts[row] for row in sorted(parts)), strict=True))
    return Answers(domain, description.classes, labels, confidence(labels, probabilities, head.shape.classes))
