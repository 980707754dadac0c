"""Featurising on all cores, with each finished chunk kept on disk in case of an interruption."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from graphormer.data.graphs import Graphs
from graphormer.data.molecules import Featurised, featurise
from graphormer.parallel import chunks_of, map_in_parallel
from graphormer.progress import progress_bar


def featurise_resumably(
    smiles: Sequence[str], journal: Path, **options: Any
) -> Iterator[Featurised]:
    """A chunk at a time, in order. ``journal`` is a folder for these very SMILES and options."""
    journal.mkdir(exist_ok=True)
    done = 0

    def chunks() -> Iterator[Featurised]:
        while chunk := _read(journal / f"{done}.npz"):
            yield chunk
        rest = chunks_of(islice(smiles, done, None))
        for chunk in map_in_parallel(partial(featurise, **options), rest):
            _write(chunk, journal / f"{done}.npz")
            yield chunk

    with progress_bar("featurising", len(smiles)) as bar:
        for chunk in chunks():
            yield chunk._replace(rejected={done + at: why for at, why in chunk.rejected.items()})
            done += len(chunk.graphs) + len(chunk.rejected)
            bar.update(done - bar.n)


def _write(chunk: Featurised, path: Path) -> None:
    lists = json.dumps([[*chunk.rejected.items()], chunk.scaffolds]).encode()
    fields = {name: x for name, x in vars(chunk.graphs).items() if x is not None}
    np.savez(path, lists=lists, **fields)


def _read(path: Path) -> Featurised | None:
    """Nothing for a chunk that is absent or cut short, which its checksums tell."""
    try:
        with np.load(path) as saved:
            fields = {name: x if x.ndim else x.item() for name, x in saved.items()}
        rejected, scaffolds = json.loads(fields.pop("lists"))
        return Featurised(Graphs(**fields), dict(rejected), scaffolds)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
        return None
