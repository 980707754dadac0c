"""``fairseq-train`` in a process of its own, with its log in a file and a progress bar instead."""

import ctypes
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from graphormer.errors import InputError
from graphormer.progress import progress_bar
from graphormer.run_folder import BEST_CHECKPOINT
from graphormer.training.plan import Plan

Epoch = dict[str, float]  # the epoch's number, and what fairseq logged for train and valid

_HISTORY, _FINISHED = "history.jsonl", "finished"
_STATISTICS = re.compile(r"\| (train|train_inner|valid) \| (\{.*\})$")
_PR_SET_PDEATHSIG = 1


def train_network(flags: Sequence[str], plan: Plan, save_dir: Path, log: Path, title: str) -> None:
    """Train or resume, unless that is over."""
    if (save_dir / _FINISHED).exists():
        return
    save_dir.mkdir(parents=True, exist_ok=True)
    logging = ["--log-format", "json", "--log-interval", str(min(1 + plan.updates // 200, 100))]
    arguments = [*logging, *flags, "--save-dir", str(save_dir.absolute())]
    with progress_bar(title, plan.updates, "updates") as bar:
        for tag, values in _statistics(_run(arguments, log)):
            bar.update(values.get("num_updates", bar.n) - bar.n)
            if tag == "valid":
                score = values.get(plan.metric, float("nan"))
                bar.set_postfix_str(f"epoch {values['epoch']:g}, valid {plan.metric} {score:.3g}")
            if tag != "train_inner":
                with (save_dir / _HISTORY).open("a") as history:
                    print(json.dumps([tag, values]), file=history)
    if not (save_dir / BEST_CHECKPOINT).exists():
        raise InputError(f"training gave no model with a valid {plan.metric}. See {log}")
    (save_dir / _FINISHED).touch()


def read_history(save_dir: Path) -> list[Epoch]:
    """An epoch that was repeated after an interruption counts as it went the last time."""
    epochs: dict[float, Epoch] = {}
    for line in (path.read_text() if (path := save_dir / _HISTORY).exists() else "").splitlines():
        try:
            tag, values = json.loads(line)
        except ValueError:  # cut short by a full disk
            continue
        epoch = epochs.setdefault(values["epoch"], {"epoch": values["epoch"]})
        epoch |= {f"{tag} {name}": value for name, value in values.items()}
    return [epochs[number] for number in sorted(epochs)]


def _run(arguments: Sequence[str], log: Path) -> Iterator[str]:
    """The lines that fairseq prints."""
    # -P, or a folder named like a module, beside the user's data, would be imported in its place.
    command = [sys.executable, "-P", "-u", "-m", "fairseq_cli.train", *arguments]
    reason = last = ""
    with (
        log.open("a", encoding="utf-8", errors="replace", buffering=1) as file,
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"LOGLEVEL": "INFO", "PYTHONIOENCODING": "utf-8"},
            preexec_fn=_die_with_parent,
        ) as process,
    ):
        print(shlex.join(["fairseq-train", *arguments]), file=file)
        try:
            for line in process.stdout or ():
                file.write(line)
                if reason.endswith(":\n"):  # a list follows
                    reason = f"{reason.strip()} {line.strip()}"
                reason, last = line.partition("error: ")[2] or reason, line.strip() or last
                yield line
        except BaseException:
            process.kill()
            raise
    if process.returncode < 0:
        raise InputError("fairseq was killed, perhaps for want of memory. Run again to resume")
    if process.returncode:
        raise InputError(f"fairseq stopped: {(reason or last).strip().rstrip(':.')}. See {log}")


def _die_with_parent() -> None:
    """Or after a ``kill -9`` it would go on writing into a folder that is no longer locked."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _statistics(lines: Iterable[str]) -> Iterator[tuple[str, dict[str, float]]]:
    for line in lines:
        if found := _STATISTICS.search(line):
            tag, logged = found[1], json.loads(found[2]).items()
            yield (
                tag,
                {name.removeprefix(f"{tag}_"): float(x) for name, x in logged if x is not None},
            )
