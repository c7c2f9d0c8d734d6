"""Builds the Cython kernels. Everything else about the package is in pyproject.toml."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup

# No -march: simd.h picks vector instructions at run time, so that one wheel runs everywhere.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast", "-Wno-psabi"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}

kernels = Extension(
    "*",
    ["walker_ext/*.pyx"],
    include_dirs=["walker_ext"],
    depends=["walker_ext/simd.h"],
    extra_compile_args=FLAGS,
)
setup(
    ext_modules=cythonize([kernels], build_dir="build", compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
