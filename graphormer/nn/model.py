"""The whole networks."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from graphormer.data.arrays import is_graph
from graphormer.data.batch import Batch, pack
from graphormer.data.graphs import Graphs
from graphormer.data.inputs import as_list, graphs_from
from graphormer.data.planning import Limits, plan_batches
from graphormer.errors import InputError
from graphormer.fingerprints.blend import NEEDS_MOLECULES, Blend
from graphormer.nn.config import BaselineConfig, GraphormerConfig, NetworkConfig
from graphormer.nn.embeddings import check_features
from graphormer.nn.encoder import Encoder
from graphormer.nn.encodings import EdgeEncoding
from graphormer.nn.heads import DescriptorInput, HiddenLayerHead, TargetScale
from graphormer.nn.message_passing import MessagePassingEncoder
from graphormer.targets import Targets

_INIT_STD = 0.02
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 2**12, 2**14


class Network(nn.Module):
    """Predicts a graph's properties from the encoder's state for its virtual node.

    The result is ``[G, tasks]``, in the user's units for regression and as logits for binary tasks,
    or ``[G, tasks, classes]`` logits for multiclass tasks. It is fp32 even if the weights are fp16.
    """

    def __init__(
        self, config: NetworkConfig, targets: Targets, encoder: nn.Module, head: nn.Module
    ) -> None:
        super().__init__()
        self.config, self.targets = config, targets
        self.encoder, self.head = encoder, head
        count, width = config.descriptors, config.encoder_embed_dim
        self.descriptors = DescriptorInput(count, width) if count else None
        self.scale = TargetScale(targets)
        self.blend: Blend | None = None

    @property
    def device(self) -> torch.device:
        return self.scale.mean.device

    def forward(self, batch: Batch, perturbation: Tensor | None = None) -> Tensor:
        """``perturbation`` is ``[T, width]``, and is added to the nodes' embeddings."""
        return self.read_out(self.encoder(batch, perturbation), batch)

    def summarise(self, h: Tensor, batch: Batch) -> Tensor:
        """``[G, width]``, from the tokens' last states: what the head reads."""
        h = h.index_select(0, batch.virtual_tokens)
        return h if self.descriptors is None else h + self.descriptors(batch.descriptors, h.dtype)

    def read_out(self, h: Tensor, batch: Batch) -> Tensor:
        """The outputs, from the tokens' last states."""
        outputs = self.scale(self.head(self.summarise(h, batch)))
        if self.targets.kind == "multiclass":
            return outputs.unflatten(1, (-1, self.targets.classes))
        return outputs

    def batch(self, smiles: Iterable[Any]) -> Batch:
        """SMILES, or graphs as arrays, in the form that this model takes, on its device."""
        graphs = self._read(as_list(smiles))
        return self._pack(graphs, np.arange(len(graphs)))

    def predict(self, smiles: Iterable[Any]) -> NDArray[np.float64]:
        """Values or probabilities, blended with the fingerprint forest's if there is one."""
        inputs = as_list(smiles)
        if self.blend and any(map(is_graph, inputs)):
            raise InputError(NEEDS_MOLECULES)
        graphs = self._read(inputs)
        predictions = self.predict_rows(graphs, np.arange(len(graphs)))
        if self.blend is None:
            return predictions
        from graphormer.fingerprints.bits import fingerprints  # imports RDKit

        bits = fingerprints(inputs, canonical=self.config.canonical)
        return self.blend.mix(predictions, self.blend.partner.predict(bits, graphs.descriptors))

    def predict_rows(self, graphs: Graphs, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """The network's own values or probabilities, for any number of graphs."""
        return self.as_predictions(self._in_batches(self, graphs, rows))

    def as_predictions(self, outputs: Tensor) -> NDArray[np.float64]:
        """Logits become probabilities."""
        outputs = outputs.cpu().double()
        if self.targets.kind == "regression":
            return outputs.numpy()
        return (outputs.sigmoid() if self.targets.kind == "binary" else outputs.softmax(-1)).numpy()

    def embed(self, graphs: Graphs) -> NDArray[np.float32]:
        """``[G, width]``: what the head reads."""

        def last_states(batch: Batch) -> Tensor:
            return self.summarise(self.encoder(batch), batch)

        return self._in_batches(last_states, graphs, np.arange(len(graphs))).float().cpu().numpy()

    def checked(self, graphs: Graphs) -> Graphs:
        """The graphs, if the embeddings have a place for their features."""
        if not len(graphs.edges):  # so nothing tells what an edge's features would be
            graphs = replace(graphs, edge_numbers=np.empty((0, self.config.edge_numbers), "f4"))
        check_features(self.config, graphs)
        return graphs

    @torch.no_grad()
    def _in_batches(
        self, work: Callable[[Batch], Tensor], graphs: Graphs, rows: NDArray[np.int64]
    ) -> Tensor:
        limit = _GPU_BATCH_TOKENS if self.device.type == "cuda" else _CPU_BATCH_TOKENS
        runs = plan_batches(graphs.node_counts(rows) + 1, Limits(tokens=limit)) or [slice(0)]
        was_training = self.training
        try:
            self.eval()
            return torch.cat([work(self._pack(graphs, rows[run])) for run in runs])
        finally:
            self.train(was_training)

    def _read(self, inputs: list[Any]) -> Graphs:
        return self.checked(graphs_from(inputs, **self.config.reading))

    def _pack(self, graphs: Graphs, rows: NDArray[np.int64]) -> Batch:
        return pack(graphs, rows, self.config.needs).to(self.device)


class Graphormer(Network):
    config: GraphormerConfig
    encoder: Encoder

    def __init__(self, config: GraphormerConfig, targets: Targets) -> None:
        encoder, width = Encoder(config), config.encoder_embed_dim
        if config.style == "paper":
            head: nn.Module = nn.Linear(width, targets.outputs)
        else:
            head = HiddenLayerHead(width, targets.outputs, config.activation_fn)
        super().__init__(config, targets, encoder, head)
        encoder.apply(self._initialise)
        head.apply(self._initialise)

    def _initialise(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            depth = self.config.encoder_layers if self.config.style == "paper" else 1
            nn.init.normal_(module.weight, std=_INIT_STD / math.sqrt(depth))
            if module.bias is not None:
                nn.init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=_INIT_STD)
        elif isinstance(module, EdgeEncoding):
            nn.init.normal_(module.w, std=_INIT_STD)


class Baseline(Network):
    """GCN or GIN with a virtual node, and a linear head on the mean of the nodes."""

    def __init__(self, config: BaselineConfig, targets: Targets) -> None:
        encoder, width = MessagePassingEncoder(config), config.encoder_embed_dim
        super().__init__(config, targets, encoder, nn.Linear(width, targets.outputs))
        for module in encoder.modules():
            if isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=math.sqrt(2 / width))
        nn.init.zeros_(encoder.node_input.virtual_node.weight)
