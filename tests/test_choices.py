"""What ``graphormer train`` decides before it starts: targets, their kind, the split, the plan."""

import numpy as np
import pytest

from graphormer import PRESETS, InputError
from graphormer.data.flags import DataFlags
from graphormer.training.dataset import choose_dataset
from graphormer.training.plan import make_plan

from .file_forms import delimited
from .models import command

RINGS = [f"C1{'C' * size}{atom}1" for size in range(1, 11) for atom in "CNOS"]  # 40 scaffolds
VALUES = np.random.default_rng(0).normal(size=40).round(2)
FLAGS = np.arange(40) % 2


@pytest.fixture
def choose(tmp_path):
    def choose(columns, targets=(), kind=None, smiles=RINGS, split_method="", **flags):
        path = tmp_path / "data.csv"
        path.write_text(
            delimited([["smiles", *columns], *zip(smiles, *columns.values(), strict=True)])
        )
        flags |= {
            "dataset_name": str(path),
            "cache_dir": str(tmp_path),
            "split_method": split_method,
        }
        return choose_dataset(DataFlags(**flags), targets, kind)

    return choose


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (VALUES, "regression"),
        (np.arange(40) % 3, "regression"),
        (FLAGS, "binary"),
        (FLAGS * 1.0, "binary"),
        (np.where(FLAGS, "active", "inactive"), "binary"),
        (np.resize(["acid", "base", "neutral"], 40), "multiclass"),
    ],
)
def test_the_labels_tell_the_kind(choose, labels, kind):
    assert choose({"y": labels}).targets.kind == kind


def test_a_row_of_totals_does_not_turn_classes_into_numbers(choose):
    assert choose({"y": [*FLAGS, 20]}, smiles=[*RINGS, ""]).targets.kind == "binary"


def test_words_give_the_same_data_as_zeros_and_ones(choose):
    words, numbers = choose({"y": np.where(FLAGS, "Active", "Inactive")}), choose({"y": FLAGS})
    np.testing.assert_array_equal(words.store.labels, numbers.store.labels)
    assert words.targets.mean == numbers.targets.mean
    assert words.summary()["Targets"] == "'y' (binary, 'Active' as 1)"


def test_small_whole_numbers_can_be_classes_and_the_note_says_how(choose):
    assert "--kind multiclass" in choose({"y": np.arange(40) % 3}).notes[0]
    assert choose({"y": np.arange(40) % 3}, kind="multiclass").targets.classes == 3


def test_a_target_is_needed_only_where_there_is_doubt(choose):
    names = [f"compound {n}" for n in range(40)]
    assert choose({"id": names, "y": VALUES}).targets.names == ("y",)
    assert choose({"a": FLAGS, "b, c": 1 - FLAGS}).targets.names == ("a", "b, c")
    assert choose({"id": range(40), "Y": VALUES}, ["y"]).targets.names == ("Y",)
    with pytest.raises(InputError, match=r"with --target\. Labels could be in 'id', 'y'"):
        choose({"id": range(40), "y": VALUES})
    with pytest.raises(InputError, match="Labels could be in 'id', 'y'"):
        choose({"id": range(40), "y": ["5 nM", *VALUES[1:]]})


@pytest.mark.parametrize(
    ("columns", "kind", "message"),
    [
        ({"y": FLAGS * 2 - 1}, None, "only the values -1 and 1. .* write them as 0 and 1"),
        ({"y": FLAGS * 0}, None, "the same label in every row"),
        ({"y": [""] * 40}, None, "no labels"),
        ({"y": [*VALUES[:10], *[""] * 30]}, None, "has 10 usable molecules .* at least 20"),
        ({"y": VALUES, "z": FLAGS}, None, "'y' is regression and 'z' is binary"),
        ({"y": ["actve", *np.where(FLAGS, "active", "inactive")[1:]]}, None, "row 2: no other row"),
        ({"y": np.where(FLAGS, "yes", "no")}, "regression", "regression needs numbers"),
        ({"y": VALUES}, "binary", "row 2: 0.13 in 'y' .* is not a class"),
    ],
)
def test_labels_that_cannot_be_learned_are_refused(choose, columns, kind, message):
    with pytest.raises(InputError, match=message):
        choose(columns, [*columns], kind)


