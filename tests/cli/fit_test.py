"""The least memory for a trace, and why a recorded job ran out."""

import json
import os
import pickle
import pty
import random
import subprocess
import time
import unittest

from command import COMMAND, FileTest, run, run_on
from trace_files import (
    MIB,
    RMM_LOG,
    event,
    fragmented_snapshot,
    late_profile,
    memory,
    oom,
    segment,
    snapshot,
)


def churn(seed):
    chance = random.Random(seed)
    rows, live = ["action,id,size,stream"], []
    for name in range(150):
        rows.append(f"alloc,{name},{chance.randrange(1, 60 * MIB)},{chance.randrange(2)}")
        live.append(name)
        if len(live) > 20:
            rows.append(f"free,{live.pop(chance.randrange(len(live)))},,0")
    return "\n".join(rows)


class Fit(FileTest):
    def test_the_trace_completes_in_that_much_and_not_in_a_step_less(self):
        trace = churn(1)
        result = self.output(trace, "fit")
        least = result["least_bytes"]
        self.assertEqual(list(least), ["paged", "segments", "expandable", "buffers"])
        self.assertLess(least["paged"], least["segments"])
        self.assertIsNone(result["verdict"])
        for strategy, size in least.items():
            options = ("--backend", "sim", "--strategy", strategy, "--capacity")
            statuses = [
                run_on(trace, "replay", *options, str(each)).returncode
                for each in (size, size - 2 * MIB)
            ]
            self.assertEqual(statuses, [0, 1], strategy)

    def test_one_strategy_an_empty_trace_and_an_impossible_one(self):
        header = "action,id,size,stream\n"
        result = self.output(header, "fit", "--strategy", "segments")
        self.assertEqual(result["least_bytes"], {"segments": 0})
        done = run_on(f"{header}alloc,1,{2**63},0\nalloc,2,{2**63},0", "fit")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, "paged +no device")


class Verdicts(FileTest):
    def verdict(self, request, device_free):
        content = pickle.dumps(fragmented_snapshot(request * MIB, device_free * MIB))
        return self.output(content, "fit", "--strategy", "paged")["verdict"]

    def test_fragmentation(self):
        self.assert_figures(
            self.verdict(100, 4),
            blame="fragmentation",
            would_fit=True,
            live_bytes=200 * MIB,
            held_bytes=400 * MIB,
            needs_bytes=400 * MIB,
        )
        text = run_on(pickle.dumps(fragmented_snapshot(100 * MIB, MIB)), "fit").stdout
        self.assertIn("Fragmentation was to blame, and snugalloc would have met", text)

    def test_whether_expandable_segments_would_have_been_enough(self):
        self.assertIn("not have been enough: it needs 500.00 MiB", self.verdict(100, 4)["text"])
        self.assertNotIn("expandable", self.verdict(205, 4)["text"])
        events = [event(action, 0, 400 * MIB) for action in ("alloc", "free_requested")]
        events += [event("alloc", 0, 20 * MIB), oom(390 * MIB, 30 * MIB)]
        for had_them in (False, True):
            segments = [segment(0, 400 * MIB, is_expandable=had_them)]
            verdict = self.output(pickle.dumps(snapshot(events, segments=segments)), "fit")[
                "verdict"
            ]
            self.assertEqual(verdict["blame"], "fragmentation")
            self.assertEqual(
                "would have been enough: it needs 420.00 MiB" in verdict["text"], not had_them
            )

    def test_too_much_was_asked_for(self):
        self.assert_figures(self.verdict(205, 4), blame="demand", would_fit=False)
        self.assertIn("--spill' would put the missing 2.00 MiB", self.verdict(205, 4)["text"])
        self.assertNotIn("--spill", self.verdict(100, 4)["text"])

    def failing(self, events, held, request, **pool):
        segments = [segment(0, held * MIB, **pool)]
        content = pickle.dumps(
            snapshot([*events[:2], oom(request * MIB, 0), *events[2:]], segments=segments)
        )
        return self.output(content, "fit", "--strategy", "paged")["verdict"]

    def test_a_full_device_is_not_called_fragmented(self):
        events = [
            event("alloc", 0, 9980 * MIB),
            event("snapshot", 0, 0),
            event("alloc", 9980 * MIB, MIB),
        ]
        verdict = self.failing(events, 10000, 12)
        self.assert_figures(verdict, blame="full", would_fit=True)
        self.assertRegex(verdict["text"], "little to spare.*caught the error")

    def test_what_a_graph_has_freed_is_not_to_be_had(self):
        events = [event(action, 0, 400 * MIB) for action in ("alloc", "free_requested")]
        verdict = self.failing(events, 400, 100, segment_pool_id=(1, 0))
        self.assert_figures(verdict, blame="pools", would_fit=False, needs_bytes=500 * MIB)

    def test_a_profile_counts_what_it_has_no_events_for(self):
        events = [memory(1, 0, MIB, MIB), memory(2, 0, 30 * MIB, 60 * MIB, name="[OutOfMemory]")]
        result = self.output(json.dumps(late_profile() | {"traceEvents": events}), "fit")
        self.assert_figures(result["verdict"], blame="demand", live_bytes=60 * MIB)
        self.assertIn("59.00 MiB of the profile's 'Total Allocated'", result["warnings"][0])

    def test_a_device_with_room_points_to_a_limit(self):
        verdict = self.verdict(300, 5000)
        self.assert_figures(verdict, blame="limit", would_fit=None)
        self.assertIn("set_per_process_memory_fraction", verdict["text"])

    def test_a_profile_gives_only_bounds(self):
        for request, blame in [(40, "fragmentation"), (60, "unknown"), (70, "demand")]:
            profile = late_profile()
            failure = memory(50, 0, request * MIB, 12 * MIB, name="[OutOfMemory]")
            profile["traceEvents"].append(failure)
            self.assertEqual(self.output(json.dumps(profile), "fit")["verdict"]["blame"], blame)

    def test_an_rmm_log_gives_only_the_need(self):
        verdict = self.output(RMM_LOG, "fit", "--strategy", "segments")["verdict"]
        self.assert_figures(verdict, blame="unknown", would_fit=None, held_bytes=None)
        self.assertGreater(verdict["needs_bytes"], 1 << 40)

    def test_a_replay_leaves_the_failed_request_out_and_says_so(self):
        done = run_on(RMM_LOG, "replay", "--backend", "sim", "--capacity", "1G")
        self.assertEqual(done.returncode, 0)
        self.assertIn("The recorded job ran out of memory", done.stdout)


class Terminal(unittest.TestCase):
    def stderr_of_a_slow_read(self, reader, writer):
        command = [COMMAND, "fit", "/dev/stdin"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=writer
        ) as process:
            # More than a pipe holds, so that the command has started before the pause.
            process.stdin.write(b"action,id,size,stream" + b"\n" * MIB)
            process.stdin.flush()
            time.sleep(0.4)
        os.write(writer, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(reader, 4096)
        for each in (reader, writer):
            os.close(each)
        return shown

    def test_progress_shows_only_there_and_is_wiped(self):
        self.assertRegex(self.stderr_of_a_slow_read(*pty.openpty()), b"reading.*\r\033\\[Kend$")
        self.assertEqual(self.stderr_of_a_slow_read(*os.pipe()), b"end")

    def test_help_says_how_to_get_a_file(self):
        for subcommand in ("replay", "fit"):
            self.assertIn("_record_memory_history", run(subcommand, "--help").stdout)


if __name__ == "__main__":
    unittest.main()
