"""Processes that see only each other, and a driver that says what the test tells it to."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import unittest
import uuid
from pathlib import Path

from command import COMMAND

BUILD = COMMAND.resolve().parents[1]
MIB = 1 << 20
GIB = 1 << 30
GPU = "GPU-0a1b2c3d-0000-1111-2222-333344445555"

# A new title for the window, a line end, a C1 control, a change of direction, and broken UTF-8.
HOSTILE = b'\x1b]0;x\x07\n"\\\xc2\x9b\xe2\x80\xae\xff' + "é語".encode() + b"\xe8\xaa"
ESCAPED = r'\x1b]0;x\x07\x0a"\\\xc2\x9b\xe2\x80\xae\xffé語\xe8\xaa'


class Neighbourhood(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.name = str(uuid.uuid4())
        self.driver = ""  # As in tests/census/nvml_stand_in.cpp.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory())).resolve()

    def environment(self, **more):
        return {
            **os.environ,
            "SNUGALLOC_CONF": "",
            "SNUGALLOC_NEIGHBOURHOOD": self.name,
            "LD_LIBRARY_PATH": f"{BUILD}/nvml_stand_in:{BUILD}/driver_stand_in",
            "SNUG_TEST_NVML": self.driver,
            "LC_ALL": "C.UTF-8",
            **more,
        }

    def run(self, *arguments, **environment):
        return subprocess.run(
            [COMMAND.resolve(), *map(str, arguments)],
            env=self.environment(**environment),
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
        )

    def start(self, *command, env=None, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        process = subprocess.Popen(command, env=self.environment(**env or {}), **options)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def job(self, code, *arguments):
        """It has run `code`, in which `heap` is an Allocator of job.py's."""
        script = Path(__file__).with_name("job.py")
        job = self.start(sys.executable, script, BUILD / "lib" / "libsnugalloc.so", *arguments)
        tell(job, f"heap = Allocator(); {code}")
        return job

    def fake(self, identity, manner="sound", text="name", allocators=1):
        program = BUILD / "bin" / "snug_fake_neighbour"
        fake = self.start(program, identity, manner, text, str(allocators))
        assert fake.stdout.readline() == b"listening\n"
        return fake

    def stranger(self):
        """Not on snugalloc, and with a file open that looks like the driver's."""
        with (self.folder / "nvidiactl").open("w") as file:
            return self.start("sleep", "1000", stdout=file)


def tell(job, code):
    job.stdin.write(f"{code}\n".encode())
    job.stdin.flush()
    assert job.stdout.readline() == b"done\n"


def stop(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


class NeighbourhoodTest(unittest.TestCase):
    def setUp(self):
        self.here = Neighbourhood()
        self.addCleanup(self.here.close)

    def output(self, *arguments, **environment):
        done = self.here.run(*arguments, **environment)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def devices(self):
        return json.loads(self.output("top", "--json"))["devices"]

    def processes(self):
        (device,) = self.devices()
        return device["processes"]

    def assert_has(self, entry, **expected):
        self.assertEqual({key: entry[key] for key in expected}, expected)

    def assert_refused(self, words, *arguments):
        done = self.here.run(*arguments)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertIn(words, done.stderr)
