"""What the benchmarks share: their data, their clock and their report."""

import argparse
import json
import logging
import re
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from graphormer.data.file_source import FileSource
from graphormer.data.prepare import prepare
from graphormer.data.store import Store

logging.disable(logging.INFO)  # importing fairseq turns it on

GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
LABEL_COLUMNS = {"pcqm": "homolumogap", "molhiv": "HIV_active", "zinc": "logP_SA_cycle_normalized"}
MOST_ATOMS = 128  # larger molecules would make padding look worse than it usually is

# One line of a report. It has a "work", and may have a "speed-up" for the chart, and "met".
Row = dict[str, Any]


def parser_for(description: str | None, *tables: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    for name in tables:
        parser.add_argument(name, type=Path, help=f"a table of smiles and {LABEL_COLUMNS[name]}")
    parser.add_argument("--json", type=Path, help="also write the results here")
    return parser


def source_of(name: str, path: Path) -> FileSource:
    """With atoms as written, as ogb has them."""
    labels = (LABEL_COLUMNS[name],)
    return FileSource(path, "", labels, split_method="random", canonical=False)


def store_of(name: str, path: Path) -> Store:
    return prepare(source_of(name, path))


def hardware(gpu: bool = GPU) -> str:
    if gpu:
        return torch.cuda.get_device_name()
    processor = "".join(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1])
    threads = torch.get_num_threads()
    return f"{processor or 'CPU'}, {threads} thread{'s' * (threads > 1)}"


def on_h100() -> bool:
    return "H100" in hardware()


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    """On a GPU, the median time of replays as a CUDA graph, each from a cold L2 cache.

    On a CPU, which other programs slow down, the best time.
    """
    if not GPU:
        work()
        return 1000 * min(timeit.repeat(work, number=1, repeat=repeats))
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            work()
    with torch.cuda.graph(graph, stream=stream):
        work()
    larger_than_l2 = torch.empty(2**28, dtype=torch.uint8, device=DEVICE)
    times = []
    for _ in range(repeats):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        larger_than_l2.zero_()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return statistics.median(times)


def report(rows: list[Row], unit: str, json_file: Path | None, gpu: bool = GPU) -> None:
    """Print a table, write the JSON, and exit with an error if a target was missed."""
    setting = {"hardware": hardware(gpu), "torch": torch.__version__, "unit": unit}
    print(f"{setting['hardware']}, torch {setting['torch']}: {unit}")
    table = pd.DataFrame(rows)
    print(table.to_string(index=False, na_rep="", float_format=lambda x: f"{float(f'{x:.3g}'):,g}"))
    if json_file:
        json_file.parent.mkdir(parents=True, exist_ok=True)
        json_file.write_text(json.dumps(setting | {"rows": rows}, indent=1))
    if missed := [row["work"] for row in rows if not row.get("met", True)]:
        sys.exit(f"missed the target: {'; '.join(missed)}")
