"""The ``graph_prediction`` task."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.logging import metrics
from fairseq.tasks import FairseqTask, register_task
from torch import Tensor

from graphormer.checkpoint import DESCRIPTION_KEY, describe, read_description
from graphormer.criterions import GraphCriterion
from graphormer.data.capacity import plan_capacities
from graphormer.data.prepare import prepare
from graphormer.data.store import Store
from graphormer.errors import InputError, exit_on_input_error
from graphormer.nn.config import GraphormerConfig
from graphormer.nn.targets import Targets
from graphormer.ops.backend import set_backend
from graphormer.optim import FlatAdam
from graphormer.step.step import Step

from .config import GraphPredictionConfig, source_of
from .dataset import GraphDataset
from .fast_step import DTYPES, build_step, check_flags, uses_cuda_graphs
from .labels import check_labels, check_split, infer_targets, split_rows
from .origin import ORIGIN_KEY, check_resumable, origin_of, warn_if_split_anew
from .scoring import SplitScorer

logger = logging.getLogger(__name__)

Outcome = tuple[Tensor | float, int, dict[str, Any]]  # loss, sample size, logging output


@register_task("graph_prediction", dataclass=GraphPredictionConfig)
class GraphPredictionTask(FairseqTask):
    """Predict properties of whole graphs.

    ``network_config`` and ``targets`` describe the model. A new run takes them from its flags and
    data, and saves them as the task's state; ``fairseq-validate`` gets them back from there.
    """

    cfg: GraphPredictionConfig
    network_config: GraphormerConfig
    targets: Targets

    def __init__(self, cfg: GraphPredictionConfig, from_checkpoint: bool = False) -> None:
        super().__init__(cfg)
        self.from_checkpoint = from_checkpoint
        self._scorer = SplitScorer()
        self._step: Step | None = None
        set_backend(str(cfg.attention_backend))

    @cached_property
    def store(self) -> Store:
        cache_dir = Path(self.cfg.cache_dir).expanduser() if self.cfg.cache_dir else None
        return prepare(source_of(self.cfg), cache_dir)

    @exit_on_input_error()
    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if self.from_checkpoint:
            dtype = DTYPES.get(str(self.cfg.precision), torch.float32)
            return super().build_model(cfg, from_checkpoint).to(dtype)
        check_flags(self.cfg)
        kind = _checked_criterion(self.cfg).target_kind
        rows = split_rows(self.store, self.cfg.train_subset)
        self.targets = infer_targets(self.store, rows, kind, self.cfg.num_classes)
        logger.info("%s targets: %s", kind, ", ".join(self.targets.names))
        model = super().build_model(cfg, from_checkpoint)
        self.network_config = model.config
        self._origin = origin_of(self.cfg, self.store)
        check_resumable(self.cfg, model, self._origin)
        self._model = model  # train_step may be given it inside a wrapper
        return model

    @exit_on_input_error()
    def load_dataset(self, split: str, combine: bool = False, **kwargs: Any) -> None:
        if not self.datasets:
            check_labels(self.store, self.targets)
        rows = split_rows(self.store, split)
        if self.from_checkpoint and split != "all":
            warn_if_split_anew(self.cfg, self.store, self._origin)
        picks_best = not self.from_checkpoint and split == self.cfg.valid_subset.split(",")[0]
        best_metric = self.cfg.best_checkpoint_metric if picks_best else None
        check_split(self.store.labels[rows], split, self.targets, best_metric)
        dataset = GraphDataset(self.store, rows, self.network_config.multi_hop_max_dist)
        if (
            not self.from_checkpoint
            and split == self.cfg.train_subset
            and uses_cuda_graphs(self.cfg)
        ):
            limits = self.cfg.batch_size, self.cfg.max_tokens
            dataset.capacities = plan_capacities(dataset.sizes, *limits)
        self.datasets[split] = dataset

    @exit_on_input_error()
    def get_batch_iterator(self, *args: Any, **kwargs: Any) -> Any:
        """Ignore ``--num-workers``. fairseq's prefetching thread packs without the GIL, in less
        time than it would take to receive the batch from another process."""
        return super().get_batch_iterator(*args, **kwargs | {"num_workers": 0})

    @exit_on_input_error()
    def train_step(
        self,
        sample: dict[str, Any],
        model: Any,
        criterion: GraphCriterion,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,  # only for dummy batches, which GraphDataset never causes
    ) -> Outcome:
        if not isinstance(optimizer, FlatAdam):
            return super().train_step(sample, model, criterion, optimizer, update_num, ignore_grad)
        if self._step is None:
            dataset = self.dataset(self.cfg.train_subset)
            self._step = build_step(self.cfg, self._model, criterion, optimizer, dataset)
        loss = self._step(sample["data"], sample["layout"], optimizer.loss_scale)
        if optimizer.scales_loss:
            metrics.log_scalar("loss_scale", optimizer.loss_scale, priority=700, round=4, weight=0)
        return loss, sample["labelled"], criterion.log(loss, sample)

    @exit_on_input_error()
    def valid_step(self, sample: dict[str, Any], model: Any, criterion: GraphCriterion) -> Outcome:
        if self._step is not None:
            model = self._step.evaluator()
        loss, sample_size, log = super().valid_step(sample, model, criterion)
        self._scorer.add(*log.pop("scored"))
        return loss, sample_size, log

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        self._scorer.log(criterion.metrics, self.targets)

    def post_validate(self, *_: Any) -> None:
        self._scorer.forget()

    def state_dict(self) -> dict[str, Any]:
        return {
            DESCRIPTION_KEY: describe(self.network_config, self.targets),
            ORIGIN_KEY: self._origin,
        }

    @exit_on_input_error()
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.network_config, self.targets = read_description(state_dict)
        self._origin = state_dict[ORIGIN_KEY]


def _checked_criterion(cfg: GraphPredictionConfig) -> type[GraphCriterion]:
    """The run's criterion, if it can choose the best checkpoint in the way that was asked for."""
    ours = {name: c for name, c in CRITERION_REGISTRY.items() if issubclass(c, GraphCriterion)}
    if cfg.criterion_name not in ours:
        raise InputError(f"--criterion must be one of {', '.join(ours)}")
    criterion, metric = ours[cfg.criterion_name], cfg.best_checkpoint_metric
    if metric not in (logged := ["loss", *criterion.metrics]):
        raise InputError(
            f"with this criterion, --best-checkpoint-metric must be one of {', '.join(logged)}"
        )
    maximise = metric != "loss" and criterion.maximise_metrics
    if maximise != cfg.maximize_best_checkpoint_metric:
        raise InputError(
            f"the best {metric} is the {'highest: add' if maximise else 'lowest: leave out'} "
            "--maximize-best-checkpoint-metric"
        )
    return criterion
