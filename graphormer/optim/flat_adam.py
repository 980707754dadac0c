"""AdamW over one flat buffer: each of the trainer's requests is a single call, or none."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, List, Optional  # noqa: UP035 (fairseq reads only typing's List)

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.distributed import utils as distributed
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.dynamic_loss_scaler import DynamicLossScaler
from omegaconf import II
from torch import Tensor, nn

from graphormer.errors import InputError, exit_on_input_error
from graphormer.flags import option
from graphormer.step.flat import FlatParameters

FLAT_ADAM = "flat_adam"
_SCALE_WINDOW = 2000  # updates without an overflow before the loss scale doubles
_SCALER_STATE = (
    "loss_scale",
    "_iter",
    "_last_overflow_iter",
    "_last_rescale_iter",
    "_overflows_since_rescale",
)


@dataclass
class FlatAdamConfig(FairseqDataclass):
    adam_betas: Any = option((0.9, 0.999), "decay rates of the moments")
    adam_eps: float = option(1e-8, "added to the denominator")
    weight_decay: float = option(0.0, "decoupled, as in AdamW")

    # Copies of fairseq's own options.
    lr: List[float] = II("optimization.lr")  # noqa: UP006
    ranks: int = II("distributed_training.distributed_world_size")
    fp16_init_scale: int = II("common.fp16_init_scale")
    fp16_scale_window: Optional[int] = II("common.fp16_scale_window")
    fp16_scale_tolerance: float = II("common.fp16_scale_tolerance")
    threshold_loss_scale: Optional[float] = II("common.threshold_loss_scale")
    min_loss_scale: float = II("common.min_loss_scale")


@register_optimizer(FLAT_ADAM, dataclass=FlatAdamConfig)
class FlatAdam(FairseqOptimizer):
    """The same updates as ``torch.optim.AdamW``.

    Averaging, unscaling and clipping only change a factor, which ``step`` applies once.
    """

    @exit_on_input_error()
    def __init__(self, cfg: FlatAdamConfig, params: Iterable[nn.Parameter]) -> None:
        super().__init__(cfg)
        self.flat = FlatParameters(params)
        self.flat.values.grad = self.flat.grads
        try:
            self._optimizer = torch.optim.AdamW(
                [self.flat.values], fused=True, **self.optimizer_config
            )
        except ValueError as error:
            raise InputError(str(error)) from None
        self.scales_loss = False  # set for fp16, whose small gradients would vanish
        self._scaler = DynamicLossScaler(
            init_scale=cfg.fp16_init_scale,
            scale_window=cfg.fp16_scale_window or _SCALE_WINDOW,
            tolerance=cfg.fp16_scale_tolerance,
            threshold=cfg.threshold_loss_scale,
            min_loss_scale=cfg.min_loss_scale,
        )
        self._ranks = cfg.ranks  # each look-up in cfg is slow
        self._factor = 1.0

    @property
    def optimizer_config(self) -> dict[str, Any]:
        return {
            "lr": self.cfg.lr[0],
            "betas": _two_numbers(str(self.cfg.adam_betas)),
            "eps": self.cfg.adam_eps,
            "weight_decay": self.cfg.weight_decay,
        }

    @property
    def loss_scale(self) -> float:
        """What the gradients in ``flat.grads`` have been multiplied by."""
        return self._scaler.loss_scale if self.scales_loss else 1.0

    def all_reduce_grads(self, module: nn.Module) -> None:
        """The trainer expects the mean over the ranks."""
        if self._ranks > 1:
            distributed.all_reduce(self.flat.grads, distributed.get_data_parallel_group())
            self._factor /= self._ranks

    def multiply_grads(self, c: float) -> None:
        self._factor *= float(c)

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Any = None) -> Tensor:
        """The norm is returned on the CPU, so that logging it never waits for the GPU again."""
        grads = self.flat.grads
        # On a CPU, dot and norm are a percent off for a large model; only sum adds pairwise.
        squares = grads.dot(grads) if grads.is_cuda else grads.square().sum()
        norm = squares.item() ** 0.5 * self._factor / self.loss_scale
        if self.scales_loss:
            self._scaler.check_overflow(norm)  # raises OverflowError, and fairseq skips the update
        if 0 < max_norm < norm:
            self._factor *= max_norm / norm
        return torch.tensor(norm)

    def step(self, closure: None = None, scale: float = 1.0, groups: None = None) -> None:
        self.flat.grads.mul_(self._factor / (self.loss_scale * scale))
        self._factor = 1.0
        self._optimizer.step()
        if self.scales_loss:
            self._scaler.update()

    def zero_grad(self) -> None:
        self.flat.grads.zero_()
        self._factor = 1.0

    def state_dict(self) -> dict[str, Any]:
        scaler = {name: getattr(self._scaler, name) for name in _SCALER_STATE}
        return {"adam": super().state_dict(), "loss_scaler": scaler}

    @exit_on_input_error()
    def load_state_dict(self, state_dict: dict[str, Any], optimizer_overrides: Any = None) -> None:
        super().load_state_dict(state_dict["adam"], optimizer_overrides)
        vars(self._scaler).update({name: state_dict["loss_scaler"][name] for name in _SCALER_STATE})
        # torch does not look, and its fused step would run past the end of a short moment.
        for name, saved in self._optimizer.state[self.flat.values].items():
            shape = () if name == "step" else self.flat.values.shape
            if not (isinstance(saved, Tensor) and saved.shape == shape and saved.is_contiguous()):
                raise InputError("the checkpoint's optimiser state does not fit its weights")


def _two_numbers(betas: str) -> tuple[float, float]:
    try:
        first, second = map(float, betas.strip("()[] ").split(","))
    except ValueError:
        raise InputError(
            f"--adam-betas takes two numbers, such as 0.9,0.999, not {betas}"
        ) from None
    return first, second
