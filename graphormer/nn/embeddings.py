"""From the features of nodes and edges to vectors.

Which table row holds which category is decided here and nowhere else. The rows are those of
Microsoft's release, so that its weights mean the same here; the first few are never read.
"""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from graphormer.data.batch import Batch
from graphormer.data.graphs import CUSTOM, Graphs
from graphormer.errors import InputError
from graphormer.nn.config import NetworkConfig, inputs_of
from graphormer.ops.lookup import lookup

_ROWS_PER_COLUMN = 512
_FIRST_ATOM_ROW = 2
_FIRST_EDGE_ROW = 3
_ELEMENTS = 119  # the categories of a molecule's first column

MASK = 255  # in every column of an atom that is masked; no molecule has this category


class NodeEmbedding(nn.Embedding):
    """``Σ_c atom[c, x_ic]``, plus a linear map of the features that are numbers."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config.atom_rows, config.encoder_embed_dim)
        self.numbers = _linear_map(config.node_numbers, config.encoder_embed_dim)

    def of_tokens(self, batch: Batch) -> Tensor:
        """``[T, width]``"""
        h = lookup(self.weight, batch.node_features, _FIRST_ATOM_ROW, _ROWS_PER_COLUMN)
        return h if self.numbers is None else h + self.numbers(batch.node_numbers.to(h.dtype))

    def of_elements(self) -> Tensor:
        """``[elements, width]``"""
        return self.weight[_FIRST_ATOM_ROW:][:_ELEMENTS]


class EdgeEmbedding(nn.Embedding):
    """The mean of an edge's column embeddings, plus a linear map of its numbers."""

    def __init__(self, config: NetworkConfig, size: int) -> None:
        super().__init__(config.edge_rows, size)
        self.numbers = _linear_map(config.edge_numbers, size)

    def of_kinds(self, batch: Batch) -> Tensor:
        """``[1 + K, size]``, without the numbers. The first row is zero, for "no edge"."""
        kinds = batch.kind_features
        total = lookup(self.weight, kinds, _FIRST_EDGE_ROW, _ROWS_PER_COLUMN)
        return F.pad(total / kinds.shape[1], (0, 0, 1, 0))

    def of_edges(self, batch: Batch) -> Tensor:
        """``[E, size]``"""
        e = lookup(self.of_kinds(batch), batch.edge_kinds[:, None])
        return e if self.numbers is None else e + self.numbers(batch.edge_numbers.to(e.dtype))


def _linear_map(numbers: int, size: int) -> nn.Linear | None:
    return nn.Linear(numbers, size, bias=False) if numbers else None


def check_features(config: NetworkConfig, graphs: Graphs) -> None:
    """Refuse graphs whose features the embeddings have no place for."""
    if config.featurisation == CUSTOM != graphs.featurisation:
        raise InputError(
            "this model was trained on graphs with features of their own, which cannot be made "
            "from a SMILES. Give it graphs with those features"
        )
    found = inputs_of(graphs)
    if config.descriptors not in (0, found["descriptors"]):
        raise InputError("this model reads RDKit's descriptors, so it needs molecules, not graphs")
    for owner in ("node", "edge") if len(graphs.edges) else ("node",):
        columns, numbers = found[f"{owner}_columns"], found[f"{owner}_numbers"]
        expected = vars(config)[f"{owner}_columns"] or columns, vars(config)[f"{owner}_numbers"]
        if (columns, numbers) != expected:
            raise InputError(
                f"the model takes {_describe(*expected)} for each {owner}, "
                f"but these graphs have {_describe(columns, numbers)}"
            )
    _check_table(graphs.node_features, "node", _FIRST_ATOM_ROW, config.atom_rows, "--num-atoms")
    _check_table(graphs.kind_features, "edge", _FIRST_EDGE_ROW, config.edge_rows, "--num-edges")


def check_can_mask(config: NetworkConfig) -> None:
    masked = np.full((1, config.node_columns), MASK)
    _check_table(masked, "node", _FIRST_ATOM_ROW, config.atom_rows, "--num-atoms")


def _describe(columns: int, numbers: int) -> str:
    if numbers:
        return f"{numbers} float features"
    return "one integer feature, or none" if columns == 1 else f"{columns} integer features"


def _check_table(features: NDArray, owner: str, first_row: int, rows: int, size_flag: str) -> None:
    # From the last column, which decides how large the table must be.
    for column, largest in reversed([*enumerate(features.max(0, initial=0).tolist())]):
        fault = f"{owner} feature column {column} (counting from 0) has the category {largest}"
        if largest >= _ROWS_PER_COLUMN and column < features.shape[1] - 1:
            raise InputError(
                f"{fault}, but only the last column can go past {_ROWS_PER_COLUMN - 1}"
            )
        if (row := first_row + column * _ROWS_PER_COLUMN + largest) >= rows:
            raise InputError(
                f"{fault}, which is past the model's table. "
                f"A model that reads it needs {size_flag} {row} or more"
            )
