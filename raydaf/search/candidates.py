"""From the names, files and settings of a request to the methods that it means, each with its spaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from raydaf.data.split import Setting
from raydaf.errors import InputError, unknown_name
from raydaf.methods.base import GradientMethod
from raydaf.methods.registry import SPACES, MethodSource, find_methods
from raydaf.search.space import Entries, Scalar, Space, SpaceFile, read_space, resolve_space
from raydaf.selection.names import BASELINE
from raydaf.training.settings import FineTuning

DEFAULT_GROUP = "default"


@dataclass(frozen=True)
class Candidate:
    """A method, or a named variant of one."""

    source: MethodSource
    file: SpaceFile
    path: Path
    variant: str = ""
    settings: Mapping[str, Scalar] | None = None

    @property
    def name(self) -> str:
        return f"{self.source.name}/{self.variant}" if self.variant else self.source.name

    def space(
        self, setting: Setting, multi_source: bool, finetune: bool, start: Mapping[str, Scalar] | None = None
    ) -> Space:
        """`start` replaces the defaults of searched parameters, as when fine-tuning follows a frozen search."""
        kind, file, shared = self.source.load(), self.file, _shared_space()
        sections = (
            (setting == "open" and "open" not in kind.settings, shared.open_set),
            (finetune, shared.finetune),
            (True, file.parameters),
            (multi_source, file.multi_source),
            (setting == "open", file.open_set),
            (finetune, file.finetune),
            (True, file.variants.get(self.variant, {})),
            (True, self.settings or {}),
        )
        entries: Entries = {name: entry for applies, section in sections if applies for name, entry in section.items()}
        if not finetune:
            entries = {name: entry for name, entry in entries.items() if name not in FineTuning.model_fields}
        space = self.resolve(entries, str(self.path), finetune)
        found = {name: value for name, value in (start or {}).items() if name in space.searched}
        return replace(space, defaults=space.defaults | found)

    def resolve(self, entries: Entries, origin: str, finetune: bool = True) -> Space:
        kind = self.source.load()
        configs: list[type[BaseModel]] = [kind.Config]
        if finetune and issubclass(kind, GradientMethod):
            configs.append(FineTuning)
        return resolve_space(entries, configs, origin, fixed=("holdout", *kind.prepared_from))


@cache
def _shared_space() -> SpaceFile:
    return read_space(SPACES / "_shared.yaml")


def all_candidates(plugins: Sequence[Path] = (), spaces: Sequence[Path] = ()) -> dict[str, Candidate]:
    """Every method and variant. A user's space replaces the shipped one, but for the variants that it leaves alone."""
    methods = {
        name: Candidate(source, read_space(source.space) if source.space.exists() else SpaceFile(), source.space)
        for name, source in find_methods(plugins).items()
    }
    for path in spaces:
        file = read_space(path)
        if not file.model_fields_set:
            raise InputError(f"{path} is empty. A search space needs `parameters`.")
        if (name := file.method or path.stem) not in methods:
            raise InputError(f"{path} needs a line `method: NAME`. {unknown_name('method', name, methods)}")
        shipped = methods[name].file
        kept = {"groups": shipped.groups, "variants": shipped.variants | file.variants}
        methods[name] = Candidate(methods[name].source, file.model_copy(update=kept), path)
        _check_file(methods[name])
    variants = [replace(method, variant=variant) for method in methods.values() for variant in method.file.variants]
    return methods | {variant.name: variant for variant in variants}


def choose_candidates(
    names: Sequence[str], plugins: Sequence[Path], spaces: Sequence[Path], settings: Mapping[str, Scalar]
) -> list[Candidate]:
    """`names` are methods, variants and groups. With none, the default group and any plug-in files."""
    known = all_candidates(plugins, spaces)
    methods = [candidate for candidate in known.values() if not candidate.variant]
    groups = {"all": [method.name for method in methods]}
    for method in methods:
        for group in method.file.groups:
            groups.setdefault(group, []).append(method.name)
    chosen: list[str] = []
    for name in names or [DEFAULT_GROUP, *(path.stem.replace("_", "-") for path in plugins)]:
        if name not in known and name not in groups:
            siblings = [other for other in known if other.startswith(name.partition("/")[0] + "/")]
            raise unknown_name("method", name, siblings or [*groups["all"], *groups])
        chosen += [name] if name in known else groups[name]
    candidates = [known[name] for name in sorted(dict.fromkeys(chosen), key=lambda name: name != BASELINE)]
    for candidate in candidates:
        _check_file(candidate)
    return _apply_settings(candidates, settings)


def _check_file(candidate: Candidate) -> None:
    file = candidate.file
    for entries in (file.parameters, file.multi_source, file.open_set, file.finetune, *file.variants.values()):
        candidate.resolve(entries, str(candidate.path))


def _apply_settings(candidates: list[Candidate], settings: Mapping[str, Scalar]) -> list[Candidate]:
    """KEY fixes the parameter of every method that has it, and METHOD.KEY of that method alone."""
    unused, result, valid = set(settings), [], set[str]()
    for candidate in candidates:
        parameters = candidate.resolve({}, candidate.name).defaults.keys()
        valid |= parameters
        keys = {f"{prefix}{name}": name for prefix in ("", f"{candidate.source.name}.") for name in parameters}
        own = {name: settings[key] for key, name in keys.items() if key in settings}
        candidate.resolve(dict(own), f"--set for {candidate.name} (METHOD.KEY=VALUE sets one method alone)")
        unused -= keys.keys()
        result.append(replace(candidate, settings=own))
    if unused:
        raise InputError(f"--set: {unknown_name('parameter', min(unused), sorted(valid))}")
    return result
