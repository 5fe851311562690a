"""Installs peers once into the user's cache folder, apart from the project's environment."""

import sys
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.processes import Command, program, run

CACHE = user_cache_path("enterprise-gateway") / "peers"


def python_peer(requirement: str, *others: str, python: str = sys.executable) -> Path:
    """Returns the interpreter of an environment that holds the pinned packages."""
    folder = CACHE / requirement.replace("==", "-")
    uv = program("uv")
    _install(
        folder,
        [uv, "venv", "--clear", "--no-project", "--python", python, folder],
        [uv, "pip", "install", "--python", folder, requirement, *others],
    )
    return folder / "bin" / "python"


def npm_peer(package: str, version: str) -> Path:
    """Returns the package's folder."""
    folder = CACHE / f"{Path(package).name}-{version}"
    options = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
    _install(
        folder, [program("npm"), "install", *options, "--prefix", folder, f"{package}@{version}"]
    )
    return folder / "node_modules" / package


def _install(folder: Path, *commands: Command) -> None:
    receipt = folder / ".installed"
    if receipt.exists() and receipt.read_text() == repr(commands[-1]):
        return
    print(f"Installing into {folder}", file=sys.stderr)
    for command in commands:
        run(command)
    receipt.write_text(repr(commands[-1]))
