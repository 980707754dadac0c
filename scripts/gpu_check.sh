#!/usr/bin/env bash
# All that needs a GPU: the tests, compute-sanitizer, real training, the V100's code, and our rates.
# It uses .venv if there is one, and else the active environment. Results go to runs/gpu_check.
# With --prepare it only fills build/gpu_check, for a GPU machine that lacks RDKit or NVRTC 12.
# usage: scripts/gpu_check.sh [--prepare] PCQM.csv MOLHIV.csv ZINC.csv
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
[[ ${1-} == --prepare ]] && prepare=yes && shift
(($# == 3)) || { echo "usage: $0 [--prepare] PCQM.csv MOLHIV.csv ZINC.csv" >&2 && exit 2; }
mapfile -t tables < <(realpath -- "$@")
cd "$root"

kept=$root/build/gpu_check
export XDG_CACHE_HOME=$kept GRAPHORMER_TEST_STORES=$kept/test_stores
if [[ ${prepare-} ]]; then
  python -m tests.v100 "$kept/v100"
  python -m benchmarks.prepare "${tables[@]}"
  exec python -m pytest -q tests/test_fast_training.py -k "cpu and (fp32 or resumed)"
fi

python -c 'import torch; exit(0 if torch.cuda.is_available() else "error: torch sees no GPU")'
out=runs/gpu_check v100=$kept/v100/graphormer_kernel.so most_seconds=480
rm -rf $out && mkdir -p $out
PATH+=:$(python -c 'from graphormer.ops.build import find_toolkit; print(find_toolkit()[0])')/bin
export OMP_NUM_THREADS=4 # several checks run at once

# check NAME COMMAND...: GPU time is dear, so one failure does not stop the rest.
check() {
  local verdict=passed
  "${@:2}" >"$out/$1.log" 2>&1 || { verdict=FAILED && echo "$1" >>$out/failed; }
  printf '== %s %s at %d s\n%s\n' "$1" $verdict $SECONDS "$(tail -n 25 "$out/$1.log")"
}

run_tests() { python -m pytest -q -p no:cacheprovider "$@"; }
operators=(tests/test_attention.py tests/test_lookup.py tests/test_model_paths.py)

v100_code() {
  python -m tests.v100 "$kept/v100" &&
    GRAPHORMER_TEST_KERNEL=$v100 run_tests "${operators[@]}" -k gpu
}

# Without torch's memory pool, each tensor has its own bounds.
sanitizer() {
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool memcheck --error-exitcode 1 \
    python -m pytest -q "${operators[@]}" \
    -k "(rows-gpu or tiles-gpu) and (first_use or strided or filler or largest or outside)"
}

# Pretrain and resume with fairseq's own optimiser, fine-tune on the fast step, and validate.
pipeline() {
  local run=$out/pipeline
  local common=(--dataset-source file --split-method random --atom-order written
    --attention-backend cuda)
  local pretrain=(scripts/pretrain.sh "${common[@]}" --arch graphormer_paper_slim --fp16
    --dataset-name "${tables[0]}" --target-columns homolumogap --save-dir $run/pretrained)
  "${pretrain[@]}" --max-update 10 && "${pretrain[@]}" --max-update 20 &&
    scripts/finetune.sh $run/pretrained/checkpoint_best.pt "${common[@]}" --max-update 20 \
      --dataset-name "${tables[1]}" --target-columns HIV_active --save-dir $run/finetuned &&
    scripts/validate.sh $run/finetuned/checkpoint_best.pt --attention-backend cuda
}

# Correctness, all at once.
check v100 v100_code &
check build python -c 'from graphormer.ops.build import load_kernel; load_kernel()'
check operators run_tests "${operators[@]}" -k gpu &
check sanitizer sanitizer &
check step run_tests tests/test_step.py tests/test_flag.py -k gpu &
for name in "learns and auto" "learns and fp16" "(resumed or overflow)"; do
  check "fast training: $name" run_tests tests/test_fast_training.py -k "gpu and $name" &
done
check pipeline pipeline &
wait

# Speed, one at a time. The benchmarks' own commands add PyTorch's ways and the padded reference.
ours=("${tables[@]}" --only-ours --json)
check attention python -m benchmarks.attention "${ours[@]}" $out/attention.json
check v100_attention python -m benchmarks.attention "${ours[@]}" $out/v100.json --v100 "$v100"
check training python -m benchmarks.training "${ours[@]}" $out/training.json
((SECONDS < most_seconds)) || echo "it took $SECONDS s, over $most_seconds" >>$out/failed

[[ ! -e $out/failed ]] || { sed 's/^/failed: /' $out/failed >&2 && exit 1; }
echo "All GPU checks passed in $SECONDS s."
