#!/usr/bin/env bash
# Scores a checkpoint on the data that it was trained with. --valid-subset test picks the test split.
# usage: scripts/validate.sh CHECKPOINT [fairseq-validate flags, which override these]
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
need_checkpoint "$@"

fairseq-validate "${plugin[@]}" --path "$1" \
  --batch-size 256 --attention-backend auto --log-format simple "${@:2}"
