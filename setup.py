"""Builds the Cython kernels. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# No -march: simd.h picks vector instructions at run time, so that one wheel runs everywhere.
FLAGS = [
    "-O3",
    "-g0",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=fast",
    "-Wno-psabi",
    "-Wno-attributes",
    "-Wno-sign-compare",
    "-Wno-unused-function",
]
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
    ["walker_ext/**/*.pyx"],
    include_dirs=["walker_ext"],
    depends=sorted(map(str, Path("walker_ext").glob("*.h"))),
    extra_compile_args=FLAGS,
)

if os.environ.get("KERNELS_ARE_BUILT"):
    setup()  # the Makefile built them in place, and an editable install would start again from nothing
elif __name__ == "__main__":  # and not one of Cython's worker processes
    cores = os.cpu_count()
    setup(
        ext_modules=cythonize([kernels], build_dir="build", compiler_directives=DIRECTIVES, nthreads=cores),
        options={"build_ext": {"parallel": cores}},
    )
