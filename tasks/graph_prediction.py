"""The ``graph_prediction`` task."""

import logging
from argparse import ArgumentParser
from functools import cached_property
from typing import Any

import torch
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.logging import metrics
from fairseq.tasks import FairseqTask, register_task
from torch import Tensor

from graphormer.checkpoint import BLEND_KEY, DESCRIPTION_KEY, describe, read_description
from graphormer.criterions import GraphCriterion
from graphormer.criterions.aliases import SUFFIX
from graphormer.data.flags import data_flags
from graphormer.data.sources import open_data
from graphormer.data.store import Store
from graphormer.errors import InputError, exit_on_input_error
from graphormer.labels import check_labels, check_split, infer_targets, split_rows
from graphormer.nn.config import NetworkConfig
from graphormer.nn.embeddings import check_features
from graphormer.nn.model import Network
from graphormer.ops.backend import set_backend
from graphormer.optim import FlatAdam
from graphormer.provenance import (
    ORIGIN_KEY,
    check_inherited_folder,
    inheritable,
    warn_if_split_anew,
)
from graphormer.step.adversarial import Flag
from graphormer.step.step import Step
from graphormer.targets import Targets

from .config import GraphPredictionConfig
from .dataset import GraphDataset
from .fast_step import DTYPES, build_step, check_flags, drop_fp16_without_a_gpu, uses_cuda_graphs
from .origin import check_restorable, origin_of
from .ranks import first_rank_first
from .resuming import EARLY_STOPPING_KEY, early_stopping
from .saving import SaveGuard
from .scoring import SplitScorer
from .starting_point import load_pretrained, with_loaded_scale
from .vetting import own_argument, vetted

logger = logging.getLogger(__name__)

Outcome = tuple[Tensor | float, int, dict[str, Any]]  # loss, sample size, logging output


