"""What each token starts as."""

from torch import Tensor, nn

from graphormer.data.batch import Batch
from graphormer.nn.ablations import LaplacianEncoding
from graphormer.nn.config import NetworkConfig
from graphormer.nn.embeddings import NodeEmbedding
from graphormer.nn.encodings import CentralityEncoding


class NodeInput(nn.Module):
    """``h_i = Σ_c atom[c, x_ic] + centrality_i``, as ``[T, width]``.

    The virtual node has one learned vector, and no other term: not even FLAG's ``perturbation``.
    """

    def __init__(
        self, config: NetworkConfig, edges: nn.Module | None = None, **more: nn.Module
    ) -> None:
        super().__init__()
        self.atom = NodeEmbedding(config)
        self.centrality = CentralityEncoding(config) if config.centrality_encoding == "on" else None
        self.laplacian = LaplacianEncoding(config) if config.laplacian_dim else None
        self.edges = edges
        self.more = nn.ModuleDict(more)
        self.virtual_node = nn.Embedding(1, config.encoder_embed_dim)

    def forward(self, batch: Batch, perturbation: Tensor | None = None) -> Tensor:
        h = self.atom.of_tokens(batch)
        if perturbation is not None:
            h = h + perturbation
        for encoding in (self.centrality, self.laplacian, self.edges, *self.more.values()):
            if encoding is not None:
                h = h + encoding(batch)
        virtual = self.virtual_node.weight.expand(len(batch.virtual_tokens), -1)
        return h.to(virtual.dtype).index_copy(0, batch.virtual_tokens, virtual)
