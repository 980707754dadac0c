"""Small folders in the official layouts of OGB's sets."""

import gzip

import numpy as np
import torch
from ogb.utils import smiles2graph


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (",".join(map(str, np.atleast_1d(row))) + "\n" for row in rows)
    path.write_bytes(gzip.compress("".join(lines).encode()))


def cells(labels):
    return ["" if np.isnan(label) else f"{label:g}" for label in labels]


def write_graph_set(folder, smiles, labels, splits, raw=True):
    """``labels`` has each task's name and values."""
    label_rows = [cells(row) for row in zip(*labels.values(), strict=True)]
    rows = [[*row, text, ""] for row, text in zip(label_rows, smiles, strict=True)]
    write(folder / "mapping/mol.csv.gz", [[*labels, "smiles", "mol_id"], *rows])
    for name, rows in splits.items():
        write(folder / f"split/scaffold/{name}.csv.gz", rows)
    if raw:
        graphs = [smiles2graph(text) for text in smiles]
        files = {
            "num-node-list": [g["num_nodes"] for g in graphs],
            "num-edge-list": [len(g["edge_feat"]) // 2 for g in graphs],
            "node-feat": np.concatenate([g["node_feat"] for g in graphs]),
            "edge": np.concatenate([g["edge_index"].T[::2] for g in graphs]),
            "edge-feat": np.concatenate([g["edge_feat"][::2] for g in graphs]),
            "graph-label": label_rows,
        }
        for name, rows in files.items():
            write(folder / f"raw/{name}.csv.gz", rows)


def write_pcqm(folder, smiles, gaps, splits):
    rows = zip(range(len(smiles)), smiles, cells(gaps), strict=True)
    write(folder / "raw/data.csv.gz", ["idx,smiles,homolumogap", *rows])
    torch.save(splits, folder / "split_dict.pt")
