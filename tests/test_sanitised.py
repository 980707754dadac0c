"""The Cython extensions, built with AddressSanitizer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def sanitised(tmp_path_factory):
    """Runs a script, in which ``graphormer`` is that build."""
    folder = tmp_path_factory.mktemp("sanitised")
    built = shutil.ignore_patterns("*.so")
    shutil.copytree(ROOT / "graphormer", folder / "graphormer", ignore=built)
    subprocess.run(
        [sys.executable, "setup.py", "-q", "build_ext", "-j2", "-b", folder, "-t", folder / "temp"],
        cwd=ROOT,
        env=os.environ | dict.fromkeys(["CFLAGS", "CXXFLAGS", "LDFLAGS"], "-fsanitize=address"),
        check=True,
    )
    libraries = (
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    )
    environment = os.environ | {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": str(folder),
        "CUDA_VISIBLE_DEVICES": "",
    }
    check = f"import graphormer; assert graphormer.__file__.startswith({str(folder)!r})\n"
    return lambda script: subprocess.run(
        [sys.executable, "-P", "-c", check + script],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )


def test_no_graph_and_no_bytes_reach_out_of_bounds(sanitised):
    done = sanitised("import pytest; exit(pytest.main(['-qs', 'tests/test_malformed.py']))")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[:3000]


def test_the_sanitiser_sees_a_read_past_an_array(sanitised):
    done = sanitised("""
import dataclasses, numpy as np
from graphormer.data import _packing, arrays
graphs = arrays.graphs_from_arrays([{"num_nodes": 2, "edge_index": np.zeros((2, 5000), int)}])
short = np.lib.stride_tricks.as_strided(np.zeros(4999, np.uint8), [5000])
_packing.pack(dataclasses.replace(graphs, edge_kinds=short), np.zeros(1, int), 1, True, 9)
""")
    assert "AddressSanitizer: heap-buffer-overflow" in done.stderr
