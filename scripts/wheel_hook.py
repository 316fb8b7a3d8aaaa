"""Adds the binary, DuckDB's library, the completions and the man page to the wheel."""

import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# DuckDB's library needs the libstdc++ that came with this glibc.
MIN_GLIBC_MINOR = 28


class WheelBuildHook(BuildHookInterface[Any]):
    """Packages the files in TABLEFILE_BIN_DIR. If that variable is not set, builds the binary first."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        configured_directory = os.environ.get("TABLEFILE_BIN_DIR")
        if not configured_directory:
            subprocess.run(["make", "build"], cwd=root, check=True)
        binary_directory = root / (configured_directory or "target/release")
        binary_paths = [binary_directory / "tablefile", binary_directory / "libduckdb.so"]

        self.temp_dir = tempfile.TemporaryDirectory()
        share_directory = Path(self.temp_dir.name)
        subprocess.run([root / "scripts/write-share", binary_paths[0], share_directory], check=True)
        build_data["shared_data"][str(share_directory)] = "share"
        build_data["force_include"].update({str(path): f"tablefile_cli/bin/{path.name}" for path in binary_paths})
        duckdb_directory = Path(os.environ.get("DUCKDB_LIB_DIR", root / "target/duckdb"))
        build_data["force_include"][str(duckdb_directory / "LICENSE")] = "tablefile_cli/bin/LICENSE.duckdb"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_2_{find_required_glibc_minor(binary_paths)}_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.temp_dir.cleanup()


def find_required_glibc_minor(binary_paths: list[Path]) -> int:
    """The minor version of the newest glibc whose symbols `binary_paths` reference."""
    minor_versions = (
        int(minor) for path in binary_paths for minor in re.findall(rb"GLIBC_2\.(\d+)", path.read_bytes())
    )
    return max(MIN_GLIBC_MINOR, *minor_versions)
