# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# distutils: language = c++
"""The CPU's kernels, without the GIL. ``cpu_path`` checks shapes and offsets before it calls."""

from libc.stdint cimport int16_t, int64_t, uint32_t


cdef extern from "cpu/attention.h" namespace "graphormer::cpu" nogil:
    cdef cppclass Dropout:
        Dropout()
        Dropout(uint32_t seed, double rate)
        void fill(float* mask, int64_t count)

    cdef cppclass Attention:
        int64_t graphs, heads, head_size
        const int64_t* token_offsets
        const int64_t* pair_offsets
        const float* qkv
        const float* bias
        const float* grad_out
        float* out
        float* log_sum
        float* grad_qkv
        float* grad_bias
        Dropout dropout

    void attend(const Attention& p, bint backward, int threads) except +


def attention(
    const float[:, :, :, ::1] qkv,
    const float[:, ::1] bias,
    const int64_t[::1] token_offsets,
    const int64_t[::1] pair_offsets,
    uint32_t seed,
    double dropout,
    int threads,
    float[:, ::1] log_sum,
    float[:, :, ::1] out=None,
    const float[:, :, ::1] grad_out=None,
    float[:, :, :, ::1] grad_qkv=None,
    float[:, ::1] grad_bias=None,
):
    """The forward pass if ``out`` is given, and else the backward pass."""
    cdef Attention p
    cdef bint backward = out is None
    p.graphs, p.heads, p.head_size = len(token_offsets) - 1, qkv.shape[2], qkv.shape[3]
    p.token_offsets, p.pair_offsets = &token_offsets[0], &pair_offsets[0]
    p.qkv, p.bias, p.log_sum = &qkv[0, 0, 0, 0], &bias[0, 0], &log_sum[0, 0]
    p.dropout = Dropout(seed, dropout)
    if backward:
        p.grad_out, p.grad_bias = &grad_out[0, 0, 0], &grad_bias[0, 0]
        p.grad_qkv = &grad_qkv[0, 0, 0, 0]
    else:
        p.out = &out[0, 0, 0]
    with nogil:
        attend(p, backward, threads)


def fill_dropout_mask(float[::1] mask, uint32_t seed, double dropout):
    with nogil:
        Dropout(seed, dropout).fill(&mask[0], mask.shape[0])


def lookup(
    float[:, ::1] table,
    float[:, ::1] items,
    const int16_t[:, ::1] indices,
    Py_ssize_t first_row,
    Py_ssize_t rows_per_term,
    bint backward,
):
    """Add to each item the rows of the table that it names or, going backward, the reverse."""
    cdef Py_ssize_t item, term, row, column, columns = table.shape[1]
    cdef float* total
    cdef const float* addend
    if items.shape[0] != indices.shape[0] or items.shape[1] != columns:
        raise ValueError("the items do not match the indices and the table")
    with nogil:
        for item in range(indices.shape[0]):
            for term in range(indices.shape[1]):
                row = first_row + term * rows_per_term + indices[item, term]
                if not 0 <= row < table.shape[0]:
                    raise IndexError(f"row {row} is outside a table of {table.shape[0]}")
                total = &table[row, 0] if backward else &items[item, 0]
                addend = &items[item, 0] if backward else &table[row, 0]
                for column in range(columns):
                    total[column] += addend[column]
