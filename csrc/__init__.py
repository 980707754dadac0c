"""The kernels' sources. ``graphormer.ops.build`` compiles the CUDA, and ``setup.py`` ``cpu/``."""
