"""One or more trained networks, with all that turns their outputs into predictions."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from graphormer.data.arrays import graphs_from_arrays, is_graph
from graphormer.data.inputs import as_list
from graphormer.errors import InputError
from graphormer.fingerprints.blend import NEEDS_MOLECULES, Blend
from graphormer.nn.model import Network
from graphormer.parallel import chunks_of, map_in_parallel
from graphormer.prediction.chunk import Chunk, read_chunk
from graphormer.prediction.interval import Interval
from graphormer.targets import Targets


class Prediction(NamedTuple):
    """Each is ``[molecules, targets]``, or ``[molecules, targets, classes]`` for multiclass."""

    value: NDArray[np.float64]  # in the user's units, or a probability
    spread: NDArray[np.float64] | None = None  # the standard deviation over an ensemble's networks
    lower: NDArray[np.float64] | None = None  # the ends of a regression ensemble's 90% interval
    upper: NDArray[np.float64] | None = None

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        fields: list[Any] = [*zip(*parts, strict=True)]
        return cls._make(None if field[0] is None else np.concatenate(field) for field in fields)


@dataclass(frozen=True, repr=False)
class Predictor:
    """Molecules are SMILES or RDKit's own. One that cannot be used gets NaN, and a warning."""

    networks: tuple[Network, ...]  # of one shape, and with the same targets
    blend: Blend | None = None
    interval: Interval | None = None

    def __repr__(self) -> str:
        return f"<Predictor of {', '.join(self.targets.names)} ({self.targets.kind})>"

    @property
    def targets(self) -> Targets:
        return self.networks[0].targets

    def to(self, device: torch.device | str) -> Self:
        for network in self.networks:
            network.to(device)
        return self

    def predict(self, molecules: Iterable[Any]) -> NDArray[np.float64]:
        """``[molecules, targets]`` values or probabilities, with an axis more for multiclass."""
        return Prediction.joined(self._each_chunk(self.predict_chunk, molecules)).value

    def predict_with_uncertainty(self, molecules: Iterable[Any]) -> Prediction:
        """The predictions, and for an ensemble their spread and interval."""
        return Prediction.joined(self._each_chunk(self.predict_chunk, molecules))

    def embed(self, molecules: Iterable[Any]) -> NDArray[np.float32]:
        """``[molecules, networks · width]``: what each network's head reads."""
        return np.concatenate(self._each_chunk(self.embed_chunk, molecules))

    def read(self, chunks: Iterable[Sequence[Any]]) -> Iterator[Chunk]:
        """Featurise on all cores, only a little ahead of the caller."""
        reading = self.networks[0].config.reading
        work = partial(read_chunk, **reading, with_fingerprints=bool(self.blend))
        return map_in_parallel(work, chunks)

    def predict_chunk(self, chunk: Chunk) -> Prediction:
        each = [
            network.predict_rows(network.checked(chunk.graphs), np.arange(len(chunk.graphs)))
            for network in self.networks
        ]
        value = np.mean(each, 0)
        if self.blend:
            if chunk.fingerprints is None:
                raise InputError(NEEDS_MOLECULES)
            partner = self.blend.partner.predict(chunk.fingerprints, chunk.graphs.descriptors)
            value = self.blend.mix(value, partner)
        found = [value]
        if len(each) > 1:
            found.append(spread := np.std(each, 0, ddof=1))
            if self.interval:
                half_width = self.interval.half_widths(spread)
                found += [value - half_width, value + half_width]
        return Prediction(*map(chunk.spread_out, found))

    def embed_chunk(self, chunk: Chunk) -> NDArray[np.float32]:
        each = [network.embed(network.checked(chunk.graphs)) for network in self.networks]
        return chunk.spread_out(np.hstack(each))

    def _each_chunk(self, work: Callable[[Chunk], Any], molecules: Iterable[Any]) -> list[Any]:
        inputs = as_list(molecules)
        if inputs and is_graph(inputs[0]):
            return [work(Chunk(graphs_from_arrays(inputs), {}))]
        results, rejected, done = [], [], 0
        for chunk in self.read(chunks_of(inputs) if inputs else [[]]):
            rejected += [f"index {done + at}: {why}" for at, why in chunk.rejected.items()]
            done += len(chunk.graphs) + len(chunk.rejected)
            results.append(work(chunk))
        if rejected:
            count = f"{len(rejected):,} of {done:,} molecules cannot be used, and get NaN"
            warnings.warn(f"{count}. {'; '.join(rejected[:3])}", stacklevel=3)
        return results
