from numpy.typing import NDArray

def attention(
    qkv: NDArray,
    bias: NDArray,
    token_offsets: NDArray,
    pair_offsets: NDArray,
    seed: int,
    dropout: float,
    threads: int,
    log_sum: NDArray,
    out: NDArray = ...,
    grad_out: NDArray = ...,
    grad_qkv: NDArray = ...,
    grad_bias: NDArray = ...,
) -> None: ...
def fill_dropout_mask(mask: NDArray, seed: int, dropout: float) -> None: ...
def lookup(
    table: NDArray,
    items: NDArray,
    indices: NDArray,
    first_row: int,
    rows_per_term: int,
    backward: bool,
) -> None: ...
