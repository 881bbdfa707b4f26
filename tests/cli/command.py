"""Runs the snugalloc command on files that a test makes."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

COMMAND = Path(os.environ.get("SNUG_BUILD", "build")) / "bin" / "snugalloc"


def run(*arguments, settings=""):
    env = {**os.environ, "SNUGALLOC_CONF": settings, "CUDA_VISIBLE_DEVICES": ""}
    env |= {"ROCR_VISIBLE_DEVICES": "", "ONEAPI_DEVICE_SELECTOR": "*:cpu"}
    return subprocess.run([COMMAND, *arguments], env=env, capture_output=True, text=True)


def run_on(content, subcommand, *options):
    """The file's name says nothing of its format."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        return run(subcommand, file.name, *options)


class FileTest(unittest.TestCase):
    def output(self, content, subcommand, *options):
        done = run_on(content, subcommand, *options, "--json")
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def replay(self, content, *options):
        return self.output(content, "replay", "--backend", "sim", *options)

    def assert_figures(self, result, **expected):
        self.assertEqual({key: result[key] for key in expected}, expected)

    def assert_refused(self, content, words, *options):
        done = run_on(content, "replay", "--backend", "sim", *options)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertRegex(done.stderr, words)
