"""Runs `snugalloc check` on the stand-ins for the drivers."""

import json
import os
import subprocess

from command import COMMAND

BUILD = COMMAND.resolve().parents[1]


def run_check(*options, command=COMMAND, fault="", **variables):
    """With no Python on the path, so that this machine's frameworks play no part."""
    stand_ins = ("driver_stand_in", "hip_stand_in", "nvml_stand_in")
    env = {name: value for name, value in os.environ.items() if not name.startswith("SNUGALLOC_")}
    env |= {
        "LD_LIBRARY_PATH": ":".join(str(BUILD / each) for each in stand_ins),
        "PATH": str(BUILD / "nowhere"),
        "ONEAPI_DEVICE_SELECTOR": "*:cpu",
        "SNUG_TEST_FAULT": fault,
        "SNUG_TEST_NVML": "",
    }
    return subprocess.run(
        [command, "check", *options], env=env | variables, capture_output=True, text=True
    )


class Check:
    """One run, as its JSON tells it."""

    def __init__(self, *options, **how):
        done = run_check("--json", *options, **how)
        assert done.stdout and not done.stderr, done.stderr
        self.status, self.json = done.returncode, json.loads(done.stdout)

    def result(self, name, device=None, peer=None):
        key = {"name": name, "device": device, "peer": peer}
        (found,) = (each for each in self.json["checks"] if key.items() <= each.items())
        return found

    def named(self, outcome):
        return {each["name"] for each in self.json["checks"] if each["outcome"] == outcome}

    def features(self, outcome):
        """Each with its devices."""
        rows = self.json["features"]
        return {each["name"]: each["devices"] for each in rows if each["outcome"] == outcome}

    def facts(self, name):
        return [each["value"] for each in self.json["system"] if each["name"] == name]
