#!/usr/bin/env bash
# The paper's MolPCBA run, with FLAG. Its checkpoint is that of
# `scripts/pretrain.sh --arch graphormer_paper_pcba`.
# usage: [SEEDS='1 2 3'] scripts/molpcba.sh CHECKPOINT [fairseq-train flags, which override these]
source "$(dirname "${BASH_SOURCE[0]}")/experiment.sh"
need_checkpoint "$@"

begin runs/molpcba "${@:2}"
each_seed "$out" 256 13671 854/13671 --dataset-name ogbg-molpcba --criterion binary_logloss \
  --best-checkpoint-metric ap --arch graphormer --pretrained-model-name "$1" \
  --attention-dropout 0.3 --lr 3e-4 \
  --task graph_prediction_with_flag --flag-m 4 --flag-step-size 0.001 --flag-mag 0.001 "${@:2}"
report
