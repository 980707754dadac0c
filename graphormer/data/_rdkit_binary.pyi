import numpy as np
from numpy.typing import NDArray

def read(binary: bytes) -> tuple[NDArray[np.int16], NDArray[np.int16]] | None: ...