@register_task("graph_prediction", dataclass=GraphPredictionConfig)
class GraphPredictionTask(FairseqTask):
    """Predict properties of whole graphs.

    ``network_config`` and ``targets`` describe the model. A new run takes them from its flags and
    data, and saves them as the task's state; ``fairseq-validate`` gets them back from there.
    """

    cfg: GraphPredictionConfig
    network_config: NetworkConfig
    targets: Targets
    pretrained: Network | None = None  # only while the model is built
    flag: Flag | None = None
    _origin: dict[str, str] | None

    def __init__(self, cfg: GraphPredictionConfig, from_checkpoint: bool = False) -> None:
        super().__init__(cfg)
        self.from_checkpoint = from_checkpoint
        self._data_flags = data_flags(cfg)
        self._saved: dict[str, Any] = {}
        self._scorer = SplitScorer()
        self._step: Step | None = None
        set_backend(str(cfg.attention_backend))

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        for action in parser._actions:
            if action.dest == "path":
                action.type = vetted

    @cached_property
    def store(self) -> Store:
        return open_data(self._data_flags)

    @exit_on_input_error()
    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if self.from_checkpoint:
            self._take_up_checkpoint(cfg)
            first_rank_first(lambda: self.store)
            dtype = DTYPES.get(str(self.cfg.precision), torch.float32)
            return super().build_model(cfg, from_checkpoint).to(dtype)
        drop_fp16_without_a_gpu(self.cfg)
        check_flags(self.cfg)
        if self.cfg.criterion_name.endswith(SUFFIX) and not self.flag:
            logger.warning("FLAG is off, because it needs --task graph_prediction_with_flag")
        self._guard = SaveGuard(self.cfg)
        kind = _checked_criterion(self.cfg).target_kind
        self.pretrained = load_pretrained(self.cfg)
        first_rank_first(lambda: self.store)
        first_rank_first(self._guard.roll_back)
        rows = split_rows(self.store, self.cfg.train_subset)
        targets = infer_targets(self.store, rows, kind, self.cfg.num_classes)
        self.targets = with_loaded_scale(targets, self.cfg, self.pretrained)
        logger.info("%s targets: %s", kind, ", ".join(self.targets.names))
        model = super().build_model(cfg, from_checkpoint)
        self.network_config, self.pretrained = model.config, None
        self._origin = origin_of(self.cfg, self.store, self.flag)
        check_restorable(self.cfg, model, self._origin)
        self._model = model  # train_step may be given it inside a wrapper
        return model

    def _take_up_checkpoint(self, arguments: Any) -> None:
        self.network_config, self.targets = read_description(self._saved, arguments)
        self._origin = self._saved.get(ORIGIN_KEY)
        # fairseq lets a command override only the task flags that the checkpoint has, but in
        # Microsoft's it adds all of them to the model's.
        from_microsoft = DESCRIPTION_KEY not in self._saved
        settings = vars(arguments) if from_microsoft else self.cfg
        inherited = data_flags(inheritable(settings, from_microsoft))
        self._data_flags = inherited.for_model(**self.network_config.reading)
        if own_argument("--data-dir") is None:
            check_inherited_folder(self._data_flags)
        if own_argument("--user-data-dir") is not None:
            self._data_flags.user_data_dir = settings["user_data_dir"]  # the command's own
        if BLEND_KEY in self._saved:
            logger.warning("scoring the network alone; `graphormer score` adds forest and blend")

    @exit_on_input_error()
    def load_dataset(self, split: str, combine: bool = False, **kwargs: Any) -> None:
        if not self.datasets:
            check_labels(self.store, self.targets)
            check_features(self.network_config, self.store.graphs)
        rows = split_rows(self.store, split)
        if self.from_checkpoint and split != "all":
            warn_if_split_anew(self.store, self.cfg.train_subset, self._origin)
        picks_best = not self.from_checkpoint and split == self.cfg.valid_subset.split(",")[0]
        best_metric = self.cfg.best_checkpoint_metric if picks_best else None
        check_split(self.store.labels[rows], split, self.targets, best_metric)
        dataset = GraphDataset(self.store, rows, self.network_config.needs, self.cfg.max_pairs)
        if (
            not self.from_checkpoint
            and split == self.cfg.train_subset
            and uses_cuda_graphs(self.cfg)
        ):
            dataset.fix_shapes(self.cfg.batch_size, self.cfg.max_tokens)
        self.datasets[split] = dataset

    @exit_on_input_error()
    def get_batch_iterator(self, dataset: GraphDataset, **options: Any) -> Any:
        """Ignore ``--num-workers``. fairseq's prefetching thread packs without the GIL, in less
        time than it would take to receive the batch from another process."""
        dataset.ranks = options.get("num_shards", 1)
        ours = {"num_workers": 0, "grouped_shuffling": True}  # keeps an update's batches together
        return super().get_batch_iterator(dataset, **options | ours)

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
            return self.plain_step(sample, model, criterion, optimizer, update_num, ignore_grad)
        if self._step is None:
            dataset = self.dataset(self.cfg.train_subset)
            self._step = build_step(self.cfg, self._model, criterion, optimizer, dataset, self.flag)
        loss = self._step(sample["data"], sample["layout"], optimizer.loss_scale)
        if optimizer.scales_loss:
            metrics.log_scalar("loss_scale", optimizer.loss_scale, priority=700, round=4, weight=0)
        return loss, sample["labelled"], criterion.log(loss, sample)

    def plain_step(
        self, sample: dict[str, Any], model: Any, criterion: GraphCriterion, *rest: Any
    ) -> Outcome:
        """fairseq's own step, for its own optimisers."""
        return super().train_step(sample, model, criterion, *rest)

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

    @exit_on_input_error()
    def get_checkpoint_dict(self) -> dict[str, Any]:
        """fairseq asks for this just before it saves."""
        self._guard.begin(self._model)
        return {}

    @exit_on_input_error()
    def post_save(self, *_: Any) -> None:
        self._guard.commit()

    def state_dict(self) -> dict[str, Any]:
        return {
            DESCRIPTION_KEY: describe(self.network_config, self.targets),
            ORIGIN_KEY: self._origin,
            EARLY_STOPPING_KEY: dict(early_stopping()),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict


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
