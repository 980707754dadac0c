"""The ``graph_prediction_with_flag`` task."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from fairseq.tasks import FairseqTask, register_task
from torch import Tensor

from graphormer.criterions import GraphCriterion
from graphormer.data.bundle import unbundle
from graphormer.errors import exit_on_input_error
from graphormer.flags import option
from graphormer.step.adversarial import Flag

from .config import GraphPredictionConfig
from .graph_prediction import GraphPredictionTask, Outcome


@dataclass
class WithFlagConfig(GraphPredictionConfig):
    flag_m: int = option(3, "forward and backward passes for each batch")
    flag_step_size: float = option(1e-3, "how far each pass moves the perturbation")
    flag_mag: float = option(1e-3, "the largest norm of a node's perturbation; 0 for no limit")


@register_task("graph_prediction_with_flag", dataclass=WithFlagConfig)
class WithFlagTask(GraphPredictionTask):
    """Train against adversarial perturbations of the node embeddings. Validation has none."""

    flag: Flag

    @exit_on_input_error()
    def __init__(self, cfg: WithFlagConfig, from_checkpoint: bool = False) -> None:
        super().__init__(cfg, from_checkpoint)
        self.flag = Flag(cfg.flag_m, cfg.flag_step_size, cfg.flag_mag)

    def plain_step(
        self, sample: dict[str, Any], model: Any, criterion: GraphCriterion, *rest: Any
    ) -> Outcome:
        def share(perturbation: Tensor, model: Any, sample: dict[str, Any]) -> Outcome:
            loss, size, log = criterion(model, sample | {"perturbation": perturbation})
            return loss / self.flag.passes, size, log

        batch, _ = unbundle(sample["data"], sample["layout"])
        loss = sum(
            FairseqTask.train_step(self, sample, model, partial(share, delta), *rest)[0].detach()
            for delta in self.flag.perturbations(self._model, batch)
        )
        return loss, sample["labelled"], criterion.log(loss, sample)
