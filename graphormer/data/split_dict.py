"""PCQM4M's ``split_dict.pt``: a pickled dict of NumPy arrays.

NumPy's own classes are not safe to unpickle, because an array of objects can be made from any
bytes. So under their names stand classes that only keep what they are given.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from graphormer.data.splits import Splits
from graphormer.errors import InputError
from graphormer.torch_files import DAMAGE, load_data_only

_NAMES = (
    *("numpy.ndarray", "numpy.dtype"),
    *("numpy._core.multiarray._reconstruct", "numpy.core.multiarray._reconstruct"),
)


class _StandIn:
    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def read_split_dict(path: Path) -> Splits:
    try:
        with torch.serialization.safe_globals([(_StandIn, name) for name in _NAMES]):
            return {name: _rows(saved) for name, saved in load_data_only(path).items()}
    except DAMAGE:
        raise InputError(f"{path} is damaged, or holds more than arrays of row numbers") from None


def _rows(saved: Any) -> NDArray[np.int64]:
    if not isinstance(saved, _StandIn):  # a tensor or a list
        return np.asarray(saved, np.int64)
    *_, dtype, _, contents = saved.state
    known = {("<", "i8"): "<i8", ("<", "i4"): "<i4"}
    return np.frombuffer(contents, known[dtype.state[1], dtype.arguments[0]]).astype(np.int64)
