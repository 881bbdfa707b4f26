"""Two PyTorch processes share what is left of a card. The runs are bench/neighbours.py's."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[3] / "bench"))
import neighbours_runs as runs
from neighbours_rig import VARIANTS, Rig
from neighbours_runs import MIB, TURN

ROOM = 8192 * MIB
CACHED = ROOM * 9 // 10
WANTED = ROOM * 6 // 10
TRAINING = [("small_training", {"rows": rows}) for rows in (32768, 24576)]
MODELS = [("small_answering", {"seed": seed, "turn": TURN}) for seed in (1, 2)]

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="no torch")


@pytest.fixture(scope="module")
def rig(package):
    with Rig(package / "bin" / "snugalloc", list(VARIANTS), libraries=[]) as started:
        yield started


def values(run):
    assert run["outcome"] == "complete", run["message"]
    return [step["value"] for step in run["steps"]]


def take(rig, variant, size=WANTED, piece=WANTED, stopped=False):
    with rig.using(variant), rig.card.filled_but_for(ROOM):
        found = runs.take_beside_cache(rig.pairs[variant], CACHED, size, piece, stopped)
    assert found["before"]["held"] >= CACHED
    assert found["after"]["allocations"] > 0
    assert found["after"]["intact"]
    return found


def train_in_turns(rig, variant, free):
    with (
        rig.using(variant),
        rig.card.filled_but_for(free),
        runs.running(rig.pairs[variant], TRAINING) as shared,
    ):
        shared.in_turns(6, 1)
    return shared.runs


class TestWholeCard:
    @pytest.mark.parametrize("piece", [WANTED, 64 * MIB], ids=["one_tensor", "many_tensors"])
    def test_a_process_gets_anothers_cache_at_its_first_try(self, rig, piece):
        found = take(rig, "plain", piece=piece)
        assert found["outcome"] == "complete", found.get("message")
        assert found["after"]["held"] < CACHED - WANTED / 2

    def test_natively_it_does_not(self, rig):
        assert take(rig, "native")["outcome"] == "out of memory"

    def test_the_error_names_a_neighbour_that_is_stopped(self, rig):
        found = take(rig, "plain", stopped=True)
        assert found["outcome"] == "out of memory"
        assert "Other processes on this device: " in found["message"]
        # The driver's figure is there only if it counts processes by this system's numbers.
        pid = rig.pairs["plain"][0].pid
        entry = (
            rf"process {pid} \('[^']+'\) (holds [^;]+, but )?does not answer, and may be stopped"
        )
        assert re.search(entry, found["message"])

    def test_the_error_says_what_a_neighbour_holds(self, rig):
        found = take(rig, "plain", size=2 * ROOM, piece=2 * ROOM)
        assert found["outcome"] == "out of memory"
        pid, size = rig.pairs["plain"][0].pid, r"[\d.]+ \w+"
        entry = rf"process {pid} \('[^']+'\) holds {size} \({size} live\)"
        assert re.search(f"Other processes on this device: .*{entry}", found["message"])

    def test_a_new_process_gets_room_for_its_context(self, rig):
        with rig.using("plain"), rig.card.filled_but_for(ROOM):
            found = runs.start_beside_cache(rig, rig.pairs["plain"][0])
        assert found["free"] < 100 * MIB
        assert found["outcome"] == "complete", found.get("message")
        assert found["after"]["intact"]

    def test_jobs_whose_peaks_do_not_fit_together_train_in_turns(self, rig):
        with rig.using("plain", "native"):
            workers = rig.pairs["plain"] + rig.pairs["native"]
            alone = runs.on_the_whole_card(workers, TRAINING * 2, 6)[:2]
        free = runs.free_for_training(alone)
        assert list(map(values, train_in_turns(rig, "plain", free))) == list(map(values, alone))
        assert "out of memory" in [run["outcome"] for run in train_in_turns(rig, "native", free)]

    def test_with_spilling_an_idle_model_makes_way_and_comes_back(self, rig):
        pair = rig.pairs["spill"]
        with rig.using("spill"):
            alone = runs.on_the_whole_card(pair, MODELS, TURN)
            free = runs.free_for_models(alone)
            with rig.card.filled_but_for(free), runs.running(pair, MODELS) as shared:
                turns = shared.in_turns(3, TURN, pause=0.3)
                shared.together(2 * TURN)
        assert list(map(values, shared.runs)) == [values(run) * 5 for run in alone]
        for turn in turns[2:]:
            came_in = sum(step["moved_in_bytes"] for step in turn)
            assert came_in >= runs.must_come_in(alone, free) / 2
            assert turn[-1]["spilled"] < 256 * MIB
