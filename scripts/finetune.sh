#!/usr/bin/env bash
# Fine-tunes with the paper's MolHIV recipe, less FLAG: batches of 128, 8 epochs (2,064 updates),
# and 10% of them as warm-up. The architecture is the checkpoint's.
# usage: scripts/finetune.sh CHECKPOINT [fairseq-train flags, which override these]
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
need_checkpoint "$@"

train 128 2064 1/10 \
  --dataset-source ogb --dataset-name ogbg-molhiv \
  --arch graphormer --pretrained-model-name "$1" --criterion binary_logloss \
  --lr 2e-4 --save-dir runs/finetune "${@:2}"
