"""A checkpoint's model together with its data, which is what several commands work on."""

from argparse import Namespace
from dataclasses import astuple
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphormer.checkpoint import load_checkpoint
from graphormer.cli.common import device_for
from graphormer.data.flags import DataFlags, data_flags
from graphormer.data.sources import open_data, smiles_source
from graphormer.data.store import Store
from graphormer.errors import InputError
from graphormer.labels import check_labels, split_rows
from graphormer.metrics import METRICS, as_outputs, score
from graphormer.nn.embeddings import check_features
from graphormer.provenance import check_inherited_folder, read_provenance, warn_if_split_anew

Rows = NDArray[np.int64]


def find_checkpoints(run: Path, name: str) -> list[Path]:
    if not run.is_dir():
        return [run]
    if not (found := sorted(run.rglob(name))):
        raise InputError(f"there is no {name} in or below {run}")
    return found


@lru_cache(maxsize=1)
def _open(settings: tuple) -> Store:
    return open_data(DataFlags(*settings))


class Trained:
    """The data is the checkpoint's own, but for what the command's ``options`` change."""

    def __init__(self, checkpoint: Path, options: Namespace) -> None:
        self.model = load_checkpoint(checkpoint).to(device_for(options))
        self.provenance = read_provenance(checkpoint)
        self._settings = self.provenance.settings | vars(options)
        self.flags = data_flags(self._settings).for_model(**self.model.config.reading)
        if "data_dir" not in options:
            check_inherited_folder(self.flags)
        self.store = _open(astuple(self.flags))
        check_labels(self.store, self.model.targets)
        check_features(self.model.config, self.store.graphs)
        train_subset = self._settings.get("train_subset", "train")
        warn_if_split_anew(self.store, train_subset, self.provenance.origin)

    @cached_property
    def metric(self) -> str:
        known = METRICS[self.model.targets.kind]
        if asked := self._settings.get("metric"):
            if asked not in known:
                raise InputError(f"for this model, --metric must be one of {', '.join(known)}")
            return asked
        chooser = self._settings.get("best_checkpoint_metric")
        return chooser if chooser in known else next(iter(known))

    def labelled_splits(self) -> list[str]:
        splits, labels = self.store.splits, self.store.labels
        return [
            s for s in ("valid", "test") if s in splits and np.isfinite(labels[splits[s]]).any()
        ]

    def fingerprints(self, rows: Rows) -> NDArray[np.bool_]:
        from graphormer.fingerprints.bits import fingerprints  # imports RDKit

        smiles = [self._smiles[row] for row in rows]
        return fingerprints(smiles, canonical=self.model.config.canonical)

    @cached_property
    def _smiles(self) -> list[str]:
        return smiles_source(self.flags).smiles(self.store)

    def predictions(self, rows: Rows) -> dict[str, NDArray]:
        """Those of the network and, if the model has them, of the forest and last the blend."""
        network, blend = self.model.predict_rows(self.store.graphs, rows), self.model.blend
        if blend is None:
            return {"network": network}
        forest = blend.partner.predict(self.fingerprints(rows), descriptors=None)
        return {"network": network, "forest": forest, "blend": blend.mix(network, forest)}

    def score(self, predictions: NDArray, rows: Rows) -> float:
        kind = self.model.targets.kind
        outputs = as_outputs(predictions, kind)
        return score(METRICS[kind][self.metric], outputs, self.store.labels[rows])

    def scores(self, splits: list[str]) -> dict[str, dict[str, float]]:
        """By part of the model, and then by split."""
        found: dict[str, dict[str, float]] = {}
        for split in splits:
            rows = split_rows(self.store, split)
            for part, predictions in self.predictions(rows).items():
                found.setdefault(part, {})[f"{split} {self.metric}"] = self.score(predictions, rows)
        return found
