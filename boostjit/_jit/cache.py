"""Machine code on disk: one checksummed file per kernel and signature.

Numba's own cache serves old code after a callee in another file changes, fails for ever on a
truncated file, and can store the wrong code when two processes race. This one names its folder
after the whole package's source, writes atomically, and treats any failure as a miss.
"""

import contextlib
import hashlib
import os
import pickle
import shutil
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_STAMP_LENGTH = 20
_KEEP_SECONDS = 30 * 24 * 3600


def _stamp(package: Path) -> str | None:
    """Hash everything, other than the processor, that decides what a kernel compiles to."""
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    digest = hashlib.sha256(repr((versions, numba.config.BOUNDSCHECK, numba.config.OPT)).encode())
    sources = sorted(package.rglob("[!.]*.py"))  # editors lock a file with a link to nowhere
    for path in sources:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:_STAMP_LENGTH] if sources else None


# Taken at import: by the first compile, an upgrade may have replaced the running code's source.
_STAMP = _stamp(Path(__file__).parents[1])


def cache_folder() -> Path | None:
    """There is none without a home folder, or without source files, as in a frozen program."""
    try:
        chosen = os.environ.get("BOOSTJIT_CACHE_DIR")
        root = Path(chosen or platformdirs.user_cache_dir("boostjit")).expanduser()
    except (RuntimeError, KeyError):
        return None
    return root / f"kernels-{_STAMP}" if _STAMP else None


def _create_folder(folder: Path) -> None:
    """Create this version's folder, and drop those of versions that have long been idle."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for other in folder.parent.glob("kernels-" + "[0-9a-f]" * _STAMP_LENGTH):
        with contextlib.suppress(OSError):  # another process may be doing the same
            if other.stat().st_mtime < time.time() - _KEEP_SECONDS:
                shutil.rmtree(other)


def _checksum(path: Path, payload: bytes) -> bytes:
    """It covers the file's place too, so that one kernel can never pass for another."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


class KernelCache(NullCache):
    """Stands in for a dispatcher's cache. `name` must identify the function's code."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder, key = cache_folder(), repr((self._name, str(signature), codegen.magic_tuple()))
        return folder and folder / hashlib.sha256(key.encode()).hexdigest()[:32]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own cache loads all of its compiler here, which takes longer than a small fit.
        rtsys.initialize(target_context)
        if (path := self._path(sig, target_context.codegen())) is None:
            return None
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if _checksum(path, payload) != checksum:
            return None
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._path(sig, cres.codegen)
        if path is None or cres.library.has_dynamic_globals:  # addresses of this process only
            return
        payload = dumps(cres._reduce())
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            if not path.parent.exists():
                _create_folder(path.parent)
            partial.write_bytes(_checksum(path, payload) + payload)
            partial.replace(path)
        except OSError:  # a read-only or full disk only costs the next process a compile
            with contextlib.suppress(OSError):
                partial.unlink()
