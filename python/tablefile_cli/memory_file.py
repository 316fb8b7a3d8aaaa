"""Anonymous files in memory. Unlike a pipe they cannot fill up, and unlike a temporary file they never reach a disk."""

import ctypes
import os
from typing import BinaryIO

from .errors import TableFileInfrastructureError

_MFD_CLOEXEC = 1


def create_memory_file(content: bytes = b"") -> BinaryIO:
    """A file that holds `content`, with its position at the start."""
    # conda's builds of Python have no os.memfd_create.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"tablefile", _MFD_CLOEXEC)
    if descriptor < 0:
        raise TableFileInfrastructureError(f"cannot create a memory file: {os.strerror(ctypes.get_errno())}")
    file = open(descriptor, "w+b")  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file


def format_descriptor_path(file: BinaryIO) -> str:
    """A path that opens `file` in this process, and in a child that inherits its descriptor."""
    return f"/proc/self/fd/{file.fileno()}"
