"""The `snugalloc` command, which is a program inside the package."""

import importlib.util
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _preload_pytorchs_hip() -> None:
    """A job uses the runtime that came with PyTorch, whose bugs may differ from the system's."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return
    torch = Path(spec.origin).parent
    for folder in (torch / "lib", torch.parent / "_rocm_sdk_core/lib"):
        if runtime := next(folder.glob("libamdhip64*.so*"), None):
            os.environ["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')}:{runtime}".lstrip(":")
            return


def main() -> NoReturn:
    # Python ignores these, and an ignored signal stays so across exec.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    if sys.argv[1:2] == ["check"]:
        _preload_pytorchs_hip()
    os.execv(Path(__file__).parent / "bin" / "snugalloc", ["snugalloc", *sys.argv[1:]])


if __name__ == "__main__":
    main()
