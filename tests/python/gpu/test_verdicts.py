"""The verdict on files that PyTorch writes as it runs out, against the job run on snugalloc."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="no PyTorch")

JOB = Path(__file__).parent / "programs" / "fragmenting.py"


@pytest.mark.parametrize(
    ("request_mib", "blame", "would_fit"), [(2400, "fragmentation", True), (9000, "demand", False)]
)
def test_it_says_what_snugalloc_then_does(own_box, request_mib, blame, would_fit):
    def output(*command):
        return own_box.execute(*command).stdout

    job = (sys.executable, JOB, str(request_mib))
    native = json.loads(output(*job).splitlines()[-1])
    assert native["failed"]
    for file in ("job.pickle", "job.json"):
        result = json.loads(output(own_box.command, "fit", file, "--json"))
        assert (result["verdict"]["blame"], result["verdict"]["would_fit"]) == (blame, would_fit)
        # A profile has the sizes of blocks, and not of requests.
        slack = 0 if file == "job.pickle" else 2 << 20
        assert 0 <= result["peak_live_bytes"] - native["peak_live"] <= slack

    ours = json.loads(output(own_box.command, "run", "--", *job).splitlines()[-1])
    assert ours["failed"] != would_fit
