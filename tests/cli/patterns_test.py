"""Jobs whose sizes do not repeat, on `sim`. Driver calls stand for time."""

import sys
import tempfile
import unittest
from collections import deque
from pathlib import Path

sys.path.insert(0, "bench")

from command import COMMAND

from mixes import mix
from patterns import MIB, PATTERNS, Trace, pattern
from search import least_that_fits, replay

GIB = 1 << 30
# What PyTorch 2.11's expandable segments holds over what is live, as measured on a GPU.
EXPANDABLE = {
    "decode": 1.0156,
    "serve": 1.0486,
    "evaluate": 1.1602,
    "replay_buffer": 1.0936,
    "survivors": 1.6055,
    "holes": 1.4293,
}


class Patterns(unittest.TestCase):
    def file_of(self, text):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        trace = Path(folder.name, "trace.csv")
        trace.write_text(text)
        return trace

    def figures(self, trace, capacity=80 * GIB):
        return replay(trace, "paged", capacity, COMMAND)

    def assert_few_driver_calls(self, figures):
        """Three calls make a page of 8 MiB. The rest is what the heap may spend on aliases."""
        most = 2000 + 3 * 128 * figures["peak_held_bytes"] / GIB + figures["allocations"] / 25
        self.assertLessEqual(figures["driver_calls"], most)

    def assert_fits_where_segments_does(self, trace, live):
        least = least_that_fits(trace, "segments", live, COMMAND)
        self.assertFalse(self.figures(trace, least + least // 100)["out_of_memory"])

    def test_hold_no_more_than_expandable_segments_with_few_driver_calls(self):
        product = 1
        for name in PATTERNS:
            with self.subTest(name):
                figures = self.figures(self.file_of(pattern(name)))
                ratio = figures["peak_held_bytes"] / figures["peak_live_bytes"]
                self.assertLessEqual(ratio, EXPANDABLE[name])
                self.assert_few_driver_calls(figures)
                product *= 1 if name == "holes" else ratio
        self.assertLessEqual(product ** (1 / 5), 1.05)

    def test_the_model_of_expandable_segments_holds_what_was_measured(self):
        for name in PATTERNS:
            figures = replay(self.file_of(pattern(name)), "expandable", 80 * GIB, COMMAND)
            ratio = figures["peak_held_bytes"] / figures["peak_live_bytes"]
            self.assertAlmostEqual(ratio, EXPANDABLE[name], delta=0.001, msg=name)

    def test_driver_calls_keep_in_step_with_a_job_ten_times_as_long(self):
        for name in PATTERNS:
            with self.subTest(name):
                short, long = (self.figures(self.file_of(pattern(name, x))) for x in (0.3, 3))
                self.assertLessEqual(long["driver_calls"], 10 * short["driver_calls"])
                self.assert_few_driver_calls(long)

    def test_fit_where_segments_does(self):
        for name in PATTERNS:
            with self.subTest(name):
                trace = self.file_of(pattern(name, 0.3))
                self.assert_fits_where_segments_does(trace, self.figures(trace)["peak_live_bytes"])

    def test_fit_where_expandable_segments_does(self):
        for name in PATTERNS:
            with self.subTest(name):
                trace = self.file_of(pattern(name, 0.3))
                live = self.figures(trace)["peak_live_bytes"]
                least = least_that_fits(trace, "expandable", live, COMMAND)
                self.assertFalse(self.figures(trace, least)["out_of_memory"])

    def test_a_queue_of_results_leaves_no_holes(self):
        for length, least, most in ((300, 6, 9), (800, 1.5, 4.5), (1500, 3, 4)):
            with self.subTest(length):
                trace, kept = Trace(length), deque()
                for _ in range(4 * length):
                    temporary = trace.alloc(trace.dice.randint(100, 400) * MIB)
                    kept.append(trace.alloc(int(trace.dice.uniform(least, most) * MIB)))
                    trace.free(temporary, *([kept.popleft()] if len(kept) > length else []))
                file = self.file_of(trace.text())
                figures = self.figures(file)
                enough = int(1.015 * figures["peak_live_bytes"])
                self.assertLessEqual(figures["peak_held_bytes"], enough)
                self.assertFalse(self.figures(file, enough)["out_of_memory"])

    def test_random_mixes_fit_where_segments_does(self):
        for seed in range(24):
            with self.subTest(seed):
                trace = self.file_of(mix(seed, 0.5))
                figures = self.figures(trace)
                self.assert_few_driver_calls(figures)
                self.assert_fits_where_segments_does(trace, figures["peak_live_bytes"])

    def test_mixes_that_make_two_sizes_in_turn_in_memory_that_was_used_before(self):
        for seed in (43, 97, 157):
            with self.subTest(seed):
                trace = self.file_of(mix(seed))
                self.assert_fits_where_segments_does(trace, self.figures(trace)["peak_live_bytes"])

    def test_mixes_whose_medium_buffers_outlive_those_between_them(self):
        for seed in (592, 766):
            with self.subTest(seed):
                trace = self.file_of(mix(seed))
                self.assert_fits_where_segments_does(trace, self.figures(trace)["peak_live_bytes"])

    def test_a_request_does_not_keep_growing_for_a_loan_that_never_comes(self):
        trace = self.file_of(mix(1392))
        segments = replay(trace, "segments", command=COMMAND)
        self.assertLess(self.figures(trace)["peak_held_bytes"], segments["peak_held_bytes"])


if __name__ == "__main__":
    unittest.main()
