"""Maps the top-level folders into one package, and compiles the Cython extension."""

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

MAPPED = {f"graphormer.{folder}": folder for folder in ("tasks", "criterions", "csrc")}

setup(
    packages=[*find_packages(include=["graphormer", "graphormer.*"]), *MAPPED],
    package_dir={"graphormer": "graphormer", **MAPPED},
    package_data={
        "graphormer": ["py.typed"],
        "graphormer.data": ["*.pyi", "*.pyx"],
        "graphormer.csrc": ["*.cu", "*.cuh", "*.cpp", "*.h"],
    },
    ext_modules=cythonize(
        Extension(
            "graphormer.data._packing",
            ["graphormer/data/_packing.pyx"],
            extra_compile_args=["-O3"],  # vectorises Floyd-Warshall's inner loop
        ),
        build_dir="build",
    ),
)
