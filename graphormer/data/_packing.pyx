# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Shortest paths and packing, without the GIL. ``batch.Batch`` describes the arrays made here."""

import numpy as np

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

cdef enum:
    _UNREACHABLE = -1
    _VIRTUAL = -2
    FAR = 0x3FFF  # longer than any path, and twice it still fits in an int16
    LANES = 8  # int16 values in a 128-bit vector

UNREACHABLE = _UNREACHABLE
VIRTUAL = _VIRTUAL


cdef struct Tables:
    # Square matrices over one graph's nodes. Rows are padded to whole vectors.
    Py_ssize_t nodes
    Py_ssize_t stride
    uint8_t* edge  # 1 + the kind of the edge from i to j, or 0
    int16_t* distance  # or FAR
    int16_t* successor  # the node after i on the way to j


cdef inline Py_ssize_t padded(Py_ssize_t nodes) noexcept nogil:
    return (nodes + LANES - 1) // LANES * LANES


cdef void add_edge(
    Tables* t, Py_ssize_t i, Py_ssize_t j, uint8_t kind, int16_t* in_degree, int16_t* out_degree
) noexcept nogil:
    """Record an edge. If it repeats an earlier one, its kind replaces that one's."""
    cdef Py_ssize_t at = i * t.stride + j
    if not t.edge[at]:
        out_degree[i] += 1
        in_degree[j] += 1
    t.edge[at] = kind + 1


cdef void join_neighbours(Tables* t) noexcept nogil:
    """Fill ``distance`` and ``successor`` with the paths of at most one edge."""
    cdef Py_ssize_t i, j, stride = t.stride
    for i in range(t.nodes):
        for j in range(stride):
            t.distance[i * stride + j] = 1 if t.edge[i * stride + j] else FAR
            t.successor[i * stride + j] = <int16_t>j
        t.distance[i * stride + i] = 0


cdef void floyd_warshall(Tables* t) noexcept nogil:
    """Extend ``distance`` and ``successor`` from neighbours to all pairs.

    With k ascending and only strict improvements taken, following successors gives the path that
    splits at the last k that shortened it. That rule settles ties between equally short paths.
    """
    cdef Py_ssize_t i, j, k, stride = t.stride
    cdef int16_t to_k, towards_k, through_k, known, next_node
    cdef int16_t* from_k
    cdef int16_t* from_i
    cdef int16_t* successor

    for k in range(t.nodes):
        from_k = t.distance + k * stride
        for i in range(t.nodes):
            from_i = t.distance + i * stride
            to_k = from_i[k]
            if to_k == FAR or i == k:
                continue
            successor = t.successor + i * stride
            towards_k = successor[k]
            for j in range(stride):  # free of branches, so that it is vectorised
                through_k, known, next_node = to_k + from_k[j], from_i[j], successor[j]
                successor[j] = towards_k if through_k < known else next_node
                from_i[j] = through_k if through_k < known else known


cdef void write_pairs(
    const Tables* t, Py_ssize_t hops, int16_t* distances, uint8_t* paths
) noexcept nogil:
    """Write the graph's (nodes + 1)² pairs, with the virtual node first. ``paths`` is zeroed."""
    cdef Py_ssize_t i, j, hop, nodes = t.nodes, stride = t.stride, tokens = nodes + 1
    cdef const uint8_t* edge
    cdef const int16_t* distance
    cdef const int16_t* successor
    cdef uint8_t* from_i

    for i in range(tokens):
        distances[i] = distances[i * tokens] = _VIRTUAL
    distances += tokens + 1  # past the virtual node's row and column
    paths += (tokens + 1) * hops
    for i in range(nodes):
        edge, from_i = t.edge + i * stride, paths + i * tokens * hops
        distance, successor = t.distance + i * stride, t.successor + i * stride
        for j in range(nodes):
            distances[i * tokens + j] = _UNREACHABLE if distance[j] == FAR else distance[j]
            from_i[j * hops] = edge[successor[j]]
        from_i[i * hops] = 0  # even if there is a loop

    # After its first edge, a path is its successor's. Where there is none, the successor is j,
    # whose path is empty. Walking each path instead would mispredict a branch for each pair.
    for hop in range(1, hops):
        for i in range(nodes):
            successor, from_i = t.successor + i * stride, paths + i * tokens * hops
            for j in range(nodes):
                from_i[j * hops + hop] = paths[(successor[j] * tokens + j) * hops + hop - 1]


cdef void write_steps(const Tables* t, Py_ssize_t hops, int32_t* steps) noexcept nogil:
    """For each hop of each pair's path, how far past that pair lies the pair that the hop joins."""
    cdef Py_ssize_t i, j, hop, at, to, tokens = t.nodes + 1
    for i in range(t.nodes):
        for j in range(t.nodes):
            at = i
            for hop in range(min(hops, t.distance[i * t.stride + j])):
                to = t.successor[at * t.stride + j]
                steps[((i + 1) * tokens + j + 1) * hops + hop] = (at - i) * tokens + to - j
                at = to


