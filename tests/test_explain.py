from itertools import combinations
from math import comb

import numpy as np
import pytest
import torch

from graphormer import Predictor, Targets
from graphormer.prediction.attribution import distance_bias, explain
from graphormer.report import drawing

from .helpers import SWITCHES, randomised, tiny_model
from .models import BINARY, MULTICLASS, REGRESSION, command, exported, random_model, refusal
from .pages import HOSTILE, Page

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"


@pytest.mark.parametrize("targets", [REGRESSION, BINARY, MULTICLASS])
def test_contributions_add_up_to_the_prediction(targets):
    model = random_model(targets, networks=2)
    found = explain(model, ASPIRIN)
    total = found.base + found.contributions.sum(0)
    np.testing.assert_allclose(total, model.predict([ASPIRIN])[0], atol=1e-5)


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_with_every_atom_hidden_nothing_of_the_molecule_is_left(switches):
    model = Predictor((randomised(tiny_model(**switches)),))
    assert explain(model, "C").base == pytest.approx(explain(model, "N#CC=O").base, abs=1e-5)


def test_contributions_are_the_shapley_values_of_the_definition():
    """Without encodings of structure, to hide an atom is to leave it out of the graph."""
    network = randomised(tiny_model(**SWITCHES[0]))
    features = network.batch(["NC(=O)F"]).node_features[1:].numpy()

    def worth(atoms):
        return network.predict([{"x": features[[*atoms]]}])[0, 0] if atoms else found.base[0]

    found = explain(Predictor((network,)), "NC(=O)F")
    exact = [
        sum(
            (worth([*others, atom]) - worth(others)) / (4 * comb(3, size))
            for size in range(4)
            for others in combinations(set(range(4)) - {atom}, size)
        )
        for atom in range(4)
    ]
    np.testing.assert_allclose(found.contributions[:, 0], exact, atol=0.1 * np.ptp(exact))


def test_like_atoms_share_equally():
    assert np.ptp(explain(random_model(), "c1ccccc1").contributions, axis=0).max() == 0


def test_the_plotted_bias_is_the_one_that_attention_gets():
    (network,) = (model := random_model()).networks
    with torch.no_grad():
        from_first_atom = network.encoder.spatial_encoding(network.batch(["CCCC"])).view(5, 5, -1)[
            1
        ]
    np.testing.assert_array_equal(distance_bias(model, 3), from_first_atom[1:])


@pytest.mark.parametrize(
    ("targets", "heading"),
    [(Targets((HOSTILE,)), HOSTILE), (BINARY, "P(y = active)"), (MULTICLASS, "P(y = ")],
)
def test_the_page_has_the_molecule_and_the_bias_and_keeps_text_as_text(tmp_path, targets, heading):
    model = random_model(targets)
    command("explain", exported(model, tmp_path), ASPIRIN, "-o", tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert heading in page.text
    assert f"{model.predict([ASPIRIN]).max():.4g}" in page.text
    assert "script" not in page.tags
    assert "attention bias" in page.picture_text()
    assert len(page.pictures) == 1 + (drawing._library() is not None)


def test_a_machine_that_cannot_draw_still_gets_the_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "_library", lambda: None)
    command("explain", exported(random_model(), tmp_path), "CN", "-o", tmp_path / "a.html")
    assert "N2" in Page(tmp_path / "a.html").text


def test_what_cannot_be_explained_is_refused(tmp_path):
    model, out = exported(random_model(), tmp_path), ("-o", tmp_path / "a.html")
    assert "not valid SMILES" in refusal("explain", model, "C(", *out)
    assert "over the limit of 200" in refusal("explain", model, "C" * 201, *out)
    assert "predicts 'y', 'z', not 'x'" in refusal("explain", model, "C", *out, "--target", "x")
    baseline = exported(Predictor((tiny_model("gin_virtual"),)), tmp_path / "gin")
    assert "only a Graphormer" in refusal("explain", baseline, "C", *out)
