"""Shows that the model and the failure scripts can fail: they must catch each planted bug.

A bug is planted where the source calls `planted` with its name. It counts as caught only if the run
fails, and with a message that fits the bug.
"""

import os
import re
import subprocess
import unittest
from pathlib import Path

PROGRAM = Path(os.environ.get("SNUG_BUILD", "build"), "bin", "snug_planted_bugs")

UNMAPPED = "unmap of memory that queued work uses"
EARLY = f"memory reused while|{UNMAPPED}"
MISCOUNTED = "differ|internal error"

OF_RANKS = {
    "growth_blocks": "a rank has blocked",
    "ties_go_by_address": "ranks disagree",
    "registered_pool_follows_the_device": "ranks disagree",
}

OF_SPILLING = {
    "pages_move_under_queued_work": UNMAPPED,
    "page_remapped_under_its_copy": UNMAPPED,
    "move_drops_live_bytes": "contents changed",
    "move_drops_a_graphs_memory": "a graph's contents changed",
    "move_forgets_the_loans": "unmapped memory",
    "loan_in_a_dormant_view": "unmapped memory",
    "shared_page_moves": "moved that others can reach|held bytes differ",
}

SYMPTOMS = {
    # Stream order.
    "event_taken_for_finished": EARLY,
    "old_event_proves_later_frees": EARLY,
    "recorded_stream_ignored": EARLY,
    "previous_user_ignored": EARLY,
    "queued_copy_ignored": EARLY,
    "host_does_not_wait": EARLY,
    "hold_ignored": f"{EARLY}|unmapped memory",
    "last_launch_not_awaited": UNMAPPED,
    "fast_free_on_another_stream": f"{EARLY}|another device's stream",
    "merge_keeps_the_older_mark": EARLY,
    "merge_takes_a_busy_middle_for_idle": EARLY,
    "unannounced_streams_ignored": EARLY,
    "recycled_stream_not_ordered": EARLY,
    "output_follows_the_graph_that_frees_it": EARLY,
    "busy_segment_evicted": UNMAPPED,
    # Page moves.
    "busy_page_released": UNMAPPED,
    "page_released_under_an_alias": "release of a mapped page",
    "busy_alias_unmapped": UNMAPPED,
    "loan_forgets_its_parts_marks": EARLY,
    "loan_comes_back_idle": EARLY,
    "alias_shows_a_page_twice": "overlap|internal error",
    "wake_restores_the_wrong_bytes": "contents changed",
    "wake_forgets_the_aliases": "unmapped memory",
    # Statistics and limits.
    "free_counts_the_rounded_size": MISCOUNTED,
    "free_in_sleep_counted_again": MISCOUNTED,
    "page_leaves_the_wrong_zone": MISCOUNTED,
    "limit_checked_before_the_growth": r"internal error.*limits\.hard",
    "padding_not_counted": MISCOUNTED,
    **OF_RANKS,
    **OF_SPILLING,
}


# These scripts are slow, and the model catches the bugs of spilling.
UNNEEDED = "Failure/*Spilling*"


def run(bug, **settings):
    alone, ranks = "Model.*:Failure.*:Failure/*", "Sim/Ranks.*/OldDriverInStreamOrder"
    tests = ranks if bug in OF_RANKS else alone if bug else f"{alone}:{ranks}"
    if bug in OF_SPILLING:
        tests = "Model.Spilling*"
    return subprocess.run(
        [PROGRAM, "--gtest_fail_fast", f"--gtest_filter={tests}:-{UNNEEDED}"],
        env={**os.environ, "SNUG_BUG": bug, **settings},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def catches(done, bug):
    return done.returncode != 0 and re.search(SYMPTOMS[bug], done.stdout) is not None


class PlantedBugs(unittest.TestCase):
    def test_each_is_caught(self):
        for bug in SYMPTOMS:
            with self.subTest(bug):
                done = run(bug)
                self.assertTrue(catches(done, bug), done.stdout[-2000:])

    def test_none_is_caught_while_it_is_switched_off(self):
        # The model's own tests run all the seeds on the same code.
        done = run("", SNUG_MODEL_SEEDS="0:12")
        self.assertEqual(done.returncode, 0, done.stdout[-2000:])
        self.assertIn("Failure/EachInTurn", done.stdout)
        for bug, symptom in SYMPTOMS.items():
            with self.subTest(bug):
                self.assertFalse(catches(done, bug))
                self.assertNotRegex(done.stdout, symptom)

    def test_the_source_has_these_and_no_others(self):
        text = "".join(file.read_text() for file in Path("src").rglob("*.[ch]pp"))
        self.assertCountEqual(re.findall(r'\bplanted\(\s*"(\w+)"', text), SYMPTOMS)


if __name__ == "__main__":
    unittest.main()
