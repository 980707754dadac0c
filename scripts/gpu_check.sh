#!/usr/bin/env bash
# All that needs a GPU: the kernel's tests, compute-sanitizer, real training, and the benchmarks.
# It uses .venv if there is one, and else the active environment. Results go to runs/gpu_check.
# usage: scripts/gpu_check.sh PCQM.csv MOLHIV.csv ZINC.csv     (see docs/attention.md)
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
(($# == 3)) || { echo "usage: $0 PCQM.csv MOLHIV.csv ZINC.csv" >&2 && exit 2; }
python -c 'import torch; exit(0 if torch.cuda.is_available() else "error: torch sees no GPU")'

out=$root/runs/gpu_check
mkdir -p "$out"
failed=()

# check TITLE COMMAND...: GPU time is dear, so one failure does not stop the rest.
check() {
  echo "== $1"
  "${@:2}" || failed+=("$1")
}

# Pretrain, resume, fine-tune and validate, on the stores that the benchmarks use too.
pipeline() {
  local run=$out/pipeline
  local common=(--dataset-source file --split-method random --attention-backend cuda)
  local pretrain=("$root/scripts/pretrain.sh" "${common[@]}" --arch graphormer_paper_slim
    --dataset-name "$1" --target-columns homolumogap --save-dir "$run/pretrained")
  rm -rf "$run"
  "${pretrain[@]}" --max-update 10 && "${pretrain[@]}" --max-update 20 &&
    "$root/scripts/finetune.sh" "$run/pretrained/checkpoint_best.pt" "${common[@]}" --amp \
      --dataset-name "$2" --target-columns HIV_active --max-update 20 --save-dir "$run/finetuned" &&
    "$root/scripts/validate.sh" "$run/finetuned/checkpoint_best.pt" --attention-backend cuda
}

PATH+=:$(python -c 'from graphormer.ops.build import find_toolkit; print(find_toolkit()[0])')/bin
tests=(python -m pytest -q "$root/tests/test_attention.py")
check "tests" "${tests[@]}" -k gpu
# Without torch's memory pool, each tensor has its own bounds.
check "compute-sanitizer" env PYTORCH_NO_CUDA_MEMORY_CACHING=1 \
  compute-sanitizer --tool memcheck --error-exitcode 1 \
  "${tests[@]}" -k "kernel-gpu and (first_use or strided or no_graphs or largest or outside)"
check "pipeline" pipeline "$@"
check "training" python "$root/benchmarks/training.py" "$1" --json "$out/training.json"
check "attention benchmark" python "$root/benchmarks/attention.py" "$@" --json "$out/attention.json"

((${#failed[@]} == 0)) || { printf 'failed: %s\n' "${failed[@]}" >&2 && exit 1; }
echo "All GPU checks passed."
