"""The `tablefile` command, which execs the binary. It is outside the package to keep start-up time low."""

import os
import sys


def get_binary_path() -> str:
    """The path of the binary: TABLEFILE_BINARY if it is set, or else the one in the wheel."""
    bundled_path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "tablefile_cli", "bin", "tablefile")
    return os.environ.get("TABLEFILE_BINARY") or bundled_path


def main() -> None:
    os.execv(get_binary_path(), ["tablefile", *sys.argv[1:]])
