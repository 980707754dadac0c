#!/usr/bin/env bash
# The paper's PCQM4M runs. Prints the valid MAE, and writes a submission from the mean of the seeds.
# usage: [SEEDS='1 2 3'] scripts/pcqm4m.sh base|small [fairseq-train flags, which override these]
source "$(dirname "${BASH_SOURCE[0]}")/experiment.sh"

pcqm pcqm4m graphormer_paper_base "$@"
