"""Every option, declared once. The command line and the Python functions are both built from these."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from raydaf.errors import InputError
from raydaf.selection.names import DEFAULT_SCORE, ORACLE, SCORES

DEFAULT_TRIALS = 16
SECONDS = {"h": 3600, "m": 60, "s": 1, "": 1}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*([hms]?)\s*"


def _listed(value: object) -> object:
    """In Python, one value may stand for a list, and a mapping for KEY=VALUE pairs."""
    if isinstance(value, Mapping):
        return [f"{key}={item if isinstance(item, str) else json.dumps(item)}" for key, item in value.items()]
    return [] if value is None else [value] if isinstance(value, str | int | Path) else value


def _local(value: object) -> object:
    if isinstance(value, str | Path) and re.match(r"\w{2,}:/", str(value)):
        raise ValueError("it must be a local path")
    return value


Listed = BeforeValidator(_listed)
Local = BeforeValidator(_local)
Text = BeforeValidator(lambda value: str(value) if isinstance(value, Path | int | float) else value)


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            from raydaf.yaml_files import explain

            raise InputError(f"Bad option: {explain(error)}") from error


class SearchOptions(Options):
    method: Annotated[list[str], Listed] = Field([], description="A method, METHOD/VARIANT or group. Repeatable.")
    trials: int | None = Field(
        None, ge=1, le=100_000, description=f"Trials in each study; {DEFAULT_TRIALS} unless the benchmark declares it."
    )
    seed: Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Listed] = Field(
        [], description="Each seed is a study of its own. Repeatable; 0 by default."
    )
    backbone: Annotated[str | None, Text] = Field(
        None, description="A timm model, or a folder with config.json and model.safetensors. DINOv2-S by default."
    )
    mode: Literal["auto", "frozen", "finetune"] = Field(
        "auto", description="auto searches on frozen features, then fine-tunes if there are GPUs."
    )
    workers: int = Field(1, ge=1, description="Ray Train workers for each fine-tuning trial.")
    image_size: int | None = Field(None, ge=16, le=2048, description="In pixels; 224 unless the benchmark declares it.")
    set: Annotated[list[str], Listed] = Field(
        [], description="KEY=VALUE or METHOD.KEY=VALUE fixes a parameter. Repeatable."
    )
    space: Annotated[list[Path], Listed] = Field(
        [], description="A search-space file to use for its method. Repeatable."
    )
    plugin: Annotated[list[Path], Listed] = Field(
        [], description="A Python file with a method of your own. Repeatable."
    )
    select: str = Field(DEFAULT_SCORE, description="The score that drives the search. oracle uses the target's labels.")
    wave: int | None = Field(
        None, ge=1, le=1024, description="Trials of one study that may run at once: 1 frozen, 4 fine-tuning."
    )
    time_budget: Annotated[str | None, Text] = Field(
        None, description="Such as 90s, 10m or 1h30m. After it, only trials with default parameters start."
    )
    cpus_per_trial: int | None = Field(None, ge=1, description="CPUs for a trial, or for each of its workers.")
    gpus_per_trial: float | None = Field(
        None, ge=0, le=1, description="Share of a GPU for a trial; 0 leaves GPUs unused."
    )
    address: str | None = Field(None, description="Join this Ray cluster instead of starting one.")
    dashboard: bool = Field(True, description="Serve the embedded cluster's dashboard.")
    skip_unreadable: bool = Field(False, description="Leave out images that cannot be read.")

    @field_validator("select")
    @classmethod
    def _known_score(cls, name: str) -> str:
        if name not in (*SCORES, ORACLE):
            raise ValueError(f"unknown score '{name}'; choose from {', '.join([*SCORES, ORACLE])}")
        return name

    @field_validator("set")
    @classmethod
    def _pairs(cls, pairs: list[str]) -> list[str]:
        if wrong := [pair for pair in pairs if "=" not in pair]:
            raise ValueError(f"write KEY=VALUE, not '{wrong[0]}'")
        return pairs

    @field_validator("time_budget")
    @classmethod
    def _duration(cls, text: str | None) -> str | None:
        if text is not None and not re.fullmatch(f"(?>{_DURATION_PART})+", text.lower()):
            raise ValueError(f"write a duration such as 90s, 10m or 1h30m, not '{text}'")
        return text

    @property
    def seeds(self) -> list[int]:
        return list(dict.fromkeys(self.seed)) or [0]

    @property
    def settings(self) -> dict[str, str]:
        return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in self.set)}

    @property
    def budget_seconds(self) -> float | None:
        parts = re.findall(_DURATION_PART, (self.time_budget or "").lower())
        return sum(float(amount) * SECONDS[unit] for amount, unit in parts) if parts else None


class BenchmarkOptions(SearchOptions):
    data: Path | None = Field(None, description="The folder with a built-in benchmark's files.")
    suite: Annotated[list[str], Listed] = Field([], description="A named list of tasks. Repeatable.")
    task: Annotated[list[str], Listed] = Field(
        [], description="Such as amazon:webcam or amazon+dslr:webcam. Repeatable."
    )
    out: Annotated[str | None, Text] = Field(
        None, description="A folder, s3:// or gs:// location; results/BENCHMARK by default."
    )


class SweepOptions(BenchmarkOptions):
    start_from: Annotated[str | None, Text] = Field(
        None, description="Results of a frozen sweep; fine-tuning starts from its best parameters."
    )
    figures: bool = Field(False, description="Also store frozen embeddings and attention maps for the HTML report.")
    dry_run: bool = Field(False, description="Print the tasks, studies, trials and layout, and train nothing.")


class TrialOptions(BenchmarkOptions):
    number: int | None = Field(None, ge=0, description="Repeat this trial of the study stored in --out.")
    selected: bool = Field(False, description="Repeat the selected trial of the study stored in --out.")
    save: Annotated[Path | None, Local] = Field(None, description="Keep the fitted model in this folder.")


class AdaptOptions(SearchOptions):
    source: Annotated[list[Path], Listed] = Field(
        min_length=1, description="Labelled images: class folders, a list or a manifest. Repeatable."
    )
    target: Path = Field(description="The images to label. Their folders are ignored.")
    out: Annotated[Path, Local] = Field(description="Where the predictions, the model and the summary go.")
    open_set: bool = Field(False, description="Allow the answer `unknown`.")
    labelled: Path | None = Field(None, description="Labelled target images to train on.")
    check: Path | None = Field(None, description="Labelled target images that only measure the result.")
    dry_run: bool = Field(False, description=SweepOptions.model_fields["dry_run"].description)


class ReportOptions(Options):
    format: Literal["table", "csv", "markdown", "latex", "html"] | None = Field(
        None, description="How to write the report; by default as the suffix of --out says, or as a table."
    )
    suite: Annotated[list[str], Listed] = Field([], description="Only this suite. Repeatable.")
    task: Annotated[list[str], Listed] = Field([], description="Only this task. Repeatable.")
    metric: str | None = Field(None, description="Such as accuracy, mean_class_accuracy, hos, os, os_star or unk.")
    select: str | None = Field(None, description="Pick again by another stored score.")
    out: Annotated[Path | None, Local] = Field(None, description="Write the report to this file.")


class PredictOptions(Options):
    out: Annotated[Path | None, Local] = Field(None, description="Write the CSV to this file.")
    plugin: Annotated[list[Path], Listed] = Field([], description="The file of the model's method, if it is your own.")
    skip_unreadable: bool = Field(False, description=SearchOptions.model_fields["skip_unreadable"].description)
