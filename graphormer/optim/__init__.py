"""fairseq optimisers. Importing this registers them."""

from graphormer.optim.flat_adam import FLAT_ADAM, FlatAdam

__all__ = ["FLAT_ADAM", "FlatAdam"]
