"""``graphormer embed``"""

from argparse import Namespace

import numpy as np

from graphormer.atomic import writing_whole
from graphormer.cli.common import check_output, model_for_molecules
from graphormer.cli.streaming import read_rows, sheet_for


def run(options: Namespace) -> None:
    check_output(options, ".npz")
    model, sheet = model_for_molecules(options), sheet_for(options)
    vectors, rows, smiles = [], [], []
    for records, chunk in read_rows(model, sheet):
        vectors.append(model.embed_chunk(chunk))
        for at, (row, cells) in enumerate(records):
            rows.append(row)
            # In an array of text, each entry takes the room of the longest.
            smiles.append("" if at in chunk.rejected else cells[sheet.smiles_at])
    embeddings = np.concatenate(vectors)
    with writing_whole(options.out) as file:
        np.savez(file, embeddings=embeddings, smiles=smiles, row=rows)
    print(f"Wrote {len(rows):,} vectors of {embeddings.shape[1]} numbers to {options.out}")
