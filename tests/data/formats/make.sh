#!/usr/bin/env bash
# Makes the files of a format version, once, when that version is new. They are never made again.
# usage: tests/data/formats/make.sh NEW_FOLDER
set -euo pipefail
mkdir "$1" && cd "$1"
ln -s "$(graphormer path)" graphormer # so that the checkpoint holds no absolute path

python -P - <<'PYTHON' > table.csv
print("smiles,y,split")
for n, end in enumerate(["O", "N", "Cl", "c1ccccc1", "[C@H](F)O", "/C=C/C", "C(=O)[O-].[Na+]"] * 6):
    print(f"{'C' * (n // 7 + 1)}{end},{n % 7 + n // 7 / 2},{'valid' if n % 3 else 'train'}")
print("?,1,train")
PYTHON
shape=(--encoder-layers 1 --encoder-embed-dim 4 --encoder-ffn-embed-dim 4 --encoder-attention-heads 1)
shape+=(--lr 0.005 --batch-size 8 --cpu --split-column split --cache-dir cache)

fairseq-train --user-dir graphormer --task graph_prediction --arch graphormer_paper_slim "${shape[@]}" \
  --dataset-source file --dataset-name table.csv --target-columns y \
  --criterion l1_loss --optimizer flat_adam --max-epoch 80 --no-epoch-checkpoints --save-dir plain
mv cache/table.csv-* store
mv plain/checkpoint_last.pt checkpoint.pt
graphormer train table.csv --target y --out run --ensemble 2 --fingerprints --epochs 80 "${shape[@]}"
mv run/model export
graphormer blend checkpoint.pt --trees 3 --alpha 0.5 --out blend.pt
graphormer export blend.pt -o forest_export
for model in checkpoint.pt blend.pt export forest_export; do
  graphormer predict $model table.csv -o "${model%.pt}.csv"
done
rm -r cache graphormer plain run
