"""The model against what Microsoft's v2 code computes with two small, random checkpoints."""

import json
from pathlib import Path

import pytest
import torch

from graphormer.checkpoint import reading

from .helpers import tiny_model

VECTORS = Path(__file__).parent / "data/parity"
EXPECTED = json.loads((VECTORS / "expected.json").read_text())

# Parts of our parameters' names, and of Microsoft's, to be replaced in this order.
NAMES = {
    "encoder.": "encoder.graph_encoder.",
    "node_input.atom": "graph_node_feature.atom_encoder",
    "node_input.centrality.z_in": "graph_node_feature.in_degree_encoder",
    "node_input.centrality.z_out": "graph_node_feature.out_degree_encoder",
    "node_input.virtual_node": "graph_node_feature.graph_token",
    "spatial_encoding.b": "graph_attn_bias.spatial_pos_encoder",
    "spatial_encoding.virtual_node": "graph_attn_bias.graph_token_virtual_distance",
    "edge_encoding.edge": "graph_attn_bias.edge_encoder",
    "edge_encoding.w": "graph_attn_bias.edge_dis_encoder.weight",
    "input_norm": "emb_layer_norm",
    "attention.qkv": "self_attn.{}_proj",
    "attention.out": "self_attn.out_proj",
    "attention_norm": "self_attn_layer_norm",
    "ffn.0": "fc1",
    "ffn.3": "fc2",
    "ffn_norm": "final_layer_norm",
    "head.hidden": "encoder.lm_head_transform_weight",
    "head.norm": "encoder.layer_norm",
    "head.out": "encoder.embed_out",
    "head.bias": "encoder.lm_output_learned_bias",
}


def load_microsofts(name):
    with reading(VECTORS / f"{name}.pt") as state:
        theirs = state["model"]
    model = tiny_model(
        "graphormer_base",
        pre_layernorm=name == "pre_ln",
        encoder_embed_dim=12,
        encoder_ffn_embed_dim=20,
        encoder_attention_heads=3,
        hop_matrices=8,
    )
    for key, tensor in model.state_dict().items():
        for ours, replacement in NAMES.items():
            key = key.replace(ours, replacement)
        parts = [key.format(part) for part in "qkv"] if "{}" in key else [key]
        tensor.copy_(torch.cat([theirs[part] for part in parts]).view_as(tensor))
    return model.eval()


@pytest.mark.parametrize("name", ["post_ln", "pre_ln"])
def test_predictions_and_gradients(name):
    model = load_microsofts(name)
    predictions = model(model.batch(EXPECTED["smiles"]))
    predictions.sum().backward()
    found = {
        "prediction": predictions.detach()[:, 0],
        "grad_spatial_rows_1_to_8": model.encoder.spatial_encoding.b.weight.grad[1:9],
        "grad_hop_matrices_first_5": model.encoder.edge_encoding.w.grad[:5],
    }
    expected = {key: torch.tensor(values) for key, values in EXPECTED[name].items()}
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
