"""Starting a network from a pretrained one's weights."""

import logging

from graphormer.data.graphs import CUSTOM
from graphormer.errors import InputError, listing
from graphormer.nn.config import INPUTS, SWITCHES, differences
from graphormer.nn.model import Network

logger = logging.getLogger(__name__)

_OUTPUT_LAYER = ("head.weight", "head.bias", "head.out.weight")


def start_from(pretrained: Network, model: Network, with_output_layer: bool) -> None:
    """Copy each weight that both have. Their shapes must agree, but their encodings need not."""
    found = differences(pretrained.config, model.config)
    if CUSTOM not in (pretrained.config.featurisation, model.config.featurisation):
        found.pop("featurisation", None)  # the features mean the same in any order of the atoms
    # Descriptors join the network only at its end, so only the output layer relies on them.
    if found.pop("descriptors", None) and (with_output_layer or pretrained.descriptors):
        state = "on" if pretrained.descriptors else "off"
        if with_output_layer:
            raise InputError(f"the pretrained output layer needs --descriptors {state}")
        logger.warning("the pretrained model reads descriptors; to keep that, add --descriptors on")
    switches, inputs = ([found.pop(n) for n in names if n in found] for names in (SWITCHES, INPUTS))
    if found:
        raise InputError(
            f"the pretrained model does not fit --arch and its flags:{listing([*found.values()])}\n"
            "Use --arch graphormer, or for a baseline --arch message_passing, without those flags, "
            "to take the checkpoint's architecture"
        )
    if switches:
        logger.warning(
            "the encodings differ from the pretrained model's:%s\nIts layers have learned to rely "
            "on their own encodings, so the result shows the harm of the change, and not what an "
            "encoding is worth. For an ablation, pretrain with the same switches",
            listing(switches),
        )
    if inputs:
        logger.warning(
            "the features may not mean what they meant in pretraining:%s\nIf they do not, the "
            "pretrained embeddings are no better than random ones",
            listing(inputs),
        )
    own = model.state_dict()
    shared = {
        name: weight
        for name, weight in pretrained.state_dict().items()
        if name in own and own[name].shape == weight.shape
        if with_output_layer or name not in _OUTPUT_LAYER
    }
    model.load_state_dict(own | shared)
    output_layer = "its own" if with_output_layer else "a new"
    logger.info("starting from the pretrained model, with %s output layer", output_layer)
