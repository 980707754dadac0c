"""``graphormer submit``"""

from argparse import Namespace

import numpy as np
from numpy.typing import NDArray

from graphormer.atomic import writing_whole
from graphormer.cli.trained import Trained, find_checkpoints
from graphormer.errors import InputError, listing

# Each data set's test splits, and the names that OGB's evaluators give their files.
FILES = {
    "pcqm4m": {"test": "y_pred_pcqm4m.npz"},
    "pcqm4mv2": {
        split: f"y_pred_pcqm4m-v2_{split}.npz" for split in ("test-dev", "test-challenge")
    },
}


def run(options: Namespace) -> None:
    checkpoints = [path for run in options.runs for path in find_checkpoints(run, options.name)]
    found = [_predict(Trained(path, options), options.split) for path in checkpoints]
    names, predictions = zip(*found, strict=True)
    if len(set(names)) > 1:
        raise InputError("the checkpoints are of different data sets. Choose with --dataset-name")
    with writing_whole(path := options.out / names[0]) as file:
        np.savez_compressed(file, y_pred=np.mean(predictions, axis=0).astype(np.float32))
    sources = listing([*map(str, checkpoints)], len(checkpoints))
    print(f"Wrote {len(predictions[0]):,} predictions to {path}, the mean of{sources}")


def _predict(trained: Trained, split: str | None) -> tuple[str, NDArray]:
    if (name := trained.flags.dataset_name.lower()) not in FILES:
        raise InputError(f"submissions are for --dataset-name {' or '.join(FILES)}, not {name}")
    known = [split for split in FILES[name] if split in trained.store.splits]
    if (split := split or next(iter(FILES[name]))) not in known:
        raise InputError(f"{name} has no split {split} to submit; it has {', '.join(known)}")
    *_, predictions = trained.predictions(trained.store.splits[split]).values()
    if not np.isfinite(predictions).all():
        raise InputError("a checkpoint's predictions are not all finite")
    return FILES[name][split], predictions[:, 0]
