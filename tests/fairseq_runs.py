"""Running fairseq's real commands quickly: each in a fork of a process that has imported them."""

import json
import multiprocessing
import os
import sys
import tempfile
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["fairseq_cli.train", "fairseq_cli.validate", "torch._dynamo"])

# Not imported here: fairseq does not look into a --user-dir whose package is already imported.
USER_DIR = Path(find_spec("graphormer").origin).parent
PLUGIN = ["--user-dir", USER_DIR, "--task", "graph_prediction"]
TINY = ["--encoder-layers", 2, "--encoder-embed-dim", 16, "--encoder-attention-heads", 2]


@dataclass
class Run:
    status: int
    log: str

    def stats(self, tag):
        """What was logged at the end of each pass over a split."""
        lines = (line.partition(f"| {tag} | ")[2] for line in self.log.splitlines())
        return [
            {key.removeprefix(f"{tag}_"): float(value) for key, value in json.loads(line).items()}
            for line in lines
            if f'"{tag}_loss"' in line
        ]

    def each_update(self, key):
        """What was logged during training, which with ``--log-interval 1`` is every update."""
        lines = (line.partition("| train_inner | ")[2] for line in self.log.splitlines())
        return [float(json.loads(line)[key]) for line in lines if line]


def run(command, *ranks, status=0, gpu=False, prepare=None):
    """Run ``fairseq-<command>`` once for each list of arguments, all at once. Returns the first.

    Each process first calls ``prepare``, if that is given.
    """
    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS="1"):
        forkserver.ensure_running()  # a fork could use neither CUDA nor a thread pool
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, str(rank)) for rank in range(len(ranks))]
        common = [*PLUGIN, "--log-format", "json", *["--cpu"] * (not gpu)]
        context = multiprocessing.get_context("spawn") if gpu else _CONTEXT
        processes = [
            context.Process(
                target=_main, args=(command, [*map(str, common + arguments)], log, prepare)
            )
            for arguments, log in zip(ranks, logs, strict=True)
        ]
        for process in processes:
            process.start()
        for process in processes:
            process.join(timeout=400)
            process.kill()
        runs = [Run(p.exitcode, log.read_text()) for p, log in zip(processes, logs, strict=True)]
    assert {result.status for result in runs} == {status}, "\n".join(r.log[-3000:] for r in runs)
    return runs[0]


def _main(command, arguments, log, prepare):
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if prepare:
        prepare()
    if "graphormer" in sys.modules:
        import_module("graphormer.models")
    sys.argv = [f"fairseq-{command}", *arguments]
    import_module(f"fairseq_cli.{command}").cli_main()
