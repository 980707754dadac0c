"""Maps the top-level folders into one package, and compiles the Cython extensions."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

MAPPED = {f"graphormer.{folder}": folder for folder in ("tasks", "criterions", "csrc")}

PACKING = Extension(
    "graphormer.data._packing",
    ["graphormer/data/_packing.pyx"],
    # Floyd-Warshall's inner loop must be vectorised. Inlined behind all of pack's error checks,
    # it looks to GCC as if it seldom ran, and packing takes half as long again.
    extra_compile_args=["-O3", "-fno-inline-functions-called-once"],
)
STRUCTURE = Extension(
    "graphormer.data._structure", ["graphormer/data/_structure.pyx"], extra_compile_args=["-O3"]
)
RDKIT_BINARY = Extension("graphormer.data._rdkit_binary", ["graphormer/data/_rdkit_binary.pyx"])
CPU_KERNELS = Extension(
    "graphormer.ops._cpu",
    ["graphormer/ops/_cpu.pyx"],
    include_dirs=["csrc"],
    depends=sorted(map(str, Path("csrc/cpu").glob("*.h"))),
    # The ABI warning is about passing vectors to functions, all of which are inlined.
    extra_compile_args=["-O3", "-std=c++17", "-ffp-contract=fast", "-fopenmp", "-Wno-psabi"],
    extra_link_args=["-fopenmp"],
)

setup(
    packages=[*find_packages(include=["graphormer", "graphormer.*"]), *MAPPED],
    package_dir={"graphormer": "graphormer", **MAPPED},
    package_data={
        "graphormer": ["py.typed"],
        "graphormer.data": ["*.pyi", "*.pyx"],
        "graphormer.ops": ["*.pyi", "*.pyx"],
        "graphormer.report": ["templates/*.html"],
        "graphormer.csrc": ["*.cu", "*.cuh", "*.cpp", "*.h", "cpu/*.h"],
    },
    ext_modules=cythonize([PACKING, STRUCTURE, RDKIT_BINARY, CPU_KERNELS], build_dir="build"),
)
