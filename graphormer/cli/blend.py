"""``graphormer blend``"""

import math
from argparse import Namespace

from numpy.typing import NDArray

from graphormer.checkpoint import save_with_blend
from graphormer.cli.score import table
from graphormer.cli.trained import Trained, find_checkpoints
from graphormer.errors import InputError
from graphormer.fingerprints.blend import Blend, check_alpha
from graphormer.fingerprints.forest import Forests, ForestSettings
from graphormer.labels import check_every_task_is_labelled, split_rows
from graphormer.provenance import TRAINING_DATA, data_digest
from graphormer.run_folder import BEST_CHECKPOINT


def run(options: Namespace) -> None:
    checkpoint, *others = find_checkpoints(options.checkpoint, BEST_CHECKPOINT)
    if others:
        raise InputError(f"{options.checkpoint} holds several runs. Name one checkpoint")
    out = options.out or checkpoint.with_stem(f"{checkpoint.stem}_blend")
    if out.is_dir() or not out.parent.is_dir() or out.resolve() == checkpoint.resolve():
        raise InputError(f"--out must name another file, in a folder that exists, not {out}")
    trained = Trained(checkpoint, options)
    settings = ForestSettings(options.trees, options.positive_weight, trained.flags.seed)
    if options.alpha is None:
        _check_valid_split(trained)
    else:
        check_alpha(options.alpha)
    print(f"Growing the forest on the train split. The metric is {trained.metric}.", flush=True)

    trained.model.blend = blend = Blend(_grow(trained, settings), options.alpha or 0.0)
    if options.alpha is None:
        trained.model.blend = blend = _tune(trained, blend)
    save_with_blend(checkpoint, blend, trained.flags, out)
    how = "as given" if options.alpha is not None else f"by {trained.metric} on the valid split"
    print(f"The forest's share is {blend.alpha:g}, {how}. Saved {out}")
    if splits := trained.labelled_splits():
        print(table({out: [trained.scores(splits)]}))


def _check_valid_split(trained: Trained) -> None:
    if "valid" not in trained.labelled_splits():
        raise InputError("there is no labelled valid split to choose the blend on. Give --alpha")
    origin = trained.provenance.origin
    if origin and origin[TRAINING_DATA] != data_digest(trained.store, "train"):
        raise InputError(
            "the network was not trained on just this train split, so it may have seen the valid "
            "split, which would then favour it. Give --alpha"
        )


def _grow(trained: Trained, settings: ForestSettings) -> Forests:
    rows, targets = split_rows(trained.store, "train"), trained.model.targets
    check_every_task_is_labelled(trained.store, rows)
    return settings.grow_each(trained.fingerprints(rows), trained.store.labels[rows], targets)


def _tune(trained: Trained, blend: Blend) -> Blend:
    rows = split_rows(trained.store, "valid")
    predictions = trained.predictions(rows)
    sign = -1 if trained.model.targets.kind == "regression" else 1

    def merit(blended: NDArray) -> float:
        if math.isnan(value := trained.score(blended, rows)):
            raise InputError(f"the valid split gives no {trained.metric} to go by. Give --alpha")
        return sign * value

    return blend.tuned(predictions["network"], predictions["forest"], merit)
