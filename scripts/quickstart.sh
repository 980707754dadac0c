#!/usr/bin/env bash
# Installs the project, pretrains a small model on computed polar surface areas, fine-tunes it on
# measured activities, and scores it. Everything goes to runs/quickstart, which is made anew.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$root"
scripts/setup.sh

out=runs/quickstart
rm -rf $out
python scripts/example_data.py $out
table=(--dataset-source file --split-method random --criterion l1_loss --batch-size 32)

# step TITLE COMMAND...: run a command with its log in a file, which is shown if it fails.
step() {
  echo "$1"
  "${@:2}" >>$out/log.txt 2>&1 || { tail -n 30 $out/log.txt >&2 && exit 1; }
}

step "Pretraining on the polar surface areas of 5,000 molecules (log: $out/log.txt)" \
  scripts/pretrain.sh "${table[@]}" --dataset-name $out/tpsa.csv --target-columns tpsa \
  --arch graphormer_paper_slim --encoder-layers 3 --dropout 0 \
  --lr 1e-3 --max-update 375 --save-dir $out/pretrained

step "Fine-tuning on 1,000 measured activities" \
  scripts/finetune.sh $out/pretrained/checkpoint_best.pt \
  "${table[@]}" --dataset-name $out/activity.csv --target-columns activity \
  --lr 1e-3 --max-update 650 --save-dir $out/finetuned

step "Scoring the test split" \
  scripts/validate.sh $out/finetuned/checkpoint_best.pt --valid-subset test

scores=$(grep "'test' subset" $out/log.txt)
[[ $scores =~ \ mae\ ([0-9.]+).*baseline_mae\ ([0-9.]+) ]]
LC_ALL=C printf 'Test MAE: %.3f (predicting the mean: %.3f)\n' "${BASH_REMATCH[@]:1}"
