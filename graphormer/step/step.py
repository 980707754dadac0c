"""The forward and backward passes of one batch, as fast as the device allows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from graphormer.data.batch import Batch
from graphormer.data.bundle import Layout, unbundle
from graphormer.errors import gist
from graphormer.nn.model import Network
from graphormer.ops.checks import PLEASE_REPORT
from graphormer.step.adversarial import Flag
from graphormer.step.flat import FlatParameters
from graphormer.step.recorder import CudaRecorder, Work

logger = logging.getLogger(__name__)

Loss = Callable[[Callable[[Batch], Tensor], Batch, Tensor], Tensor]  # of model, batch and labels
Bundle = tuple[Tensor, Layout]


class Step:
    """Adds the gradient of a batch's loss to ``flat.grads``, in fp32.

    The passes run on a replica of the model, whose weights are those of ``flat`` in ``dtype``.
    ``fuse`` and ``record`` make them faster. Each first compares its result with the plain one on
    trial batches, and if they differ it warns and changes nothing.
    """

    def __init__(
        self,
        model: Network,
        flat: FlatParameters,
        loss: Loss,
        dtype: torch.dtype,
        flag: Flag | None = None,
    ) -> None:
        self._flat, self._loss, self._flag = flat, loss, flag
        self._weights = flat.values.to(dtype)  # in fp32, the same tensor
        self._replicate = partial(flat.replica, model, self._weights)
        self._model, self._parameters = self._replicate()
        self._model.train()
        self._evaluator = self._replicate()[0].eval()
        self._loss_scale = flat.values.new_ones(())  # a tensor, so that recordings see it change
        self._recordings: dict[Layout, tuple[Tensor, Work]] = {}

    def __call__(self, data: Tensor, layout: Layout, loss_scale: float = 1.0) -> float:
        """The loss. Only its gradient is multiplied by ``loss_scale``."""
        self._loss_scale.fill_(loss_scale)
        if layout not in self._recordings:
            return self._run(data, layout).item()
        recorded_data, replay = self._recordings[layout]
        recorded_data.copy_(data)
        return replay().item()

    def evaluator(self) -> Network:
        """The model as it is now, in the step's type and in evaluation mode."""
        self._weights.copy_(self._flat.values)
        return self._evaluator

    def _run(self, data: Tensor, layout: Layout) -> Tensor:
        self._weights.copy_(self._flat.values)
        batch, labels = unbundle(data, layout)
        if self._flag is None:
            return self._learn(self._loss(self._model, batch, labels))
        losses = []
        for perturbation in self._flag.perturbations(self._model, batch):
            loss = self._loss(partial(self._model, perturbation=perturbation), batch, labels)
            losses.append(self._learn(loss / self._flag.passes, perturbation))
        return torch.stack(losses).sum()

    def _learn(self, loss: Tensor, *inputs: Tensor) -> Tensor:
        self._flat.grads.add_(_flat_gradient(loss * self._loss_scale, self._parameters, inputs))
        return loss.detach()

    def fuse(self, trial: Bundle) -> None:
        """Compile the layers."""
        from graphormer.step.fusion import fuse_layers  # imports the compiler, which is slow

        logger.info(
            "compiling the layers, which is slow the first time; --compile-layers off skips it"
        )
        fused, parameters = self._replicate()
        batch, _ = unbundle(*trial)

        # Not the loss: an absolute error's gradient flips when rounding changes the error's sign.
        def probe(model: Network, parameters: Sequence[Tensor]) -> Tensor:
            with self._trial():
                h = model.train().encoder(batch)
                return _flat_gradient((h * torch.randn_like(h)).sum() / len(h) ** 0.5, parameters)

        expected = probe(self._model, self._parameters)
        with _optional("not compiling the layers"):
            fuse_layers(fused)
            self._compare(probe(fused, parameters), expected, roundings=8)
            self._model, self._parameters = fused, parameters

    def record(self, trials: Sequence[Bundle]) -> None:
        """Record a CUDA graph for the layout of each trial batch."""
        recorder = CudaRecorder(self._weights.device)
        # Largest first, so that the others fit into the memory that it leaves.
        trials = sorted(trials, key=lambda trial: -len(trial[0]))
        works = [partial(self._run, *trial) for trial in trials]

        def gradient(work: Work) -> Tensor:
            with self._trial():
                work()
                return self._flat.grads.to("cpu", copy=True)

        with recorder.session(), _optional("not using CUDA graphs"):
            with self._trial():
                for work in works:
                    recorder.rehearse(work)
            expected = [gradient(work) for work in works]
            with self._trial(seed=1):  # another seed, so a recording that froze its masks differs
                replays = [recorder.record(work) for work in works]
            for replay, plain in zip(replays, expected, strict=True):
                self._compare(gradient(replay), plain, roundings=1)
            for (data, layout), replay in zip(trials, replays, strict=True):
                self._recordings[layout] = (data, replay)
            logger.info("recorded the step as %d CUDA graphs, and checked them", len(replays))

    @contextmanager
    def _trial(self, seed: int = 0) -> Iterator[None]:
        """Work in here draws the same numbers each time, and leaves no trace in the run."""
        device = self._weights.device
        self._loss_scale.fill_(2**-8)  # small enough that no sum overflows fp16
        buffers = {buffer: buffer.clone() for buffer in self._model.buffers()}
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(seed)
            try:
                yield
            finally:
                self._flat.grads.zero_()
                for buffer, before in buffers.items():
                    buffer.copy_(before)

    def _compare(self, found: Tensor, expected: Tensor, roundings: int) -> None:
        tolerance = max(roundings * torch.finfo(self._weights.dtype).eps, 4e-3)  # for TF32
        found, expected = found.float(), expected.float()
        if not (found - expected).norm() <= tolerance * expected.norm():
            raise RuntimeError(f"the gradients differ from the plain step's. {PLEASE_REPORT}")


def _flat_gradient(
    loss: Tensor, parameters: Sequence[Tensor], inputs: Sequence[Tensor] = ()
) -> Tensor:
    """One concatenation, where ``backward`` would launch an addition for each parameter.

    The gradient of each of ``inputs`` goes to its ``grad``.
    """
    grads = torch.autograd.grad(loss, [*inputs, *parameters], materialize_grads=True)
    for tensor, grad in zip(inputs, grads, strict=False):
        tensor.grad = grad
    return torch.cat([grad.flatten() for grad in grads[len(inputs) :]])


@contextmanager
def _optional(consequence: str) -> Iterator[None]:
    """Go on without a speed-up that fails, unless memory ran out, which would only happen again."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        logger.warning("%s: %s", consequence, gist(error))
