#!/usr/bin/env bash
# The PCQM4M recipe on PCQM4Mv2, where base is Microsoft's v2 model. The submission is for test-dev.
# usage: [SEEDS='1 2 3'] scripts/pcqm4mv2.sh base|small [fairseq-train flags, which override these]
source "$(dirname "${BASH_SOURCE[0]}")/experiment.sh"

pcqm pcqm4mv2 graphormer_base "$@"
