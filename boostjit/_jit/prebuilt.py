"""Which processes can use the kernels that a platform wheel carries.

They are compiled for x86-64-v3, which has AVX2 and FMA, and runs them as fast as later levels do.
"""

import hashlib
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

ROOT = Path(__file__).parent / "machine_code"  # it exists only in such a wheel

CPU_NAME = "x86-64-v3"
_FEATURES = (
    *("+cx16", "+popcnt", "+sahf", "+sse3", "+sse4.1", "+sse4.2", "+ssse3"),
    *("+avx", "+avx2", "+bmi", "+bmi2", "+f16c", "+fma", "+lzcnt", "+movbe", "+xsave"),
)
CPU_FEATURES = ",".join(_FEATURES)


def folder_name(source_hash: str) -> str:
    """Return the name of the folder for this source and these libraries.

    Unlike the cache's, it ignores what can't change the binary interface: Python's patch release
    and compiler, and NumPy's minor version.
    """
    python = (sys.implementation.cache_tag, getattr(sys, "abiflags", ""))
    versions = (numba.__version__, llvmlite.__version__, np.__version__.partition(".")[0])
    return hashlib.sha256(repr((source_hash, python, versions)).encode()).hexdigest()[:20]


def target_for(codegen: Any) -> tuple[str, str, str] | None:
    """Return Numba's description of the wheel's processor, or None if this one lacks a feature."""
    triple, _cpu_name, features = codegen.magic_tuple()
    return (triple, CPU_NAME, CPU_FEATURES) if set(_FEATURES) <= set(features.split(",")) else None
