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


def node_input(w, graph):
    sources, destinations = graph["edge_index"].tolist()
    rows = [w["node_input.virtual_node.weight"][0]]
    for i, features in enumerate(graph["node_feat"].tolist()):
        atom = sum(w["node_input.atom.weight"][v + 512 * c + 2] for c, v in enumerate(features))
        z_in = w["node_input.centrality.z_in.weight"][destinations.count(i) + 1]
        z_out = w["node_input.centrality.z_out.weight"][sources.count(i) + 1]
        rows.append(atom + z_in + z_out)
    return torch.stack(rows)


def attention_bias(w, graph, hops):
    n = len(graph["node_feat"])
    e = {
        tuple(edge): torch.stack(
            [w["edge_encoding.edge.weight"][v + 512 * c + 3] for c, v in enumerate(features)]
        ).mean(0)
        for edge, features in zip(
            graph["edge_index"].T.tolist(), graph["edge_feat"].tolist(), strict=True
        )
    }
    paths, b = shortest_paths(n, e), w["spatial_encoding.b.weight"]

    def bias(i, j):
        if i < 0 or j < 0:
            return w["spatial_encoding.virtual_node.weight"][0]
        if (i, j) not in paths:
            return b[511]
        edges = list(pairwise(paths[i, j]))
        terms = [e[edge] @ w["edge_encoding.w"][hop] for hop, edge in enumerate(edges[:hops])]
        return b[len(edges) + 1] + (sum(terms) / len(terms) if terms else 0)

    return torch.stack([bias(i, j) for i, j in product(range(-1, n), repeat=2)]).view(
        n + 1, n + 1, -1
    )


def gelu(x):
    return x * (1 + torch.erf(x / math.sqrt(2))) / 2


def predict(state, config, graphs):
    w = {name.removeprefix("encoder."): tensor for name, tensor in state.items()}
    width, heads = config.encoder_embed_dim, config.encoder_attention_heads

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
        return linear(
            f"{name}.out", torch.einsum("gijh,gjhd->gihd", scores.softmax(2), v).flatten(2)
        )

    def ffn(name, x):
        return linear(f"{name}.3", gelu(linear(f"{name}.0", x)))

    size = 1 + max(len(graph["node_feat"]) for graph in graphs)
    h = torch.zeros(len(graphs), size, width, dtype=torch.float64)
    bias = torch.zeros(len(graphs), size, size, heads, dtype=torch.float64)
    for g, graph in enumerate(graphs):
        tokens = 1 + len(graph["node_feat"])
        h[g, :tokens] = node_input(w, graph)
        bias[g, :tokens, :tokens] = attention_bias(w, graph, config.multi_hop_max_dist)
        bias[g, :, tokens:] = -math.inf  # nothing attends to padding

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
        linear("head.out", norm("head.norm", gelu(linear("head.hidden", h[:, 0])))) + w["head.bias"]
    )
