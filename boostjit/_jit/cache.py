"""A disk cache for the kernels' machine code, with one file for each kernel and signature.

Numba's own cache has three faults: it serves stale code after a callee in another file changes, it
fails permanently on a truncated file, and it can store the wrong code when two processes race.
This cache names its folder after a hash of the whole package's source, writes atomically,
checksums each file, and treats any failure as a miss. A platform wheel carries such files too.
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

from boostjit._jit import prebuilt

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_BUILD_HASH_DIGITS = 20
_FILE_NAME_DIGITS = 32
# Another build's folder is deleted once nothing has been written to it for this long.
_MAX_IDLE_SECONDS = 30 * 24 * 3600
# The names in `numba.config` that change the machine code. Others, such as the number of threads
# that joblib sets for its workers, must not cost a compile. Numba itself reports the processor.
_CODE_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUG_JIT",
    "DEBUG_NRT",
    "DEBUGINFO_DEFAULT",
    "DISABLE_INTEL_SVML",
    "ENABLE_PROFILING",
    "EXTEND_VARIABLE_LIFETIMES",
    "FULL_TRACEBACKS",
    "LLVM_REFPRUNE_FLAGS",
    "LLVM_REFPRUNE_PASS",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
)


def _hash_source(package: Path) -> str | None:
    """Hash the package's source, or return None if it has no source files."""
    # Skip hidden files: editors lock a file by creating a hidden, dangling symbolic link.
    sources = sorted(package.rglob("[!.]*.py"))
    if not sources:
        return None
    digest = hashlib.sha256()
    for path in sources:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _hash_build(source_hash: str) -> str:
    """Hash the source together with the versions of everything that compiles it."""
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    return hashlib.sha256(repr((source_hash, versions)).encode()).hexdigest()[:_BUILD_HASH_DIGITS]


# Computed at import: by the first compile, an upgrade may have replaced the running code's source.
_SOURCE_HASH = _hash_source(Path(__file__).parents[1])
_BUILD_HASH = _SOURCE_HASH and _hash_build(_SOURCE_HASH)


def cache_folder() -> Path | None:
    """Return the folder for this build's kernels, or None if they can't be cached.

    They can't if the user has no home folder, or without source files, as in a frozen program.
    """
    if _BUILD_HASH is None:
        return None
    try:
        root = os.environ.get("BOOSTJIT_CACHE_DIR") or platformdirs.user_cache_dir("boostjit")
        return Path(root).expanduser() / f"kernels-{_BUILD_HASH}"
    except (RuntimeError, KeyError):
        return None


class KernelCache(NullCache):
    """A replacement for the cache of one Numba dispatcher.

    `name` must identify the function's code within the package. A file holds a checksum followed by
    the pickled `CompileResult`, which Numba can only save and restore through private methods.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached `CompileResult` for a signature, or None on a miss."""
        # Initialize only the runtime. Numba's own cache loads the whole compiler here, which takes
        # longer than a small fit.
        rtsys.initialize(target_context)
        codegen = target_context.codegen()
        for path in filter(None, (self._path_in_wheel(sig, codegen), self._path(sig, codegen))):
            if (payload := _read_verified(path)) is not None:
                return CompileResult._rebuild(target_context, *pickle.loads(payload))  # noqa: SLF001
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Store the `CompileResult` for a signature, if that is possible."""
        path = self._path(sig, cres.codegen)
        # Dynamic globals are addresses that are valid in this process only.
        if path is not None and not cres.library.has_dynamic_globals:
            _write_atomically(path, dumps(cres._reduce()))  # noqa: SLF001

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        """Return the file for a signature with this processor and these settings, if any."""
        folder = cache_folder()
        return folder and folder / self._file_name(signature, codegen.magic_tuple())

    def _path_in_wheel(self, signature: Any, codegen: Any) -> Path | None:
        """Return where a wheel's own kernel would be, if this processor can run those."""
        target = prebuilt.target_for(codegen)
        if _SOURCE_HASH is None or target is None:
            return None
        return (
            prebuilt.ROOT / prebuilt.folder_name(_SOURCE_HASH) / self._file_name(signature, target)
        )

    def _file_name(self, signature: Any, target: tuple[str, str, str]) -> str:
        # Read the settings each time, as Numba does: they may be changed after the import.
        settings = [getattr(numba.config, name, None) for name in _CODE_SETTINGS]
        key = repr((self._name, str(signature), target, settings))
        return hashlib.sha256(key.encode()).hexdigest()[:_FILE_NAME_DIGITS]


def export_for_wheel(root: Path) -> None:
    """Copy the cache's kernels to `root`, which a wheel installs as `prebuilt.ROOT`."""
    source = cache_folder()
    assert source is not None
    assert _SOURCE_HASH is not None
    folder = root / prebuilt.folder_name(_SOURCE_HASH)
    folder.mkdir(parents=True)
    for path in source.iterdir():
        if (payload := _read_verified(path)) is not None:
            (folder / path.name).write_bytes(_checksum(folder / path.name, payload) + payload)


def _checksum(path: Path, payload: bytes) -> bytes:
    """Hash a payload with its file's name, so that one kernel can never pass for another."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _read_verified(path: Path) -> bytes | None:
    """Return a file's payload, or None if the file is unreadable or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum = content[:_CHECKSUM_BYTES]
    payload = content[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(path, payload) else None


def _write_atomically(path: Path, payload: bytes) -> None:
    """Write a payload with its checksum.

    Errors are ignored, since a read-only or full disk only costs the next process a compile.
    """
    temporary = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        if not path.parent.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _remove_idle_builds(path.parent.parent)
        temporary.write_bytes(_checksum(path, payload) + payload)
        temporary.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _remove_idle_builds(root: Path) -> None:
    for folder in root.glob("kernels-" + "[0-9a-f]" * _BUILD_HASH_DIGITS):
        with contextlib.suppress(OSError):  # another process may be removing it too
            if folder.stat().st_mtime < time.time() - _MAX_IDLE_SECONDS:
                shutil.rmtree(folder)
