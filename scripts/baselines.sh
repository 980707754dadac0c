#!/usr/bin/env bash
# GCN and GIN with a virtual node and FLAG, each with and without degrees: 100 epochs of MolHIV.
# usage: [SEEDS='1 2 3'] [ROWS='gin gcn'] scripts/baselines.sh [fairseq-train flags]
source "$(dirname "${BASH_SOURCE[0]}")/experiment.sh"

rows="\
gcn         --arch gcn_virtual
gin         --arch gin_virtual
gcn-degrees --arch gcn_virtual --centrality-encoding on
gin-degrees --arch gin_virtual --centrality-encoding on"

begin runs/baselines "$@"
each_row "$rows" 32 102900 1/100 --dataset-name ogbg-molhiv --criterion binary_logloss --lr 1e-3 \
  --task graph_prediction_with_flag --flag-m 3 --flag-step-size 0.001 --flag-mag 0 "$@"
report
