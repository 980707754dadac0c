"""The network and the schedule that suit an amount of data, as flags of ``fairseq-train``."""

import argparse
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphormer.errors import InputError
from graphormer.flags import flag
from graphormer.nn.config import GraphormerConfig, NetworkConfig
from graphormer.targets import TargetKind


class Size(NamedTuple):
    layers: int
    width: int
    batch_size: int
    rate: float
    epochs: int


# By the most training molecules that each is for.
_SIZES = {
    3_000: Size(layers=4, width=80, batch_size=32, rate=1e-3, epochs=60),
    20_000: Size(layers=4, width=80, batch_size=64, rate=1e-3, epochs=40),
    200_000: Size(layers=8, width=128, batch_size=128, rate=5e-4, epochs=30),
    math.inf: Size(layers=12, width=256, batch_size=512, rate=3e-4, epochs=20),
}
_LEAST_UPDATES, _MOST_EPOCHS = 1000, 200  # a small set needs more passes
_WARM_UP, _PATIENCE = 1 / 10, 1 / 3  # of the schedule
_RATE_TIMES_WIDTH = 0.08  # the most for fine-tuning: the model may be wider than the data suits
_COMPILE_FROM = 20_000  # updates; a shorter run would not win back the time

# The criterions, with the default first, and the metric that picks the best epoch.
_OBJECTIVES = {
    "regression": (["mse_loss", "l1_loss", "masked_mse_loss"], "rmse"),
    "binary": (["binary_logloss"], "auc"),
    "multiclass": (["multiclass_cross_entropy"], "loss"),
}

_LOWEST_IS_BEST = ("loss", "mae", "rmse")

# The run's folder, its data and its report depend on these.
_OURS = (
    *("--save-dir", "--no-save", "--no-last-checkpoints", "--checkpoint-suffix", "--restore-file"),
    *("--log-format", "--disable-validation", "--train-subset", "--valid-subset", "--user-dir"),
    *("--dataset-source", "--dataset-name", "--target-columns", "--unlabelled", "--atom-order"),
    *("--pretrained-model-name", "--descriptors", "--split-column", "--split-method"),
)


@dataclass(frozen=True)
class Plan:
    flags: tuple[str, ...]  # all but those of the data, the seed and the folders
    updates: int
    metric: str
    summary: dict[str, str]

    def best_epochs(self, histories: Sequence[Sequence[Mapping[str, float]]]) -> str:
        """Each network's, as fairseq chooses it: of equals, the last."""
        key, sign = f"valid {self.metric}", 1 if self.metric in _LOWEST_IS_BEST else -1
        places, scores = [], []
        for history in histories:
            if scored := [epoch for epoch in history if math.isfinite(epoch.get(key, math.nan))]:
                best = min(reversed(scored), key=lambda epoch: sign * epoch[key])
                places.append(f"{best['epoch']:g} of {history[-1]['epoch']:g}")
                scores.append(f"{best[key]:.3g}")
        return f"{', '.join(places)} ({key} {', '.join(scores)})" if places else "not recorded"


def make_plan(
    molecules: int,
    kind: TargetKind,
    epochs: int | None,
    pretrained: NetworkConfig | None,
    extra: Sequence[str],
) -> Plan:
    """``extra`` flags come last, so they win. The schedule follows those that bear on it."""
    size = next(size for most, size in _SIZES.items() if molecules <= most)
    criterions, metric = _OBJECTIVES[kind]
    most_rate = _RATE_TIMES_WIDTH / pretrained.encoder_embed_dim if pretrained else math.inf
    given = _read(
        extra,
        arch="",
        encoder_layers=size.layers,
        encoder_embed_dim=size.width,
        batch_size=size.batch_size,
        lr=min(size.rate, most_rate),
        update_freq=1,
        distributed_world_size=1,
        max_update=0,
        patience=0,
        criterion=criterions[0],
        best_checkpoint_metric=metric,
    )
    if given.criterion.removesuffix("_with_flag") not in criterions:
        raise InputError(f"the labels are {kind}, so --criterion must be {' or '.join(criterions)}")
    batch = given.batch_size * given.update_freq * given.distributed_world_size
    if batch < 1:
        raise InputError("--batch-size must be at least 1")
    per_epoch = math.ceil(molecules / batch)
    epochs = epochs or max(size.epochs, min(math.ceil(_LEAST_UPDATES / per_epoch), _MOST_EPOCHS))
    updates = given.max_update or epochs * per_epoch
    epochs = math.ceil(updates / per_epoch)
    patience = given.patience or max(math.ceil(epochs * _PATIENCE), 5)
    metric = given.best_checkpoint_metric

    network, shape = _network(given, pretrained)
    flags = [
        *network,
        *("--criterion", given.criterion, "--best-checkpoint-metric", metric),
        *["--maximize-best-checkpoint-metric"] * (metric not in _LOWEST_IS_BEST),
        *("--optimizer", "flat_adam", "--lr", given.lr, "--clip-norm", 5),
        *("--batch-size", given.batch_size, "--max-update", updates, "--patience", patience),
        *("--lr-scheduler", "polynomial_decay", "--total-num-update", updates),
        *("--warmup-updates", int(updates * _WARM_UP), "--end-learning-rate", 1e-9),
        *("--distributed-world-size", 1, "--ddp-backend", "legacy_ddp", "--no-epoch-checkpoints"),
        *("--compile-layers", "auto" if updates >= _COMPILE_FROM else "off"),
        *extra,
    ]
    schedule = f"up to epoch {epochs:,}, in batches of {batch:,}, at a rate of {given.lr:g}"
    if 0 < patience < epochs:
        schedule += f"; stops after {patience} without a better valid {metric}"
    return Plan(tuple(map(str, flags)), updates, metric, {"Network": shape, "Schedule": schedule})


def _network(
    given: argparse.Namespace, pretrained: NetworkConfig | None
) -> tuple[list[object], str]:
    if pretrained:
        arch = "graphormer" if isinstance(pretrained, GraphormerConfig) else "message_passing"
        layers, width = pretrained.encoder_layers, pretrained.encoder_embed_dim
        return ["--arch", arch], f"pretrained, {layers} layers of width {width}"
    if given.arch:
        return [], given.arch
    layers, width = given.encoder_layers, given.encoder_embed_dim
    flags = ["--arch", "graphormer_plus_slim", "--encoder-layers", layers]
    return [*flags, "--encoder-embed-dim", width], f"Graphormer, {layers} layers of width {width}"


def _read(extra: Sequence[str], **defaults: object) -> argparse.Namespace:
    if taken := [argument for argument in extra if argument.partition("=")[0] in _OURS]:
        raise InputError(f"`graphormer train` sets {taken[0]} itself. To choose, use fairseq-train")
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, default in defaults.items():
        parser.add_argument(flag(name), type=type(default), default=default)
    try:
        return parser.parse_known_args(extra)[0]
    except argparse.ArgumentError as error:
        raise InputError(str(error)) from None
