"""Finding a source's store in the cache, and making it if it is not there."""

import hashlib
import json
import logging
import shutil
from pathlib import Path
from typing import Protocol

from graphormer.atomic import make_once
from graphormer.cache import default_cache_dir
from graphormer.data.graphs import FEATURISATION
from graphormer.data.store import FORMAT_VERSION, SKIPPED_FILE, Store, StoreWriter, open_store
from graphormer.errors import InputError, listing

logger = logging.getLogger(__name__)


class Source(Protocol):
    """Where labelled graphs come from."""

    @property
    def name(self) -> str: ...

    def files(self) -> list[Path]:
        """The files that ``write`` reads, fetched if need be."""

    def options(self) -> dict[str, object]:
        """All else that decides what ``write`` writes."""

    def write(self, writer: StoreWriter) -> None: ...

    def smiles(self, store: Store) -> list[str]:
        """One for each graph of the ``store`` that ``write`` wrote."""


def store_path(source: Source, cache_dir: Path | None = None) -> Path:
    """A store is named after a digest of its source's bytes and options. So a changed source gets a
    new store, and a cache still serves when it is copied to another machine."""
    digests = [file_digest(path) for path in source.files()]
    recipe = [FORMAT_VERSION, FEATURISATION, source.options(), digests]
    key = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
    return (cache_dir or default_cache_dir()) / f"{source.name[:64]}-{key}"


def journal_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.journal")


def open_or_make(source: Source, path: Path) -> Store:
    def fill(folder: Path) -> None:
        logger.info("preparing %s", source.name)
        source.write(StoreWriter(folder, journal_of(path)))

    make_once(path, fill)
    shutil.rmtree(journal_of(path), ignore_errors=True)
    return open_store(path)


def prepare(source: Source, cache_dir: Path | None = None) -> Store:
    """Open the store of ``source``, and log the rows that it leaves out."""
    store = open_or_make(source, path := store_path(source, cache_dir))
    sizes = ", ".join(f"{name} {len(rows):,}" for name, rows in store.splits.items())
    logger.info("%s: %s graphs (%s) in %s", source.name, f"{len(store.graphs):,}", sizes, path)
    if store.skipped:
        logger.warning(
            "%s: skipped %d of %d rows, all listed in %s:%s",
            source.name,
            len(store.skipped),
            len(store.skipped) + len(store.graphs),
            path / SKIPPED_FILE,
            listing(store.skipped),
        )
    return store


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
