"""Trains through the real fairseq-train, checks that the model learns, and reports graphs/s.

The rate is that of whole updates, as fairseq logs it, after the first interval. On a GPU the kernel
is forced, and on an H100 the exit status says whether the rate met the target.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

H100_TARGET = 15_000  # graphs/s with the default arguments
PRETRAIN = Path(__file__).parents[1] / "scripts/pretrain.sh"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pcqm", type=Path, help="a table with the columns smiles and homolumogap")
    parser.add_argument("--arch", default="graphormer_base")
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--updates", type=int, default=300)
    parser.add_argument("--json", type=Path, help="also write the results here")
    args = parser.parse_args()
    gpu = torch.cuda.is_available()

    with tempfile.TemporaryDirectory() as save_dir:
        flags = {
            "dataset-source": "file",
            "dataset-name": args.pcqm,
            "target-columns": "homolumogap",
            "split-method": "random",
            "train-subset": "all",
            "arch": args.arch,
            "batch-size": args.batch_size,
            "max-update": args.updates,
            "warmup-updates": args.updates // 3,
            "attention-backend": "cuda" if gpu else "torch",
            "distributed-world-size": 1,
            "log-format": "json",
            "log-interval": max(1, args.updates // 6),
            "save-dir": save_dir,
        }
        command = [str(PRETRAIN), "--no-save", "--disable-validation"]
        command += [f"--{name}={value}" for name, value in flags.items()]
        run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if run.returncode:
        sys.exit(run.stdout)

    lines = (line.partition("| train_inner | ")[2] for line in run.stdout.splitlines())
    first, *rest = map(json.loads, filter(None, lines))
    result = {
        "hardware": torch.cuda.get_device_name() if gpu else "CPU",
        "arch": args.arch,
        "batch_size": args.batch_size,
        "graphs_per_second": round(
            statistics.median(float(x["ups"]) * float(x["bsz"]) for x in rest)
        ),
        "first_loss": float(first["loss"]),
        "last_loss": float(rest[-1]["loss"]),
    }
    print(json.dumps(result, indent=1))
    if args.json:
        args.json.write_text(json.dumps(result, indent=1))
    if not result["last_loss"] < 0.9 * result["first_loss"]:
        sys.exit("the loss did not fall")
    as_targeted = all(getattr(args, x) == parser.get_default(x) for x in ("arch", "batch_size"))
    if as_targeted and "H100" in result["hardware"] and result["graphs_per_second"] < H100_TARGET:
        sys.exit(f"the target is {H100_TARGET:,} graphs/s")


if __name__ == "__main__":
    main()
