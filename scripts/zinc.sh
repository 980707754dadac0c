#!/usr/bin/env bash
# The paper's ZINC run: 489,481 parameters, on the benchmark's own atom and bond ids.
# usage: [SEEDS='1 2 3'] scripts/zinc.sh [fairseq-train flags, which override these]
source "$(dirname "${BASH_SOURCE[0]}")/experiment.sh"

begin runs/zinc "$@"
each_seed "$out" 256 400000 1/10 --dataset-name zinc12k --criterion l1_loss \
  --arch graphormer_paper_zinc --lr 2e-4 --weight-decay 0.01 "$@"
report
