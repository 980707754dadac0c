"""Graphormer on padded batches, one equation at a time, sharing no code with the package.

It takes a state dict and ogb's graph dicts, and is written to be read, not to be fast.
"""

import math
from itertools import pairwise, product

import torch


def shortest_paths(n, edges):
    """For each connected pair, its path: split at the last k that shortened it."""
    distance = {(i, j): 0 if i == j else math.inf for i, j in product(range(n), repeat=2)}
    distance |= {(i, j): 1 for i, j in edges if i != j}
    split = {}
    for k, i, j in product(range(n), repeat=3):
        if distance[i, k] + distance[k, j] < distance[i, j]:
            distance[i, j], split[i, j] = distance[i, k] + distance[k, j], k

    def path(i, j):
        if (i, j) not in split:
            return [i] if i == j else [i, j]
        return path(i, split[i, j]) + path(split[i, j], j)[1:]

    return {pair: path(*pair) for pair, length in distance.items() if length < math.inf}


def embed(w, name, features, first_row, reduce):
    """Categories from their table, or floats through their linear map."""
    table = w[f"{name}.weight"]
    if features.dtype.kind == "f":
        return table[first_row] + w[f"{name}.numbers.weight"] @ torch.tensor(features).double()
    return reduce(
        torch.stack([table[v + 512 * c + first_row] for c, v in enumerate(features.tolist())]), 0
    )


def edge_embeddings(w, name, graph):
    edges = zip(graph["edge_index"].T.tolist(), graph["edge_feat"], strict=True)
    return {tuple(edge): embed(w, name, features, 3, torch.mean) for edge, features in edges}


def node_input(w, config, graph):
    edges = {tuple(edge) for edge in graph["edge_index"].T.tolist()}
    rows = [w["node_input.virtual_node.weight"][0]]
    for i, features in enumerate(graph["node_feat"]):
        h = embed(w, "node_input.atom", features, 2, torch.sum)
        if config.centrality_encoding == "on":
            h = h + w["node_input.centrality.z_in.weight"][sum(b == i for _, b in edges) + 1]
            h = h + w["node_input.centrality.z_out.weight"][sum(a == i for a, _ in edges) + 1]
        if config.edge_encoding == "nodes":
            e = edge_embeddings(w, "node_input.edges.edge", graph)
            h = h + sum(edge.count(i) * e[edge] / 2 for edge in edges)
        rows.append(h)
    return torch.stack(rows)


def attention_bias(w, config, graph):
    n = len(graph["node_feat"])
    paths = shortest_paths(n, graph["edge_index"].T.tolist())
    if config.spatial_encoding == "adjacency":
        paths = {pair: path for pair, path in paths.items() if len(path) <= 2}
    if config.edge_encoding in ("on", "bonds"):
        e = edge_embeddings(w, "edge_encoding.edge", graph)

    def spatial(i, j):
        if config.spatial_encoding == "off":
            return torch.zeros(config.encoder_attention_heads)
        if i < 0 or j < 0:
            return w["spatial_encoding.virtual_node.weight"][0]
        distance = len(paths[i, j]) - 1 if (i, j) in paths else 510
        masked = distance >= config.spatial_pos_max
        return w["spatial_encoding.b.weight"][distance + 1] - (math.inf if masked else 0)

    def edge_term(i, j):
        if config.edge_encoding == "bonds":
            return e.get((i, j), 0)
        edges = list(pairwise(paths.get((i, j), [])))[: config.multi_hop_max_dist]
        if config.edge_encoding != "on" or not edges:
            return 0
        return sum(e[edge] @ w["edge_encoding.w"][hop] for hop, edge in enumerate(edges)) / len(
            edges
        )

    pairs = product(range(-1, n), repeat=2)
    return torch.stack([spatial(i, j) + edge_term(i, j) for i, j in pairs]).view(n + 1, n + 1, -1)


def gelu(x):
    return x * (1 + torch.erf(x / math.sqrt(2))) / 2


def predict(state, config, graphs):
    w = {name.removeprefix("encoder."): tensor for name, tensor in state.items()}
    width, heads = config.encoder_embed_dim, config.encoder_attention_heads

    activation = {"gelu": gelu, "relu": torch.relu}[config.activation_fn]

    def linear(name, x):
        return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)

    def norm(name, x):
        x = x - x.mean(-1, keepdim=True)
        x = x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt()
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def mha(name, x):
        q, k, v = (
            part.unflatten(-1, (heads, -1)) for part in linear(f"{name}.qkv", x).chunk(3, dim=-1)
        )
        scores = torch.einsum("gihd,gjhd->gijh", q, k) / math.sqrt(width / heads) + bias
        values = v[:, None] + e.unflatten(-1, (heads, -1))
        return linear(f"{name}.out", (scores.softmax(2)[..., None] * values).sum(2).flatten(2))

    def ffn(name, x):
        return linear(f"{name}.3", activation(linear(f"{name}.0", x)))

    size = 1 + max(len(graph["node_feat"]) for graph in graphs)
    h = torch.zeros(len(graphs), size, width, dtype=torch.float64)
    bias = torch.zeros(len(graphs), size, size, heads, dtype=torch.float64)
    e = torch.zeros(len(graphs), size, size, width, dtype=torch.float64)
    for g, graph in enumerate(graphs):
        tokens = 1 + len(graph["node_feat"])
        h[g, :tokens] = node_input(w, config, graph)
        bias[g, :tokens, :tokens] = attention_bias(w, config, graph)
        bias[g, :, tokens:] = -math.inf  # nothing attends to padding
        if config.edge_encoding == "values":
            for (i, j), embedding in edge_embeddings(w, "edge_values", graph).items():
                e[g, i + 1, j + 1] = embedding

    if config.style == "v2":
        h = norm("input_norm", h)
    for layer in (f"layers.{number}" for number in range(config.encoder_layers)):
        for block, function in (("attention", mha), ("ffn", ffn)):
            name = f"{layer}.{block}"
            if config.pre_layernorm:
                h = function(name, norm(f"{name}_norm", h)) + h
            else:
                h = norm(f"{name}_norm", function(name, h) + h)

    if config.style == "paper":
        return linear("head", norm("final_norm", h[:, 0]))
    return (
        linear("head.out", norm("head.norm", activation(linear("head.hidden", h[:, 0]))))
        + w["head.bias"]
    )
