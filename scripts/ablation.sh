#!/usr/bin/env bash
# The paper's seven ablation rows, then the follow-up study's, whose row without edges is
# "centrality". All get equal updates: by default the paper's 100,000 on PCQM4M.
# usage: [SEEDS='1 2 3'] [ROWS='none full'] scripts/ablation.sh [fairseq-train flags]
source "$(dirname "${BASH_SOURCE[0]}")/experiment.sh"

bare='--centrality-encoding off --edge-encoding off'
rows="\
none            $bare --spatial-encoding off
laplacian       $bare --spatial-encoding off --laplacian-dim 8
spatial         $bare
centrality      --edge-encoding off
edges-at-nodes  --edge-encoding nodes
edges-in-values --edge-encoding values
full            --edge-encoding on
no-centrality   --centrality-encoding off
no-spatial      --spatial-encoding off
adjacency       --spatial-encoding adjacency"

begin runs/ablation "$@"
each_row "$rows" 1024 100000 6/100 --dataset-name pcqm4m --criterion l1_loss \
  --arch graphormer_paper_base --lr 2e-4 "$@"
report
