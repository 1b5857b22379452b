"""Reading and writing a model's text."""

import codecs
import contextlib
import os
import shutil
import uuid
from pathlib import Path
from typing import TypeAlias

from boostjit.formats.checks import ModelFileError

FilePath: TypeAlias = str | os.PathLike[str]
MAX_BYTES = 2**31


def read_text(path: FilePath) -> str:
    content, size = bytearray(), Path(path).stat().st_size
    with Path(path).open("rb") as file:  # piece by piece, since a pipe doesn't tell its size
        while max(size, len(content)) <= MAX_BYTES and (piece := file.read(2**20)):
            content += piece
    if max(size, len(content)) > MAX_BYTES:
        raise ModelFileError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    try:
        # Windows PowerShell's `>` writes UTF-16.
        return content.decode("utf-16" if content.startswith(codecs.BOM_UTF16_LE) else "utf-8")
    except UnicodeDecodeError:
        raise ModelFileError("it isn't UTF-8 text; open a pickle with pickle.load") from None


def write_atomically(path: FilePath, text: str) -> None:
    """Whatever goes wrong, `path` holds either all of `text` or what it held before."""
    content = text.encode()
    if len(content) > MAX_BYTES:
        raise ValueError(f"The model is over the limit of {MAX_BYTES // 2**30} GiB for a file.")
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
        target.write_bytes(content)
        return
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            with contextlib.suppress(OSError):
                shutil.copymode(target, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
