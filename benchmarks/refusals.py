"""How long absurd and hostile input takes to be refused, under a cap on memory."""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

_CAP = 4 * 10**9


class _Command:
    def __reduce__(self) -> tuple:
        return os.system, ("touch ran",)


def chain_as_sdf(atoms: int) -> str:
    lines = [
        *("BEGIN CTAB", f"COUNTS {atoms} {atoms - 1} 0 0 0", "BEGIN ATOM"),
        *(f"{n} C 0 0 0 0" for n in range(1, atoms + 1)),
        *("END ATOM", "BEGIN BOND"),
        *(f"{n} 1 {n} {n + 1}" for n in range(1, atoms)),
        *("END BOND", "END CTAB"),
    ]
    header = "chain\n\n\n  0  0  0  0  0  0  0  0  0  0999 V3000\n"
    return header + "".join(f"M  V30 {line}\n" for line in lines) + "M  END\n$$$$\n"


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model.absolute()
    cases = {
        "Start-up: one small molecule": (model, "small.csv", "smiles\nCCO\n"),
        "A SMILES of 1 MB": (model, "long.csv", f"smiles\n{'C1CC1' * 200_000}\n"),
        "A chain of 100,000 atoms, as SMILES": (model, "chain.csv", f"smiles\n{'C' * 10**5}\n"),
        "The same, as SDF": (model, "chain.sdf", chain_as_sdf(10**5)),
        "A checkpoint with a pickled command": ("trap.pt", "small.csv", "smiles\nCCO\n"),
        "Not refused: 64 chains of 1,024 atoms": (model, "big.smi", f"{'C' * 1024}\n" * 64),
    }
    print("| Input | Time, s | Message |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        torch.save({"model": _Command()}, Path(folder, "trap.pt"))
        for case, (given, name, text) in cases.items():
            Path(folder, name).write_text(text)
            start = time.perf_counter()
            done = subprocess.run(
                ["graphormer", "predict", str(given), name, "--cpu"],
                cwd=folder,
                capture_output=True,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (_CAP, _CAP)),
            )
            print(f"| {case} | {time.perf_counter() - start:.1f} | {done.stderr.strip()} |")
        if Path(folder, "ran").exists():
            raise SystemExit("error: the pickled command ran")


if __name__ == "__main__":
    main()
