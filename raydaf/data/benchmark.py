"""Load a benchmark by its built-in name, from a folder or from a YAML file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from raydaf.data.catalogue import BUILTIN_FOLDER, builtin_benchmarks
from raydaf.data.declaration import Declaration, declared_suites
from raydaf.data.discovery import declare_folder, find_below, find_root
from raydaf.data.domain import Domain
from raydaf.data.feature_files import preprocess
from raydaf.data.names import classes_of, name_key, outside, printable, report_mismatches, some
from raydaf.data.readers import Location, absolute, read_domains
from raydaf.data.tasks import Benchmark, match
from raydaf.errors import InputError
from raydaf.yaml_files import read_yaml

__all__ = ["Benchmark", "builtin_benchmarks", "load_benchmark"]


def load_benchmark(name_or_path: str, data: Path | None = None, *, skip_unreadable: bool = False) -> Benchmark:
    """A built-in name wins over a folder of that name, which `./NAME` reaches."""
    if data is not None and not (data := absolute(data)).is_dir():
        raise InputError(f"--data: there is no folder {data}.")
    path = absolute(Path(name_or_path))
    builtins = {name_key(file.stem): file for file in sorted(BUILTIN_FOLDER.glob("*.yaml"))}
    builtin = builtins.get(name_key(name_or_path))
    if builtin and (builtin.stem == name_or_path or not path.exists()):
        path, declaration = builtin, read_yaml(builtin, Declaration)
        root = _builtin_root(builtin.stem, declaration, data)
    elif path.is_dir():
        declaration, root = declare_folder(path, data), path
    elif path.is_file() and path.suffix.lower() in (".yaml", ".yml"):
        declaration = read_yaml(path, Declaration)
        root = data or _declared_root(path, declaration)
    else:
        raise InputError(
            f"Unknown benchmark '{name_or_path}': {path} is no folder and no YAML file. "
            f"The built-in ones are: {', '.join(file.stem for file in builtins.values())}."
        )
    domains = _read_domains(declaration, root, skip_unreadable)
    try:
        benchmark = _assemble(path, declaration, domains)
    except InputError as error:
        raise InputError(f"{root if builtin == path else path}: {error}") from None
    report_mismatches(domains, declaration.classes)
    return benchmark


def _builtin_root(name: str, declaration: Declaration, data: Path | None) -> Path:
    if data is None and (shared := os.environ.get("RAYDAF_DATA")):
        places = (absolute(Path(shared, *parts)) for parts in ([name], ["features", name]))
        data = next((place for place in places if place.is_dir()), None)
    if data is not None:
        start = data / name if (data / name).is_dir() else data
        return find_root(start, (domain.path for domain in declaration.domains.values()))
    if name == "digits":
        from raydaf.data.digits import rendered_digits

        return rendered_digits()
    if declaration.download is None:
        entries = some(domain.path for domain in declaration.domains.values())
        raise InputError(f"raydaf does not download {name}. Unpack it and pass --data DIR, where DIR holds {entries}.")
    return _downloaded(name, declaration)


def _declared_root(file: Path, declaration: Declaration) -> Path:
    if declaration.download:
        return _downloaded(declaration.name or file.stem, declaration)
    return find_below(file.parent, declaration.root)


def _downloaded(name: str, declaration: Declaration) -> Path:
    from raydaf.data.downloads import downloaded

    assert declaration.download
    return downloaded(name, declaration.download)


def _read_domains(declaration: Declaration, root: Path, skip_unreadable: bool) -> list[Domain]:
    entries = declaration.domains
    locations = [
        Location(
            find_below(root, entry.path),
            name,
            entry.labelled,
            images=find_below(root, entry.images) if entry.images else None,
            keep_numbers=entry.first_label is not None,
        )
        for name, entry in entries.items()
    ]
    domains = read_domains(locations, skip_unreadable=skip_unreadable)
    named = (_name_labels(domain, entries[domain.name].first_label, declaration.classes) for domain in domains)
    return [preprocess(domain, declaration.preprocess) for domain in named]


def _name_labels(domain: Domain, first_label: int | None, classes: Sequence[str]) -> Domain:
    """Turn numbers into the declared names, or with no names into numbers that count from 0."""
    if first_label is None:
        return domain
    positions = [int(name) - first_label if name.isdecimal() else -1 for name in domain.classes]
    if any(position < 0 or position >= len(classes) > 0 for position in positions):
        raise InputError(
            f"The labels of {domain.name} ({some(domain.classes)}) do not fit `first_label` and `classes`."
        )
    return replace(domain, classes=tuple(classes[position] if classes else str(position) for position in positions))


def _assemble(path: Path, declaration: Declaration, domains: Sequence[Domain]) -> Benchmark:
    labelled = [domain.name for domain in domains if domain.classes]
    if not labelled:
        raise InputError("no domain has labels. Lay a source out as DOMAIN/CLASS/image.jpg.")
    present = classes_of(domains)
    suites = declared_suites(declaration, labelled, present)
    if not suites:
        raise InputError("there is no task, since no source has labels.")
    entries = declaration.domains
    wanted = [
        match(name, [*dict.fromkeys([*suites, *declaration.suites, "pairs", "multi-source"])], "suite")
        for name in declaration.default_suites
    ]
    words = absolute(path.parent / Path(declaration.words).expanduser()) if declaration.words else None
    if words and not words.is_file():
        raise InputError(f"words: there is no file {words}.")
    named = [*declaration.classes, *present, *(name for suite in declaration.suites.values() for name in suite.unknown)]
    if strangers := outside(declaration.synsets, named):
        raise InputError(f"synsets: there is no class {some(strangers)}.")
    senses = {name_key(name): sense for name, sense in declaration.synsets.items()}
    spellings = [*named, *(name for domain in domains for name in domain.classes)]
    return Benchmark(
        declaration.name or printable(path.name if path.is_dir() else path.stem),
        dict(zip(entries, domains, strict=True)),
        suites,
        tuple(name for name in wanted if name in suites) or tuple(suites),
        image_size=declaration.image_size,
        trials=declaration.trials,
        synsets={name: senses[name_key(name)] for name in spellings if name_key(name) in senses},
        words=words,
        classes=declaration.classes,
        metric=declaration.metric,
    )
