"""Some molecules, made ready for a model. This runs in worker processes, so it imports no torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphormer.data.graphs import Graphs


class Chunk(NamedTuple):
    graphs: Graphs  # of the molecules that were not rejected
    rejected: dict[int, str]  # a molecule's place in the chunk, and why
    fingerprints: NDArray[np.bool_] | None = None  # one for each graph, if the model needs them

    def spread_out(self, values: NDArray) -> NDArray:
        """From a row for each graph to a row for each molecule, with NaN for a rejected one."""
        count = len(self.graphs) + len(self.rejected)
        found = np.full((count, *values.shape[1:]), np.nan, values.dtype)
        found[np.delete(np.arange(count), [*self.rejected])] = values
        return found


def read_chunk(molecules: Sequence[Any], *, with_fingerprints: bool, **reading: Any) -> Chunk:
    from graphormer.data.molecules import featurise  # imports RDKit
    from graphormer.fingerprints.bits import fingerprints_on_one_core

    graphs, rejected, _ = featurise(molecules, **reading)
    if not with_fingerprints:
        return Chunk(graphs, rejected)
    usable = [molecule for at, molecule in enumerate(molecules) if at not in rejected]
    return Chunk(graphs, rejected, fingerprints_on_one_core(usable, canonical=reading["canonical"]))
