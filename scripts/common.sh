# Sourced by the other scripts: the environment, and what all training recipes share.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH="$root/.venv/bin:$PATH" # without a .venv, the active environment is used
plugin=(--user-dir "$root/graphormer" --task graph_prediction)

# flag_value NAME DEFAULT ARGS...: the value that fairseq will take for a flag, which is the last.
flag_value() {
  local name=$1 value=$2
  shift 2
  while (($#)); do
    case $1 in
      "$name") value=${2-} ;;
      "$name"=*) value=${1#*=} ;;
    esac
    shift
  done
  echo "$value"
}

# need_checkpoint ARGS...: the first argument must be a file.
need_checkpoint() {
  [[ -f ${1-} ]] && return
  echo "usage: $0 CHECKPOINT [fairseq flags]" >&2
  [[ ${1:--} == -* ]] || echo "error: there is no file $1" >&2
  exit 2
}

# train BATCH WARMUP_PERCENT ARGS...: fairseq-train with the paper's optimiser. The batch is shared
# among the GPUs, the schedule follows --max-update, and the best checkpoint follows --criterion.
train() {
  local batch=$1 warmup_percent=$2 gpus=0 updates best device
  shift 2
  updates=$(flag_value --max-update 0 "$@")

  case $(flag_value --criterion '' "$@") in
    l1_loss) best=mae ;;
    mse_loss) best=rmse ;;
    binary_logloss) best=auc ;;
    *) best=accuracy ;;
  esac
  best=(--best-checkpoint-metric "$(flag_value --best-checkpoint-metric $best "$@")")
  [[ ${best[1]} =~ ^(loss|mae|rmse)$ ]] || best+=(--maximize-best-checkpoint-metric)

  [[ " $* " == *" --cpu "* ]] || gpus=$(python -c 'import torch; print(torch.cuda.device_count())')
  if ((gpus)); then
    device=(--fp16 --ddp-backend legacy_ddp --batch-size $((batch / gpus)))
  else
    device=(--cpu --distributed-world-size 1 --batch-size "$batch")
  fi

  fairseq-train "${plugin[@]}" "${device[@]}" "${best[@]}" --no-epoch-checkpoints \
    --optimizer adam --adam-betas '(0.9, 0.999)' --adam-eps 1e-8 --clip-norm 5 \
    --lr-scheduler polynomial_decay --end-learning-rate 1e-9 \
    --warmup-updates $((updates * warmup_percent / 100)) --total-num-update "$updates" "$@"
}
