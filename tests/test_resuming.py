"""A run that is killed, or that fills its disk, loses nothing."""

import os
import resource
import signal
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import torch

from benchmarks import kills
from graphormer.atomic import writing_whole

from .file_forms import delimited
from .models import exported, random_model, refusal
from .toy_table import FLAT, LABELS, SMILES, train, weights

LAST, BEST = "checkpoint_last.pt", "checkpoint_best.pt"
RUN = [*FLAT, "--max-epoch", 3, "--save-interval-updates", 4]


@pytest.fixture(scope="module")
def never_stopped(data, tmp_path_factory):
    train(data, folder := tmp_path_factory.mktemp("whole"), *RUN)
    return folder


def assert_same_weights(found, expected):
    for name in (LAST, BEST):
        torch.testing.assert_close(weights(found / name), weights(expected / name), atol=0, rtol=0)


def die_while_writing(name, times, share):
    """At the given write to a file of that name, once a share of it is written."""
    from fairseq.file_io import PathManager

    left = [times]

    def then_die(write, source, path, **options):
        result = write(source, path, **options)
        path = Path(getattr(path, "name", path))
        left[0] -= path.name.endswith(name)
        if not left[0]:
            os.truncate(path, int(path.stat().st_size * share))
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    PathManager.copy = partial(then_die, PathManager.copy)
    torch.save = partial(then_die, torch.save)


@pytest.mark.parametrize(
    "moment", [(LAST, 1, 0.5), (LAST, 3, 0.9), (LAST, 4, 0), (BEST, 2, 0.5), (".tmp", 3, 0.5)]
)
def test_a_kill_while_saving_changes_no_weight(data, never_stopped, tmp_path, moment):
    train(data, tmp_path, *RUN, prepare=partial(die_while_writing, *moment), status=-9)
    assert ("Loaded checkpoint" in train(data, tmp_path, *RUN).log) == (moment[1] > 1)
    assert_same_weights(tmp_path, never_stopped)
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(never_stopped))  # noqa: PTH208


def fail_once_in_the_third_save():
    """fairseq tries again on the same open file, and keeps the two attempts end to end."""
    calls = count(1)

    def save(state, file, save=torch.save):
        save(state, file)
        if next(calls) == 3:
            file.truncate(file.seek(5000))
            raise OSError(28, "No space left on device")

    torch.save = save


def test_a_save_that_went_wrong_unnoticed_does_not_replace_a_good_one(
    data, never_stopped, tmp_path
):
    extra = [*RUN, "--no-epoch-checkpoints"]
    assert (
        "damaged"
        in train(data, tmp_path, *extra, prepare=fail_once_in_the_third_save, status=1).log
    )
    assert "@ 6 updates" in train(data, tmp_path, *extra).log
    assert_same_weights(tmp_path, never_stopped)


def test_early_stopping_counts_on_through_a_restart_and_stays_stopped(data, tmp_path):
    never_better = [*FLAT, "--lr", 0, "--stop-min-lr", -1, "--patience", 3, "--max-epoch", 9]
    train(data, tmp_path, *never_better, "--max-epoch", 3)
    assert [epoch["epoch"] for epoch in train(data, tmp_path, *never_better).stats("valid")] == [4]
    again = train(data, tmp_path, *never_better)
    assert "has stopped early" in again.log
    assert not again.stats("valid")


def test_a_finished_run_is_left_as_it_is(data, tmp_path):
    train(data, tmp_path, "--max-update", 2)
    before = (tmp_path / LAST).read_bytes()
    assert "already made its 2 updates" in train(data, tmp_path, "--max-update", 2).log
    assert (tmp_path / LAST).read_bytes() == before


def test_a_run_with_atoms_as_written_says_how_to_resume_it(data, tmp_path):
    train(data, tmp_path, "--atom-order", "written")
    assert "add --atom-order written" in train(data, tmp_path, "--max-epoch", 2, status=1).log


def test_a_save_that_has_nothing_to_write_is_not_taken_for_an_interrupted_one(data, tmp_path):
    nothing = ["--no-last-checkpoints", "--no-epoch-checkpoints", "--disable-validation"]
    assert "interrupted" not in train(data, tmp_path, *nothing).log


def leave_room_for(size):
    """Past a limit on a file's size, writing fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    return before


def test_a_full_disk_leaves_the_checkpoints_intact_and_says_so(data, never_stopped, tmp_path):
    train(data, tmp_path, *RUN, "--max-epoch", 1)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    log = train(data, tmp_path, *RUN, prepare=partial(leave_room_for, 200_000), status=1).log
    assert f"cannot save to {tmp_path}" in log
    assert "Traceback" not in log
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    train(data, tmp_path, *RUN)
    assert_same_weights(tmp_path, never_stopped)


def test_a_full_disk_leaves_the_earlier_predictions_and_says_so(tmp_path):
    model, out = exported(random_model(), tmp_path), tmp_path / "out.csv"
    (tmp_path / "in.csv").write_text("smiles,note\n" + f"C,{'x' * 100_000}\n" * 300)
    out.write_text("earlier")
    before = leave_room_for(20_000_000)  # pytest's own files must fit
    try:
        assert f"cannot write {out}" in refusal("predict", model, tmp_path / "in.csv", "-o", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert out.read_text() == "earlier"
    assert not [*tmp_path.glob(".*")]


def test_a_killed_writers_file_is_cleared_and_a_live_ones_is_not(tmp_path):
    (tmp_path / ".a[1].csv.1.partial").touch()
    with writing_whole(path := tmp_path / "a[1].csv") as first:
        first.write(b"first")
        with writing_whole(path) as second:
            second.write(b"second")
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {path: "first"}


@pytest.mark.parametrize("stage", kills.STAGES)
def test_kills_at_random_moments_lose_nothing(tmp_path, stage):
    rows = [*zip(SMILES, LABELS["count N"] + LABELS["mass"], strict=True)]
    table = tmp_path / "table.csv"
    table.write_text(delimited([["smiles", "y"], *rows * (1 if stage == "train" else 80)]))
    job = kills.job_for(stage, table, exported(random_model(), tmp_path), epochs=8)
    assert kills.losses(job, tmp_path, kills=2, seed=0) == []
