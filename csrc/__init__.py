"""The CUDA sources of the attention kernel. ``graphormer.ops.build`` compiles them."""
