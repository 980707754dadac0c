# Sourced by the scripts that reproduce a published result: seeds, rows of a table, and scores.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

runs=() # the folders that have been trained into, each with a folder for each seed

# Under torchrun, what follows the training is the first rank's work.
if [[ ${LOCAL_RANK-} && $RANK != 0 ]]; then
  graphormer() { :; }
  tee() { :; }
fi

# begin DEFAULT_FOLDER ARGS...: take what the experiment as a whole needs from the user's flags.
begin() {
  out=$(flag_value --save-dir "$@")
  shift
  read -ra seeds <<<"${SEEDS:-$(flag_value --seed 1 "$@")}"
  # All that `graphormer` does not learn from a checkpoint.
  inherited=(--user-data-dir "$(flag_value --user-data-dir '' "$@")")
  inherited+=(--data-dir "$(flag_value --data-dir data "$@")")
  [[ " $* " != *" --cpu "* ]] || inherited+=(--cpu)
}

# each_seed FOLDER BATCH UPDATES WARMUP ARGS...
each_seed() {
  local seed
  for seed in "${seeds[@]}"; do
    train "${@:2}" --seed "$seed" --save-dir "$1/seed$seed"
  done
  runs+=("$1")
}

# each_row TABLE BATCH UPDATES WARMUP ARGS...: each line of TABLE is a name, then its own flags.
# ROWS, in the environment, picks some to train; the report also has those that were trained before.
each_row() {
  local name names flags
  names=$(cut -d ' ' -f 1 <<<"$1" | xargs)
  for name in ${ROWS-}; do
    [[ " $names " == *" $name "* ]] && continue
    echo "error: there is no row $name. The rows are $names" >&2
    exit 2
  done
  for name in ${ROWS:-$names}; do
    read -ra flags <<<"$(sed -n "s/^$name //p" <<<"$1")"
    each_seed "$out/$name" "${@:2}" "${flags[@]}"
  done
  runs=()
  for name in $names; do
    [[ -z $(find "$out/$name" -name checkpoint_best.pt 2>/dev/null) ]] || runs+=("$out/$name")
  done
}

# report ARGS...: print the table of scores, and keep it.
report() {
  graphormer score "${runs[@]}" "${inherited[@]}" "$@" | tee "$out/scores.md"
}

# pcqm DATASET BASE_ARCH SIZE ARGS...
pcqm() {
  local size
  case ${3-} in
    base) size=(--arch "$2" --lr 2e-4) ;;
    small) size=(--arch graphormer_paper_small --lr 3e-4) ;;
    *) echo "usage: $0 base|small [fairseq-train flags]" >&2 && exit 2 ;;
  esac
  begin "runs/$1-$3" "${@:4}"
  each_seed "$out" 1024 1000000 6/100 --dataset-name "$1" --criterion l1_loss "${size[@]}" "${@:4}"
  report # first, because it refuses seeds of different recipes
  graphormer submit "$out" --out "$out" "${inherited[@]}"
}
