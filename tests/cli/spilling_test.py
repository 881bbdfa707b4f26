"""What the command does with the spill setting, and with recordings of jobs that spilled."""

import json
import sys
import unittest

sys.path.insert(0, "bench")

from command import FileTest, run, run_on

from patterns import PATTERNS, pattern

MIB = 1 << 20
TRACE = f"action,id,size,stream\nalloc,1,{96 * MIB},0\n"
SPILLED_JOB = "tests/trace/fixtures/version2.snug"
SMALL_DEVICE = ("--backend", "sim", "--capacity", "512MiB")


def figures(*arguments, settings=""):
    return json.loads(run(*arguments, "--json", settings=settings).stdout)


class Replay(FileTest):
    def test_held_memory_stays_the_devices(self):
        for size in ("32MiB", "auto"):
            self.assert_figures(
                self.replay(TRACE, "--capacity", "64MiB", "--spill", size),
                peak_held_bytes=64 * MIB,
                peak_held_by_driver_bytes=64 * MIB,
                peak_spilled_bytes=32 * MIB,
                moves=0,
            )
        self.assert_figures(self.replay(TRACE), peak_spilled_bytes=0, moved_in_bytes=0)

    def test_at_the_limit_it_runs_out(self):
        done = run_on(TRACE, "replay", "--backend", "sim", "--capacity", "64M", "--spill", "8M")
        self.assertEqual(done.returncode, 1)
        self.assertIn("Raise the spill setting", done.stderr)

    def test_the_option_goes_over_the_setting(self):
        replay = ("replay", SPILLED_JOB, *SMALL_DEVICE)
        self.assertGreater(figures(*replay, settings="spill:1G")["moves"], 0)
        self.assertTrue(figures(*replay, "--spill", "off", settings="spill:1G")["out_of_memory"])

    def test_what_cannot_spill_is_refused(self):
        self.assert_refused(TRACE, "or write 'auto' or 'off'", "--spill", "lots")
        self.assert_refused(TRACE, "--spill takes one size", "--spill", "1G,debug:on")
        self.assert_refused(TRACE, "needs the paged", "--spill", "1G", "--strategy", "segments")
        done = run_on(TRACE, "replay", "--backend", "host", "--spill", "1G")
        self.assertEqual(done.returncode, 2)
        self.assertIn("cannot spill on the host backend", done.stderr)

    def test_steps_have_a_time_where_launches_are_played(self):
        replay = ("replay", SPILLED_JOB, *SMALL_DEVICE, "--spill", "1G")
        self.assertEqual(len(figures(*replay)["simulated_step_seconds"]), 4)
        self.assertRegex(run(*replay).stdout, r"(?s)spilled +simulated.* ms .*moves +\d+, with")
        self.assertNotIn("simulated_step_seconds", self.replay(TRACE, "--spill", "1G"))

    def test_patterns_spill_little_more_than_they_lack(self):
        for name in PATTERNS:
            with self.subTest(name):
                trace = pattern(name, 0.3)
                roomy = self.replay(trace)
                half = roomy["peak_live_bytes"] // 2
                tight = self.replay(trace, "--capacity", str(half), "--spill", "1TiB")
                self.assertLessEqual(
                    half + tight["peak_spilled_bytes"], 1.1 * roomy["peak_held_bytes"]
                )


class Others(FileTest):
    def test_fit_ignores_the_setting_and_shows_what_the_job_spilled(self):
        plain = figures("fit", SPILLED_JOB)
        self.assertEqual(figures("fit", SPILLED_JOB, settings="spill:auto"), plain)
        self.assertEqual(plain["least_bytes"]["paged"], 608 * MIB)
        self.assertRegex(run("fit", SPILLED_JOB).stdout, r"spilled +264.00 MiB")

    def test_info_says_which_devices_can_spill(self):
        for settings in ("", "spill:8GiB"):
            backends = figures("info", settings=settings)["backends"]
            host = next(each for each in backends if each["name"] == "host")["devices"][0]
            self.assertIsNone(host["spill_limit_bytes"])
            self.assertIn("cannot spill on the host backend", host["spill_error"])
        self.assertIn("may spill up to 8.00 GiB", run("info", settings="spill:8GiB").stdout)
        self.assertNotIn("cannot spill", run("info").stdout)


if __name__ == "__main__":
    unittest.main()
