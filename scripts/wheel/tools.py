"""Running programs, and getting files from PyPI."""

import fnmatch
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).absolute().parents[2]


def run(*command: object) -> str:
    """Returns what it printed, which is shown only if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}{words} ended with status {done.returncode}")
    return done.stdout


def module(*command: object) -> str:
    return run(sys.executable, "-m", *command)


def unpack(package: str, folder: Path, *patterns: str) -> Path:
    """Unpacks parts of a wheel, without its dependencies."""
    with tempfile.TemporaryDirectory() as download:
        module("pip", "download", "--no-deps", "--only-binary=:all:", "--dest", download, package)
        (file,) = Path(download).iterdir()
        with zipfile.ZipFile(file) as wheel:
            names = [name for each in patterns for name in fnmatch.filter(wheel.namelist(), each)]
            wheel.extractall(folder, names)
    return folder
