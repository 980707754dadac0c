"""The fast training step: flat buffers, 16-bit weights, fused layers and CUDA graphs.

None of it changes what is learned, and the model knows nothing of it. ``step.py`` joins the parts.
"""
