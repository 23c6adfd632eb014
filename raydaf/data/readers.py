"""Read domains from any of the layouts that people keep them in."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from raydaf.console import note
from raydaf.data.domain import UNLABELLED, Domain
from raydaf.data.feature_files import holds_features, read_features
from raydaf.data.folders import Listing, list_folder
from raydaf.data.images import is_image_name
from raydaf.data.manifests import LIST_SUFFIXES, TABLE_SUFFIXES, list_manifest
from raydaf.data.names import index_classes, printable, some
from raydaf.data.verification import Unreadable, digest_images
from raydaf.errors import InputError
from raydaf.hashing import DIGEST_LENGTH


@dataclass(frozen=True)
class Location:
    """Where a domain lies, and how to read it."""

    path: Path
    name: str | None = None  # by default, that of the folder or file
    labelled: bool = True  # if not, take every image below the path and ignore all labels
    images: Path | None = None  # where the paths of a list or manifest start
    keep_numbers: bool = False  # do not name a list's numeric labels after its folders


def read_domain(path: Path, name: str | None = None, *, labelled: bool = True, skip_unreadable: bool = False) -> Domain:
    return read_domains([Location(path, name, labelled)], skip_unreadable=skip_unreadable)[0]


def read_domains(locations: Sequence[Location], *, skip_unreadable: bool = False) -> list[Domain]:
    """Read several domains at once, so that one message lists the unreadable images of them all."""
    opened = [_open(location) for location in locations]
    digests = [digest_images(found) if isinstance(found, Listing) else [] for found in opened]
    unreadable = [
        f"\n  {printable(file)}: {cause}"
        for found, causes in zip(opened, digests, strict=True)
        if isinstance(found, Listing)
        for file, cause in zip(found.files, causes, strict=True)
        if isinstance(cause, Unreadable)
    ]
    if unreadable:
        images = f"{len(unreadable)} unreadable image{'s' * (len(unreadable) > 1)}:{''.join(unreadable)}"
        if not skip_unreadable:
            raise InputError(f"Found {images}\nRepair or remove them, or pass --skip-unreadable.")
        note(f"Skipping {images}")
    domains = [
        _image_domain(name_of(location), found, found_digests) if isinstance(found, Listing) else found
        for location, found, found_digests in zip(locations, opened, digests, strict=True)
    ]
    for domain in domains:
        if domain.classes and len(loose := np.flatnonzero(domain.labels == UNLABELLED)):
            samples = sorted(domain.samples[row] for row in loose.tolist())
            note(f"These samples of {domain.name} have no label: {some(samples)}.")
    return domains


def name_of(location: Location) -> str:
    path = absolute(location.path)
    return location.name or printable(path.name if path.is_dir() else path.stem.removesuffix("_list"))


def absolute(path: Path) -> Path:
    """Links are kept as they are, since their names are the user's names."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # Arrow's errors are of these kinds too
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _open(location: Location) -> Listing | Domain:
    path = absolute(location.path)
    with reading(path):
        if path.is_dir():
            return list_folder(path, location.labelled)
        if not path.is_file():
            raise InputError(f"There is no file or folder {path}.")
        if is_image_name(path.name):
            return Listing(path, [str(path)], [path.name], [None])
        if holds_features(path):
            return read_features(path, name_of(location), location.labelled)
        if path.suffix.lower() in (*LIST_SUFFIXES, *TABLE_SUFFIXES, ".parquet"):
            images = location.images and absolute(location.images)
            return list_manifest(path, location.labelled, images, location.keep_numbers)
    raise InputError(
        f"Cannot read {path}. A domain is a folder of images, an image, a .txt list, "
        "a .csv, .tsv or .parquet manifest, or a .mat, .npz or .parquet feature file."
    )


def _image_domain(name: str, listing: Listing, digests: Sequence[str]) -> Domain:
    rows = sorted(
        (row for row, found in enumerate(digests) if not isinstance(found, Unreadable)), key=digests.__getitem__
    )
    if not rows:
        raise InputError(f"{listing.origin} holds no readable image.")
    classes, labels = index_classes([listing.row_classes[row] for row in rows], listing.origin)
    return Domain(
        name,
        np.array([digests[row] for row in rows], dtype=f"S{DIGEST_LENGTH}"),
        [printable(listing.samples[row]) for row in rows],
        tuple(map(printable, classes)),
        labels,
        paths=[Path(listing.files[row]) for row in rows],
    )
