"""The checkpoints of Microsoft's v2 release, in this package's terms."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from graphormer.errors import InputError
from graphormer.nn.config import GraphormerConfig
from graphormer.targets import Targets, numbered_names

DOWNLOAD_NAMES = (
    "pcqm4mv1_graphormer_base",
    "pcqm4mv2_graphormer_base",
    "pcqm4mv1_graphormer_base_for_molhiv",
)
NO_3D = "Microsoft's 3D model (graphormer3d, is2re, mae_deltapos) is not supported"

_UNREACHABLE_ROW = 511

# Parts of our parameters' names, and of Microsoft's, to be replaced in this order.
_NAMES = {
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


def has_their_names(weights: Mapping[str, Any]) -> bool:
    return "encoder.graph_encoder.graph_node_feature.atom_encoder.weight" in weights


def translate_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The configuration's fields for those of Microsoft's flags that have other names there."""
    tables = {  # the field, and the rows that it has beyond the flag's count
        "num_atoms": ("atom_rows", 1),
        "num_edges": ("edge_rows", 1),
        "num_in_degree": ("degree_rows", 0),
        "num_out_degree": ("out_degree_rows", 0),
        "num_spatial": ("spatial_rows", 0),
        "num_edge_dis": ("hop_matrices", 0),
    }
    found = {field: flags[name] + more for name, (field, more) in tables.items() if name in flags}
    if flags.get("edge_type", "multi_hop") != "multi_hop":
        found["edge_encoding"] = "bonds"
    return found


def read_arguments(arguments: Any) -> tuple[GraphormerConfig, Targets]:
    """What the model is, from the run's flags, which its checkpoint keeps as ``cfg.model``."""
    if not isinstance(arguments, Namespace) or "num_edge_dis" not in arguments:
        raise InputError("the checkpoint is not Graphormer's, or has lost its settings")
    flags = vars(arguments)
    alike = (
        *("encoder_layers", "encoder_embed_dim", "encoder_ffn_embed_dim"),
        *("encoder_attention_heads", "activation_fn", "multi_hop_max_dist", "spatial_pos_max"),
        *("dropout", "attention_dropout", "act_dropout"),
    )
    # PyTorch Geometric's own sets number their categories in other ways than OGB.
    has_own_features = flags["dataset_source"] != "ogb" and not flags.get("user_data_dir")
    config = GraphormerConfig(
        style="v2",
        pre_layernorm=flags.get("pre_layernorm", False),
        input_dropout=flags["dropout"],
        featurisation="custom" if has_own_features else "ogb",
        **{name: flags[name] for name in alike},
        **translate_flags(flags),
    )
    outputs, criterion = flags["num_classes"], flags["criterion"].removesuffix("_with_flag")
    if criterion == "multiclass_cross_entropy":
        return config, Targets(numbered_names(1), "multiclass", outputs)
    names = numbered_names(outputs)
    return config, Targets(names, "binary" if criterion == "binary_logloss" else "regression")


def translate_weights(
    theirs: Mapping[str, Tensor], like: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """A state dict with the names and shapes of ``like``. What they never read is left out."""
    ours = {}
    for name, tensor in like.items():
        key = name
        for part, replacement in _NAMES.items():
            key = key.replace(part, replacement)
        parts = [key.format(part) for part in "qkv"] if "{}" in key else [key]
        ours[name] = torch.cat([theirs[part] for part in parts]).view_as(tensor)
    if len(b := ours["encoder.spatial_encoding.b.weight"]) > _UNREACHABLE_ROW:
        b[-1] = b[_UNREACHABLE_ROW]
    if "encoder.edge_encoding.w" not in ours:  # without hops, their edge rows lie one lower
        edges = ours["encoder.edge_encoding.edge.weight"]
        edges.copy_(edges.roll(1, 0))
    return ours
