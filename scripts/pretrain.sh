#!/usr/bin/env bash
# Pretrains with the paper's PCQM4M recipe: batches of 1,024, a million updates, 6% warm-up.
# usage: scripts/pretrain.sh [fairseq-train flags, which override these]
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

train 1024 1000000 6/100 \
  --dataset-source ogb --dataset-name pcqm4m \
  --arch graphormer_paper_base --criterion l1_loss \
  --lr 2e-4 --save-dir runs/pretrain "$@"
