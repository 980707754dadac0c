#!/usr/bin/env bash
# The paper's MolHIV run, 8 epochs with FLAG, and then the blend with a fingerprint forest.
# Without a checkpoint, it trains the base model from scratch. TREES sets the forest's size.
# usage: [SEEDS='1 2 3'] scripts/molhiv.sh [CHECKPOINT] [fairseq-train flags, which override these]
source "$(dirname "${BASH_SOURCE[0]}")/experiment.sh"

start=(--arch graphormer_paper_base)
if [[ ${1:--} != -* ]]; then
  need_checkpoint "$@"
  start=(--arch graphormer --pretrained-model-name "$1")
  shift
fi

begin runs/molhiv "$@"
each_seed "$out" 128 2064 1/10 --dataset-name ogbg-molhiv --criterion binary_logloss --lr 2e-4 \
  --task graph_prediction_with_flag --flag-m 2 --flag-step-size 0.2 --flag-mag 0 "${start[@]}" "$@"
for seed in "${seeds[@]}"; do
  graphormer blend "$out/seed$seed/checkpoint_best.pt" "${inherited[@]}" \
    --trees "${TREES:-1000}" --positive-weight 10
done
report --name checkpoint_best_blend.pt
