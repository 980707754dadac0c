"""The ``graph_prediction`` task."""

from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq.criterions import CRITERION_REGISTRY
from fairseq.tasks import FairseqTask, register_task
from graphormer.criterions import GraphCriterion
from torch import Tensor

from graphormer.checkpoint import DESCRIPTION_KEY, describe, read_description
from graphormer.data.prepare import prepare
from graphormer.data.store import Store
from graphormer.errors import InputError, exit_on_input_error, listing
from graphormer.nn.config import GraphormerConfig, differences
from graphormer.nn.targets import Targets
from graphormer.ops.backend import set_backend

from .config import GraphPredictionConfig, source_of
from .dataset import GraphDataset
from .labels import check_labels, infer_targets, split_rows, warn_of_weak_labels
from .scoring import SplitScorer

Step = tuple[Tensor, int, dict[str, Any]]  # loss, sample size, logging output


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
        set_backend(str(cfg.attention_backend))

    @cached_property
    def store(self) -> Store:
        cache_dir = Path(self.cfg.cache_dir).expanduser() if self.cfg.cache_dir else None
        return prepare(source_of(self.cfg), cache_dir)

    @exit_on_input_error()
    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if not self.from_checkpoint:
            kind = _checked_criterion(self.cfg).target_kind
            self.targets = infer_targets(
                self.store, self.cfg.train_subset, kind, self.cfg.num_classes
            )
        model = super().build_model(cfg, from_checkpoint)
        self.network_config = model.config
        return model

    @exit_on_input_error()
    def load_dataset(self, split: str, combine: bool = False, **kwargs: Any) -> None:
        if not self.datasets:
            check_labels(self.store, self.targets)
        warn_of_weak_labels(self.store, split, self.targets)
        rows = split_rows(self.store, split)
        self.datasets[split] = GraphDataset(
            self.store, rows, self.network_config.multi_hop_max_dist
        )

    @exit_on_input_error()
    def get_batch_iterator(self, *args: Any, **kwargs: Any) -> Any:
        """Ignore ``--num-workers``. fairseq's prefetching thread packs without the GIL, in less
        time than it would take to receive the batch from another process."""
        return super().get_batch_iterator(*args, **kwargs | {"num_workers": 0})

    @exit_on_input_error()
    def train_step(self, *args: Any, **kwargs: Any) -> Step:
        return super().train_step(*args, **kwargs)

    @exit_on_input_error()
    def valid_step(self, sample: dict[str, Any], model: Any, criterion: GraphCriterion) -> Step:
        loss, sample_size, log = super().valid_step(sample, model, criterion)
        self._scorer.add(log.pop("outputs"), sample["labels"])
        return loss, sample_size, log

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        self._scorer.log(criterion.metrics, self.targets)

    def post_validate(self, *_: Any) -> None:
        self._scorer.forget()

    def state_dict(self) -> dict[str, Any]:
        return {DESCRIPTION_KEY: describe(self.network_config, self.targets)}

    @exit_on_input_error()
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.network_config, self.targets = read_description(state_dict)

    def get_checkpoint_dict(self) -> dict[str, Any]:
        """fairseq-train does not load a task's state when it resumes, but it hands this back."""
        return {type(self).__name__: self.state_dict()}

    @exit_on_input_error()
    def set_checkpoint_dict(self, state_dict: dict[str, Any]) -> None:
        """Refuse to resume a different run, whose checkpoints this one would overwrite."""
        config, targets = read_description(state_dict)
        found = differences(config, self.network_config)
        if targets != self.targets:
            found.append(f"it was trained on other labels, for {list(targets.names)}")
        if found:
            raise InputError(
                f"--save-dir holds the checkpoint of a different run:{listing(found)}\n"
                "Choose another --save-dir. To start from that one, use --pretrained-model-name"
            )


def _checked_criterion(cfg: GraphPredictionConfig) -> type[GraphCriterion]:
    """The run's criterion, if it can choose the best checkpoint in the way that was asked for."""
    ours = {name: c for name, c in CRITERION_REGISTRY.items() if issubclass(c, GraphCriterion)}
    if cfg.criterion not in ours:
        raise InputError(f"--criterion must be one of {', '.join(ours)}")
    criterion, metric = ours[cfg.criterion], cfg.best_checkpoint_metric
    if metric not in (logged := ["loss", *criterion.metrics]):
        raise InputError(
            f"with {cfg.criterion}, --best-checkpoint-metric must be one of {', '.join(logged)}"
        )
    maximise = metric != "loss" and criterion.maximise_metrics
    if maximise != cfg.maximize_best_checkpoint_metric:
        raise InputError(
            f"the best {metric} is the {'highest: add' if maximise else 'lowest: leave out'} "
            "--maximize-best-checkpoint-metric"
        )
    return criterion
