# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: cdivision=True
"""Random walks, rings and resistances, without the GIL. ``batch.Batch`` describes the arrays.

A graph is read from its packed distances: a 1 is an edge. Nodes keep their numbers as tokens, so
number 0 is the virtual node, which has no edges.
"""

import numpy as np

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memset

cdef enum:
    _LARGEST_RING = 31  # a larger one counts as this

LARGEST_RING = _LARGEST_RING


cdef class Graph:
    """Each of a batch's graphs in turn, as lists of neighbours."""

    cdef const int16_t[::1] distances
    cdef const int64_t[::1] token_offsets
    cdef Py_ssize_t count, largest
    cdef Py_ssize_t tokens, first_token, first_pair
    cdef int32_t[::1] starts  # of each node's neighbours
    cdef int16_t[::1] neighbours

    def __init__(self, const int16_t[::1] distances, const int64_t[::1] token_offsets):
        sizes = np.diff(token_offsets)
        self.distances, self.token_offsets = distances, token_offsets
        self.count, self.largest = len(sizes), sizes.max(initial=1)
        fits = token_offsets[0] == 0 and sizes.min(initial=1) > 0 and self.largest < 2**15
        if not (fits and sizes @ sizes == len(distances)):
            raise ValueError("the offsets do not match the distances")
        self.starts = np.empty(self.largest + 1, np.int32)
        self.neighbours = np.empty(self.largest**2, np.int16)

    cdef void advance(self, Py_ssize_t g, bint both_ways) noexcept nogil:
        self.first_pair += self.tokens * self.tokens
        self.first_token = self.token_offsets[g]
        self.tokens = self.token_offsets[g + 1] - self.first_token
        cdef const int16_t* distance = &self.distances[self.first_pair]
        cdef Py_ssize_t i, j, n = self.tokens, listed = 0
        for i in range(n):
            self.starts[i] = listed
            for j in range(n):
                if distance[i * n + j] == 1 or (both_ways and distance[j * n + i] == 1):
                    self.neighbours[listed] = j
                    listed += 1
        self.starts[n] = listed


cdef void take_step(Graph graph, const float* before, float* after) noexcept nogil:
    """``after = D⁻¹A · before``. A walk ends at a node that has no way out."""
    cdef Py_ssize_t i, j, e, n = graph.tokens
    cdef const float* onward
    cdef float share
    memset(after, 0, n * n * sizeof(float))
    for i in range(n):
        for e in range(graph.starts[i], graph.starts[i + 1]):
            share = 1.0 / (graph.starts[i + 1] - graph.starts[i])
            onward = before + graph.neighbours[e] * n
            for j in range(n):
                after[i * n + j] += share * onward[j]


def walks(distances, token_offsets, Py_ssize_t node_steps, Py_ssize_t pair_steps):
    """The probabilities of being back at each node, and of going from each node to each other."""
    cdef Graph graph = Graph(distances, token_offsets)
    cdef float[:, ::1] returns = np.zeros((token_offsets[graph.count], node_steps), np.float32)
    cdef float[:, ::1] reaches = np.zeros((len(distances), pair_steps), np.float32)
    cdef float[:, ::1] powers = np.empty((2, graph.largest**2), np.float32)
    cdef Py_ssize_t g, i, step, n, steps = max(node_steps, pair_steps)
    cdef float* power
    with nogil:
        for g in range(graph.count if steps else 0):
            graph.advance(g, False)
            n = graph.tokens
            memset(&powers[0, 0], 0, n * n * sizeof(float))
            for i in range(n):
                powers[0, i * n + i] = 1
            for step in range(steps):
                power = &powers[1 - step % 2, 0]
                take_step(graph, &powers[step % 2, 0], power)
                for i in range(n if step < node_steps else 0):
                    returns[graph.first_token + i, step] = power[i * n + i]
                for i in range(n * n if step < pair_steps else 0):
                    reaches[graph.first_pair + i, step] = power[i]
    return returns.base, reaches.base


cdef void search_around(
    Graph graph, Py_ssize_t u, Py_ssize_t v, int16_t* depth, int16_t* queue
) noexcept nogil:
    """Distances from ``u`` without its edge to ``v``, until ``v`` has one. The rest are -1."""
    cdef Py_ssize_t e, node, other, done = 0, found = 1
    memset(depth, -1, graph.tokens * sizeof(int16_t))
    depth[u], queue[0] = 0, u
    while done < found and depth[v] < 0:
        node = queue[done]
        done += 1
        for e in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[e]
            if depth[other] < 0 and (node != u or other != v):
                depth[other], queue[found] = depth[node] + 1, other
                found += 1


