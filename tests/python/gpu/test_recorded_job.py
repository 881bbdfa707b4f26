"""A real PyTorch job under `snugalloc run --record`, and its replay."""

import json
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="no PyTorch")

JOB = Path(__file__).parent / "programs" / "recorded.py"
STEP, USE, FAILURE, POOL, CAPTURE, SLEEP = 4, 9, 12, 13, 14, 16


def records(file):
    """The type and the bytes of each, by the format as docs/recording.md gives it."""
    data, at = file.read_bytes(), 12
    while at < len(data):
        size, checksum = (int.from_bytes(data[i : i + 4], "little") for i in (at, at + 4))
        chunk = data[at + 12 : at + 12 + size]
        assert zlib.crc32(chunk) == checksum
        at += 12 + size
        while chunk:
            yield chunk[0], chunk[2 : 2 + chunk[1]]
            chunk = chunk[2 + chunk[1] :]


@pytest.fixture
def run_job(own_box):
    def run(*arguments, settings="", status=0):
        command = [own_box.command, "run", "--record", "job.snug", "--", sys.executable, JOB]
        done = own_box.execute(*command, *arguments, SNUGALLOC_CONF=settings, status=status)
        return json.loads(done.stdout.splitlines()[-1])["peak_live"], done.stderr

    return run


def replayed_peak(own_box, backend):
    done = own_box.execute(own_box.command, "replay", "--json", "--backend", backend, "job.snug")
    assert "cut short" not in done.stdout + done.stderr
    return json.loads(done.stdout)["peak_live_bytes"]


def test_a_replay_has_the_jobs_own_peak(own_box, run_job):
    peak, _ = run_job()
    assert replayed_peak(own_box, "sim") == replayed_peak(own_box, "cuda") == peak > 256 << 20

    found = list(records(own_box.folder / "job.snug"))
    types = [each for each, _ in found]
    assert {USE, CAPTURE, SLEEP} <= set(types)
    assert types.count(STEP) == 4
    assert any(each == POOL and fields.endswith(b"weights") for each, fields in found)


def test_a_job_that_runs_out_leaves_its_failed_request(own_box, run_job):
    peak, said = run_job(str(1 << 31), settings="hard_limit:2G", status=1)
    assert "out of memory" in said
    failures = [fields for each, fields in records(own_box.folder / "job.snug") if each == FAILURE]
    # Heap 0, and then 2^31 in groups of seven bits.
    assert failures
    assert all(fields.startswith(b"\x00\x80\x80\x80\x80\x08") for fields in failures)
    assert replayed_peak(own_box, "sim") >= peak
