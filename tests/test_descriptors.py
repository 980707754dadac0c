"""RDKit's descriptors, as further inputs of a network."""

import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import Descriptors

from graphormer import InputError, Predictor
from graphormer.data.descriptors import NAMES
from graphormer.data.molecules import featurise
from graphormer.nn.heads import DescriptorScale
from graphormer.nn.transfer import start_from

from .helpers import randomised, tiny_model
from .toy_table import SMILES

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"


def test_they_are_rdkits_and_stay_with_their_molecule_past_a_bad_one():
    graphs, *_ = featurise(["C", "?", ASPIRIN], descriptors=True)
    named = dict(zip(NAMES, graphs.descriptors[1], strict=True))
    theirs = Descriptors.CalcMolDescriptors(Chem.MolFromSmiles(ASPIRIN))
    theirs |= {"amw": theirs["MolWt"], "CrippenClogP": theirs["MolLogP"]}
    assert len(shared := named.keys() & theirs.keys()) > 45
    assert [named[name] for name in shared] == pytest.approx([theirs[x] for x in shared], 1e-5)


def test_they_are_standardised_and_cut_off_and_a_missing_one_is_the_mean():
    layer = DescriptorScale(2)
    layer.fit(torch.tensor([[1.0, np.nan], [3.0, np.nan], [np.nan, np.nan]]).sinh())
    found = layer(torch.tensor([[1.0, 0], [80, 0], [np.nan, np.nan]]).sinh())
    np.testing.assert_allclose(found, [[-1, 0], [4, 0], [0, 0]], atol=0.02)


def test_a_molecule_gets_its_own_in_any_batch():
    model = randomised(tiny_model(featurisation="canonical", descriptors=len(NAMES)))
    smiles = [*SMILES[::20], "[Na+].[Cl-]", "[H][H]", "*C", "[U]"]
    together = Predictor((model,)).predict(smiles)
    np.testing.assert_allclose(together, [model.predict([x])[0] for x in smiles], atol=1e-5)
    assert np.isfinite(together).all()
    model.descriptors = None
    assert np.abs(model.predict(smiles) - together).min() > 1e-4


def test_their_scale_is_not_rounded_with_the_weights():
    values = torch.tensor([[300.0], [301.0], [305.0]])
    (layer := DescriptorScale(1)).fit(values)
    expected = layer(values)
    assert layer.bfloat16()(values).equal(expected)


def test_fine_tuning_can_add_or_drop_them_but_not_under_the_same_output_layer(caplog):
    plain, described = tiny_model(), tiny_model(descriptors=len(NAMES))
    start_from(plain, described, with_output_layer=False)
    assert not caplog.text
    start_from(described, plain, with_output_layer=False)
    assert "add --descriptors on" in caplog.text
    for pretrained, model, needed in [(plain, described, "off"), (described, plain, "on")]:
        with pytest.raises(InputError, match=f"needs --descriptors {needed}"):
            start_from(pretrained, model, with_output_layer=True)
