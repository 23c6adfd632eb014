"""A fitted model and its folder of safetensors and JSON. It holds its backbone, so it works offline."""

import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import safetensors
import timm
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from torch import Tensor, nn

from raydaf.errors import InputError, RaydafError
from raydaf.features.backbone import Backbone, find_backbone
from raydaf.features.hardware import Precision
from raydaf.features.kinds import Kind
from raydaf.features.network import Network
from raydaf.features.transforms import resize
from raydaf.methods.base import Method
from raydaf.methods.inputs import Inputs, Shape
from raydaf.methods.registry import find_methods
from raydaf.training.checkpoint import pack, unpack
from raydaf.yaml_files import explain

FORMAT_VERSION = 1
MODEL_FOLDER = "model"
DESCRIPTION_FILE, HEAD_FILE, BACKBONE_FOLDER = "model.json", "head.safetensors", "backbone"


class Description(BaseModel):
    format: int = FORMAT_VERSION
    method: str
    config: dict[str, Any]
    shape: Shape
    classes: list[str]
    backbone: str
    image_size: int
    resize: Literal["whole"] = "whole"  # nothing is cropped; the backbone's config has the normalisation
    precision: Precision  # of the features that the head was fitted on


class Model(nn.Module):
    """From uint8 RGB images (n, 3, height, width) to probabilities, with a column for each of `classes`.

    `label` names the classes. Unlike an arg-max, it applies the threshold with which some models answer unknown.
    """

    def __init__(self, description: Description, head: Method, backbone: Backbone) -> None:
        super().__init__()
        self.classes, self.head = description.classes, head
        self.backbone = Network(backbone.read(), description.image_size)
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        probabilities = self.head.probabilities(self._logits(images))
        return nn.functional.pad(probabilities, (0, len(self.classes) - probabilities.shape[1]))

    @torch.no_grad()
    def label(self, images: Tensor) -> list[str]:
        return [self.classes[index] for index in self.head.decide(self._logits(images)).tolist()]

    def _logits(self, images: Tensor) -> Tensor:
        if not isinstance(images, Tensor) or images.ndim != 4 or images.shape[1] != 3:
            given = tuple(images.shape) if isinstance(images, Tensor) else f"a {type(images).__name__}"
            raise TypeError(f"The model takes a tensor of shape (n, 3, height, width), not {given}.")
        if images.dtype != torch.uint8:
            raise TypeError(f"The model normalises images itself, so it takes uint8, not {images.dtype}.")
        return self.head.forward(
            Inputs(*self.backbone(resize(images, self.backbone.image_size), "maps" in self.head.needs))
        )


def prediction_kinds(head: Method) -> list[Kind]:
    """Views and thumbnails serve only training."""
    return [kind for kind in head.needs if kind in ("vectors", "maps")]


@torch.no_grad()
def answer(head: Method, arrays: Mapping[Kind, NDArray[Any]]) -> tuple[Tensor, Tensor]:
    """Class indices and probabilities, from extracted features."""
    logits = Inputs(**{kind: torch.from_numpy(values) for kind, values in arrays.items()}).in_chunks(head.cpu())
    return head.decide(logits), head.probabilities(logits)


def confidence(labels: Tensor, probabilities: Tensor, known: int) -> Tensor:
    """The probability of the answer; for unknown, one less that of the likeliest known class."""
    # From the other answers' probabilities, since its own soon rounds to 1.
    others = probabilities.scatter(1, labels.clamp(max=probabilities.shape[1] - 1)[:, None], 0).sum(1)
    return 1 - torch.where(labels == known, probabilities[:, :known].amax(1), others).double()


def check_replaceable(out: Path) -> None:
    """A folder of that name that is not a model may be the user's own work."""
    folder = out / MODEL_FOLDER
    if out.is_file() or (folder.exists() and not (folder / DESCRIPTION_FILE).is_file()):
        raise InputError(f"{out if out.is_file() else folder} is in the way of the model. Choose another folder.")


def save_model(out: Path, description: Description, head: Method, network: Network) -> None:
    """Write `out/model`, which is never a mix of an earlier model and this one."""
    check_replaceable(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
            draft = Path(scratch, MODEL_FOLDER)
            plain = network.model.to("cpu", memory_format=torch.contiguous_format)
            timm.models.save_for_hf(plain, str(draft / BACKBONE_FOLDER), safe_serialization=True)
            (draft / HEAD_FILE).write_bytes(pack({"head": head.state_dict()}))
            (draft / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=2), encoding="utf-8")
            for file in (draft / BACKBONE_FOLDER).iterdir():
                shutil.copymode(draft / HEAD_FILE, file)  # safetensors writes for the owner alone
            if (out / MODEL_FOLDER).exists():
                (out / MODEL_FOLDER).rename(Path(scratch, "replaced"))
            draft.rename(out / MODEL_FOLDER)
    except (OSError, safetensors.SafetensorError) as error:
        raise RaydafError(f"Cannot write the model to {out}: {error}") from error


def read_model(location: Path, plugins: Sequence[Path] = ()) -> tuple[Description, Method, Backbone]:
    """`location` is the model's folder or the one that holds it."""
    folder = location if (location / DESCRIPTION_FILE).is_file() else location / MODEL_FOLDER
    if not (path := folder / DESCRIPTION_FILE).is_file():
        raise InputError(f"{location} holds no model. `raydaf adapt` and `raydaf trial --save` make one.")
    try:
        stored = dict(json.loads(path.read_bytes()))
        if stored.get("format", 0) > FORMAT_VERSION:
            raise InputError(f"{path} needs a newer raydaf.")
        description = Description.model_validate(stored)
        if (source := find_methods(plugins).get(description.method)) is None:
            raise InputError(f"{path} needs the method '{description.method}'. Pass its file with --plugin.")
        kind = source.load()
        with torch.random.fork_rng(devices=[]):
            head = kind(kind.Config.model_validate(description.config), description.shape)
        head.restore(unpack((folder / HEAD_FILE).read_bytes())["head"])
    except (OSError, ValueError, TypeError, AttributeError, RuntimeError, safetensors.SafetensorError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise InputError(f"The model in {folder} is damaged: {cause}") from error
    if not (folder / BACKBONE_FOLDER).is_dir():
        raise InputError(f"The model in {folder} is damaged: it has no folder {BACKBONE_FOLDER}.")
    return description, head.eval(), find_backbone(str(folder / BACKBONE_FOLDER))
