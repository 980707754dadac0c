#!/usr/bin/env bash
# Installs a wheel or git URL into a clean environment outside the checkout, and there trains,
# validates and builds the kernel.
# usage: scripts/check_install.sh REQUIREMENT...     PYTHON names the interpreter.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${PYTHON:-python}" -m venv "$work/env"
"$work/env/bin/pip" install --quiet --constraint "$root/constraints.txt" "$@"
cd "$work"
export PATH="$work/env/bin:$PATH" XDG_CACHE_HOME="$work/cache"

python "$root/scripts/example_data.py" .
[[ $(graphormer path) == "$work"/env/* ]]
installed=(--user-dir "$(graphormer path)" --task graph_prediction --batch-size 64)
fairseq-train "${installed[@]}" --arch graphormer_slim --encoder-layers 2 --criterion l1_loss \
  --dataset-source file --dataset-name activity.csv --target-columns activity \
  --split-method random --optimizer flat_adam --lr 1e-3 --max-epoch 1
fairseq-validate "${installed[@]}" --path checkpoints/checkpoint_best.pt --valid-subset test
python -c 'from graphormer.ops.build import build_kernel; build_kernel([90]); print("kernel built")'