cdef Py_ssize_t trace_back(
    Graph graph, Py_ssize_t end, const int16_t* depth, int16_t* listed, int16_t* seen
) noexcept nogil:
    """List the nodes of all the search's shortest paths to ``end``. ``seen`` is and stays zero."""
    cdef Py_ssize_t e, node, other, done = 0, found = 1
    listed[0] = end
    while done < found:
        node = listed[done]
        done += 1
        for e in range(graph.starts[node], graph.starts[node + 1] if depth[node] else 0):
            other = graph.neighbours[e]
            if depth[other] == depth[node] - 1 and not seen[other]:
                seen[other], listed[found] = True, other
                found += 1
    for e in range(found):
        seen[listed[e]] = False
    return found


cdef inline void keep_smaller(uint8_t* kept, uint8_t size) noexcept nogil:
    if not 0 < kept[0] <= size:
        kept[0] = size


def rings(distances, token_offsets):
    """The sizes of each node's smallest and largest ring, and of each pair's smallest.

    A ring is any shortest cycle through some edge. Unlike a smallest set of smallest rings, these
    do not depend on the order of the nodes. Edges lose their direction.
    """
    cdef Graph graph = Graph(distances, token_offsets)
    cdef uint8_t[:, ::1] of_nodes = np.zeros((token_offsets[graph.count], 2), np.uint8)
    cdef uint8_t[:, ::1] of_pairs = np.zeros((len(distances), 1), np.uint8)
    cdef int16_t[:, ::1] room = np.zeros((4, graph.largest), np.int16)
    cdef int16_t* depth = &room[0, 0]
    cdef int16_t* members = &room[1, 0]
    cdef int16_t* earlier = &room[2, 0]
    cdef int16_t* seen = &room[3, 0]
    cdef Py_ssize_t g, n, u, e, v, member, i, other, j
    cdef uint8_t size
    cdef uint8_t* node
    with nogil:
        for g in range(graph.count):
            graph.advance(g, True)
            n = graph.tokens
            for u in range(n):
                for e in range(graph.starts[u], graph.starts[u + 1]):
                    v = graph.neighbours[e]
                    if v <= u:
                        continue
                    search_around(graph, u, v, depth, members)
                    if depth[v] < 0:
                        continue
                    size = min(depth[v] + 1, <int>_LARGEST_RING)
                    for member in range(trace_back(graph, v, depth, members, seen)):
                        i = members[member]
                        node = &of_nodes[graph.first_token + i, 0]
                        keep_smaller(node, size)
                        node[1] = max(node[1], size)
                        for other in range(trace_back(graph, i, depth, earlier, seen)):
                            j = earlier[other]
                            keep_smaller(&of_pairs[graph.first_pair + i * n + j, 0], size)
                            keep_smaller(&of_pairs[graph.first_pair + j * n + i, 0], size)
    return of_nodes.base, of_pairs.base


cdef void invert(double* matrix, Py_ssize_t n) noexcept nogil:
    """Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting."""
    cdef Py_ssize_t i, j, k
    cdef double factor
    for k in range(n):
        factor, matrix[k * n + k] = 1 / matrix[k * n + k], 1
        for j in range(n):
            matrix[k * n + j] *= factor
        for i in range(n):
            if i != k:
                factor, matrix[i * n + k] = matrix[i * n + k], 0
                for j in range(n):
                    matrix[i * n + j] -= factor * matrix[k * n + j]


def closeness(distances, token_offsets):
    """``1 / (1 + R)`` for each pair's resistance ``R``, with each edge one ohm in both directions.

    Each node leaks a little to earth. That makes the Laplacian invertible, and ``R`` huge between
    nodes that no path joins.
    """
    cdef Graph graph = Graph(distances, token_offsets)
    cdef float[:, ::1] found = np.zeros((len(distances), 1), np.float32)
    cdef double[::1] room = np.empty(graph.largest**2)
    cdef double* matrix = &room[0]
    cdef double resistance, leak = 1e-9
    cdef Py_ssize_t g, n, i, j, e
    with nogil:
        for g in range(graph.count):
            graph.advance(g, True)
            n = graph.tokens
            memset(matrix, 0, n * n * sizeof(double))
            for i in range(n):
                matrix[i * n + i] = leak + (graph.starts[i + 1] - graph.starts[i])
                for e in range(graph.starts[i], graph.starts[i + 1]):
                    matrix[i * n + graph.neighbours[e]] = -1
            invert(matrix, n)
            for i in range(1, n):
                for j in range(1, n):
                    resistance = matrix[i * n + i] + matrix[j * n + j] - 2 * matrix[i * n + j]
                    found[graph.first_pair + i * n + j, 0] = 1 / (1 + resistance)
    return found.base
