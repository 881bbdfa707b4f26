"""How `snugalloc check` tries the adapters, in an installation whose Python side is made up.

tests/python/gpu/test_check.py has the real package and frameworks.
"""

import os
import shutil
import signal
import sys
import tempfile
import unittest
from pathlib import Path

from checking import Check, run_check
from command import COMMAND

PACKAGE = """
import os, torch
def install():
    assert os.environ["SNUGALLOC_CONF"] == "backend:auto,neighbours:off"
    torch.allocator = "snugalloc"
def active_memory(device):
    return torch.sizes[f"cuda:{device}"]
"""

TORCH = """
from types import SimpleNamespace
__version__, allocator, sizes, version = "9.8.7", "native", {}, SimpleNamespace()
cuda = SimpleNamespace(is_available=lambda: True, get_allocator_backend=lambda: allocator)
class arange:
    def __init__(self, count): self.count = count
    def cpu(self): return self
    def sum(self): return sum(range(self.count))
    def to(self, device):
        sizes[device] = 8 * self.count
        return self
"""


class Adapters(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        prefix, python = Path(folder.name), "python{}.{}".format(*sys.version_info)
        self.site = prefix / "lib" / python / "site-packages"
        package = self.site / "snugalloc"
        for each in (prefix / "bin", package / "bin", package / "_boot"):
            each.mkdir(parents=True)
        # Without its site folder, where real frameworks may be.
        starter = prefix / "bin" / python
        starter.write_text(f'#!/bin/sh\nexec "{sys.executable}" -BS "$@"\n')
        starter.chmod(0o755)
        (package / "_boot/sitecustomize.py").touch()
        shutil.copy("python/snugalloc/_check.py", package)
        self.command = shutil.copy(COMMAND, package / "bin")

    def check(self, package="", torch="", device="2", **how):
        (self.site / "snugalloc/__init__.py").write_text(PACKAGE + package)
        (self.site / "torch.py").write_text(TORCH + torch)
        return Check("--device", device, command=self.command, PYTHONPATH="", **how)

    def test_the_installations_own_python_allocates_with_settings_of_its_own(self):
        check = self.check(SNUGALLOC_CONF="hard_limit:1MiB")
        self.assertEqual(check.status, 0, check.json)
        self.assertIn("on device 2", check.result("PyTorch adapter")["detail"])
        self.assertIn("PyTorch adapter", check.features("passed"))
        self.assertEqual(check.result("CuPy adapter")["detail"], "it is not installed")
        self.assertEqual((check.facts("torch"), len(check.facts("Python"))), (["9.8.7"], 1))

    def test_an_adapter_is_no_safer_than_the_default_strategy(self):
        check = self.check(fault="events_pass_early")
        self.assertEqual(check.result("PyTorch adapter")["outcome"], "passed")
        self.assertIn("PyTorch adapter", check.features("failed"))

    def test_an_interrupt_ends_the_compiler_too(self):
        os.mkfifo(fifo := self.site / "fifo")
        compiler = (
            f"exec >{fifo}; echo started; kill -INT {{os.getppid()}}; /bin/sleep 30; echo survived"
        )
        (self.site / "snugalloc/__init__.py").write_text(
            f"import os\ndef install(): os.system(f'{compiler}')"
        )
        (self.site / "torch.py").write_text(TORCH)
        with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
            self.assertEqual(run_check(command=self.command).returncode, -signal.SIGINT)
            os.set_blocking(reader.fileno(), True)
            self.assertEqual(reader.read(), "started\n")

    def test_each_way_to_go_wrong(self):
        full = "def to(*_): raise RuntimeError('CUDA out of memory')\narange.to = to"
        for how, outcome, words in [
            ({"package": "def install(): raise OSError('no g++')"}, "failed", "not load: .*no g"),
            ({"package": "def install(): pass"}, "failed", "still on its allocator 'native'"),
            ({"package": "def install(): os.abort()"}, "failed", "signal 6"),
            ({"package": "def active_memory(device): return 0"}, "failed", "did not come from"),
            ({"torch": "arange.sum = lambda self: 1"}, "failed", "other numbers"),
            ({"torch": "cuda.is_available = lambda: False"}, "skipped", "finds no GPU"),
            ({"torch": "import its_library"}, "unchecked", "an import fails: .*its_library"),
            ({"torch": full}, "unchecked", "out of memory"),
            ({"fault": "full"}, "unchecked", "no device has room"),
        ]:
            with self.subTest(words):
                check = self.check(**how)
                result = check.result("PyTorch adapter")
                self.assertEqual(result["outcome"], outcome, result)
                self.assertRegex(result["detail"], words)
                self.assertEqual(check.status, {"failed": 1, "skipped": 0, "unchecked": 3}[outcome])


if __name__ == "__main__":
    unittest.main()