def pack(
    graphs, const int64_t[::1] rows, Py_ssize_t hops, bint shortest_paths, Py_ssize_t max_nodes
):
    """Pack ``rows`` of ``graphs`` in the order given. Each index is checked before it is used.

    A path's kinds of edge do not tell its edges' numbers, so for those ``steps`` is made as well.
    """
    cdef const int64_t[::1] node_offsets = graphs.node_offsets
    cdef const int64_t[::1] edge_offsets = graphs.edge_offsets
    cdef const uint8_t[:, ::1] node_features = graphs.node_features.view(np.uint8)
    cdef const uint16_t[:, ::1] edges = graphs.edges
    cdef const uint8_t[::1] edge_kinds = graphs.edge_kinds
    cdef bint directed = graphs.directed, has_steps = graphs.edge_numbers.shape[1]
    cdef Py_ssize_t kinds = min(len(graphs.kind_features), 255)
    cdef Py_ssize_t columns = node_features.shape[1], count = rows.shape[0]
    cdef Py_ssize_t stored = min(node_offsets.shape[0], edge_offsets.shape[0]) - 1
    cdef Py_ssize_t stored_edges = min(edges.shape[0], edge_kinds.shape[0])
    cdef Py_ssize_t g, row, nodes, e, i, j, first, largest = 0

    if hops < 1 or edges.shape[1] != 2 or max_nodes >= FAR:
        raise ValueError("needs at least one hop, edges with two ends, and a smaller max_nodes")

    cdef int64_t[::1] token_offsets = np.zeros(count + 1, np.int64)
    cdef int64_t[::1] pair_offsets = np.zeros(count + 1, np.int64)
    with nogil:
        for g in range(count):
            row = rows[g]
            if not 0 <= row < stored:
                raise IndexError(f"there is no graph {row}")
            if not (
                0 <= node_offsets[row] <= node_offsets[row + 1] <= node_features.shape[0]
                and 0 <= edge_offsets[row] <= edge_offsets[row + 1] <= stored_edges
            ):
                raise ValueError(f"graph {row} has offsets outside its arrays")
            nodes = node_offsets[row + 1] - node_offsets[row]
            if nodes > max_nodes:
                raise ValueError(f"graph {row} has {nodes} nodes; the limit is {max_nodes}")
            largest = max(largest, nodes)
            token_offsets[g + 1] = token_offsets[g] + nodes + 1
            pair_offsets[g + 1] = pair_offsets[g] + (nodes + 1) * (nodes + 1)

    cdef uint8_t[:, ::1] features = np.zeros((token_offsets[count], columns), np.uint8)
    cdef int16_t[::1] in_degrees = np.zeros(token_offsets[count], np.int16)
    cdef int16_t[::1] out_degrees = np.zeros(token_offsets[count], np.int16)
    cdef int16_t[::1] distances = np.empty(pair_offsets[count], np.int16)
    cdef uint8_t[:, ::1] paths = np.zeros((pair_offsets[count], hops), np.uint8)
    cdef int32_t[:, ::1] steps = np.zeros((pair_offsets[count], hops * has_steps), np.int32)

    cdef Py_ssize_t cells = max(1, largest * padded(largest))
    cdef uint8_t[::1] edge_table = np.empty(cells, np.uint8)
    cdef int16_t[:, ::1] path_tables = np.empty((2, cells), np.int16)
    cdef Tables t = Tables(0, 0, &edge_table[0], &path_tables[0, 0], &path_tables[1, 0])
    cdef int16_t* in_degree
    cdef int16_t* out_degree

    with nogil:
        for g in range(count):
            row, first = rows[g], token_offsets[g] + 1
            t.nodes = token_offsets[g + 1] - first
            t.stride = padded(t.nodes)
            if t.nodes and columns:
                memcpy(&features[first, 0], &node_features[node_offsets[row], 0], t.nodes * columns)

            memset(t.edge, 0, t.nodes * t.stride)
            in_degree, out_degree = &in_degrees[0] + first, &out_degrees[0] + first
            for e in range(edge_offsets[row], edge_offsets[row + 1]):
                i, j = edges[e, 0], edges[e, 1]
                if i >= t.nodes or j >= t.nodes or edge_kinds[e] >= kinds:
                    raise ValueError(f"graph {row} has an edge with an unknown node or kind")
                add_edge(&t, i, j, edge_kinds[e], in_degree, out_degree)
                if not directed:
                    add_edge(&t, j, i, edge_kinds[e], in_degree, out_degree)

            join_neighbours(&t)
            if shortest_paths:
                floyd_warshall(&t)
            write_pairs(&t, hops, &distances[pair_offsets[g]], &paths[pair_offsets[g], 0])
            if has_steps:
                write_steps(&t, hops, &steps[pair_offsets[g], 0])

    return {
        "token_offsets": token_offsets.base,
        "pair_offsets": pair_offsets.base,
        "node_features": features.base.view(graphs.node_features.dtype),
        "in_degrees": in_degrees.base,
        "out_degrees": out_degrees.base,
        "distances": distances.base,
        "paths": paths.base,
        "steps": steps.base,
    }