def test_rows_that_are_left_out_are_counted_and_the_rest_keep_their_labels(choose):
    data = choose({"y": ["", ">5", *VALUES[2:]]}, smiles=[*RINGS[:-1], "?"], censored="skip")
    assert data.smiles.tolist() == RINGS[2:-1]
    np.testing.assert_allclose(data.store.labels[:, 0], VALUES[2:-1], 1e-6)
    assert data.notes == (
        "Rows without a label or a SMILES, left out: 2.",
        "Censored labels, left out: 1.",
        "Unusable molecules, left out: 1, first row 41: '?' is not valid SMILES.",
    )


def test_the_default_split_is_ogbs(choose):
    assert choose({"y": VALUES}).rows("test").tolist() == [0, 1, 2, 3]


def test_a_file_that_is_sorted_by_label_is_not_tested_on_its_extremes_alone(choose):
    data = choose({"y": np.sort(VALUES)})
    assert data.summary()["Split"] == "scaffold, seed 1: 32 train, 4 valid, 4 test"
    assert data.rows("test").max() > 10


def test_a_single_series_is_split_at_random_unless_scaffolds_were_asked_for(choose):
    series = [f"c1ccccc1{'C' * size}" for size in range(40)]
    data = choose({"y": VALUES}, smiles=series)
    assert data.flags.split_method == "random"
    assert data.notes == ("The split is random, because by scaffold the train split has no rows.",)
    with pytest.raises(InputError, match="the train split has no rows"):
        choose({"y": VALUES}, smiles=series, split_method="scaffold")


def test_a_duplicate_across_the_split_is_reported_in_any_spelling(choose):
    columns = {"y": VALUES, "set": ["train"] * 30 + ["valid"] * 10}
    data = choose(columns, smiles=[*RINGS[:-2], RINGS[0], "N1CC1"], split_column="set")
    assert "more than one split: 2, first row 2 (train) and row 40 (valid)" in data.notes[0]
    assert choose(columns, split_column="set").notes == ()


def test_prepare_makes_the_store_and_names_it(tmp_path, capsys):
    (path := tmp_path / "a.smi").write_text(delimited(zip(RINGS, VALUES, strict=True), " "))
    command("prepare", path, "--cache-dir", tmp_path / "cache")
    printed = capsys.readouterr().out
    (store,) = (tmp_path / "cache").glob("a.smi-*")
    assert f" {store}\n" in printed
    assert "--target-columns=column_2" in printed


def last_value(plan, flag):
    return plan.flags[len(plan.flags) - plan.flags[::-1].index(flag)]


def test_more_data_gets_a_larger_network_and_fewer_passes():
    plans = {size: make_plan(size, "regression", None, None, []) for size in (100, 5000, 10**6)}
    layers = [int(last_value(plan, "--encoder-layers")) for plan in plans.values()]
    passes = [p.updates * int(last_value(p, "--batch-size")) / size for size, p in plans.items()]
    assert layers == sorted(layers) != layers[::-1]
    assert passes == sorted(passes, reverse=True)


@pytest.mark.parametrize(
    ("epochs", "extra", "updates"),
    [
        (3, [], 3 * 32),
        (3, ["--batch-size=100"], 3 * 10),
        (3, ["--batch-size", "100", "--update-freq", "5"], 3 * 2),
        (None, ["--max-update", "77"], 77),
    ],
)
def test_the_rate_decays_over_just_the_updates_that_will_be_made(epochs, extra, updates):
    plan = make_plan(1000, "binary", epochs, None, extra)
    assert (
        last_value(plan, "--max-update") == last_value(plan, "--total-num-update") == str(updates)
    )


def test_a_wide_pretrained_model_is_fine_tuned_at_a_lower_rate():
    slim, base = (PRESETS[f"graphormer_plus_{size}"] for size in ("slim", "base"))
    rates = [last_value(make_plan(1000, "binary", None, x, []), "--lr") for x in (None, slim, base)]
    assert [*map(float, rates)] == pytest.approx([1e-3, 1e-3, 1e-4], rel=0.05)


def test_a_named_architecture_keeps_its_own_size():
    flags = make_plan(1000, "binary", None, None, ["--arch", "gin_virtual"]).flags
    assert "--encoder-layers" not in flags
    assert flags[-2:] == ("--arch", "gin_virtual")


@pytest.mark.parametrize(
    "extra", [["--save-dir=x"], ["--no-save"], ["--batch-size", "many"], ["--criterion=l1_loss"]]
)
def test_flags_that_would_break_the_run_are_refused(extra):
    with pytest.raises(InputError, match=extra[0].partition("=")[0]):
        make_plan(1000, "binary", None, None, extra)
