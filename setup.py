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
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}

# For .ci/check-memory. That build never leaves this machine, so one copy of each kernel will do.
CHECKED = bool(os.environ.get("KERNELS_ARE_CHECKED"))
SANITIZERS = ["-fsanitize=address,bounds", "-fno-sanitize-recover=all"] if CHECKED else []
CHECKED_FLAGS = [
    "-O1",
    "-g1",
    "-march=native",
    "-Dtarget_clones(...)=noinline",
    "-fno-sanitize-address-use-after-scope",
]

kernels = Extension(
    "*",
    ["walker_ext/**/*.pyx"],
    include_dirs=["walker_ext"],
    depends=sorted(map(str, Path("walker_ext").glob("*.h"))),
    extra_compile_args=[*FLAGS, *SANITIZERS, *CHECKED_FLAGS] if CHECKED else FLAGS,
    extra_link_args=SANITIZERS,
)

if os.environ.get("KERNELS_ARE_BUILT"):
    setup()  # the Makefile built them in place, and an editable install would start again from nothing
elif __name__ == "__main__":  # and not one of Cython's worker processes
    cores, folder = os.cpu_count(), "build/checked/sources" if CHECKED else "build"
    directives = DIRECTIVES | {
        "boundscheck": CHECKED,
        "initializedcheck": CHECKED,
        "show_performance_hints": not CHECKED,
    }
    setup(
        ext_modules=cythonize([kernels], build_dir=folder, compiler_directives=directives, nthreads=cores),
        options={"build_ext": {"parallel": cores}},
    )
