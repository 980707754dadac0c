import numpy as np
from numpy.typing import NDArray

from graphormer.data.graphs import Graphs

UNREACHABLE: int
VIRTUAL: int

def pack(
    graphs: Graphs, rows: NDArray[np.int64], hops: int, shortest_paths: bool, max_nodes: int
) -> dict[str, NDArray]: ...
