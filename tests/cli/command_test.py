"""The snugalloc command, as a user runs it."""

import json
import unittest

from command import COMMAND, run, run_on

MODULES = COMMAND.parent.parent / "lib" / "snugalloc"
TRACE = "bench/traces/gnn_train.csv.gz"
MIB = 1 << 20


def replay_text(text, *arguments):
    return run_on("action,id,size,stream\n" + text, "replay", *arguments)


class Replay(unittest.TestCase):
    def test_json_has_the_figures_of_the_trace(self):
        for backend in ("sim", "host"):
            done = replay_text(
                f"alloc,1,{8 * MIB},0\nalloc,2,100,5\nfree,1,{8 * MIB},0\nalloc,3,0,0\n",
                *("--backend", backend, "--strategy", "paged", "--device", "0", "--json"),
            )
            result = json.loads(done.stdout)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            self.assertEqual(result["backend"], backend)
            self.assertEqual(result["allocations"], 3)
            self.assertEqual(result["peak_live_bytes"], 8 * MIB + 100)
            self.assertEqual(result["peak_held_bytes"], 10 * MIB)
            self.assertGreater(result["driver_calls"], 0)
            self.assertIs(result["out_of_memory"], False)

    def test_gzipped_trace_prints_live_against_held(self):
        done = run("replay", TRACE, "--backend", "sim")
        self.assertEqual(done.returncode, 0)
        self.assertIn("Replayed 27650 allocations on sim", done.stdout)
        self.assertRegex(done.stdout, r"peak live +7.97 GiB\npeak held +[78].\d\d GiB +\(1.0")

    def test_each_strategy_holds_what_its_rules_say(self):
        for strategy, held in [("paged", 4 * MIB), ("segments", 20 * MIB), ("buffers", 3 * MIB)]:
            options = ("--backend", "sim", "--strategy", strategy, "--json")
            result = json.loads(replay_text(f"alloc,1,{3 * MIB},0\n", *options).stdout)
            self.assertEqual((result["strategy"], result["peak_held_bytes"]), (strategy, held))

    def test_without_a_gpu_it_runs_on_the_host(self):
        self.assertEqual(json.loads(replay_text("", "--json").stdout)["backend"], "host")

    def test_running_out_is_status_1(self):
        for backend in ("sim", "host"):
            done = run("replay", TRACE, "--backend", backend, "--capacity", "1.5G", "--json")
            result = json.loads(done.stdout)
            self.assertEqual(done.returncode, 1)
            self.assertIs(result["out_of_memory"], True)
            self.assertLessEqual(result["peak_held_bytes"], 1536 * MIB)
            self.assertRegex(done.stderr, r"allocation \d+ failed: out of memory")
        self.assertEqual(replay_text(f"alloc,1,{2**64 - 1},0\n", "--backend", "sim").returncode, 1)

    def test_bad_input_is_status_2_with_its_cause(self):
        for done, words in [
            (replay_text("alloc,1,1,0\nfree,2,1,0\n"), "line 3: id 2"),
            (run("replay", "no-such-file"), "cannot open no-such-file"),
            (run("replay", TRACE, "--backend", "cuda"), "NVIDIA driver|cuInit"),
            (run("replay", TRACE, "--backend", "tpu"), "no backend 'tpu'"),
            (run("replay", TRACE, "--backend", "cdua"), "did you mean cuda"),
            (run("replay", TRACE, "--strategy", "slab"), "no strategy 'slab'"),
            (run("replay", TRACE, "--strategy", "expandible"), "did you mean expandable"),
            (run("replay", TRACE, "--strategy", "expandable", "--backend", "host"), "is a model"),
            (run("replay", TRACE, "--strategy", "expandable", "--spill", "1G"), "cannot spill"),
            (run("replay", TRACE, "--capacity", "big"), "'big' is not a size"),
            (run("replay", TRACE, "--device", "1"), "no device 1"),
            (run("replay", TRACE, settings="oops:1"), "SNUGALLOC_CONF: unknown setting"),
            (run("replay"), "FILE is required"),
            (run(), "subcommand"),
        ]:
            with self.subTest(words):
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertRegex(done.stderr, words)


class Info(unittest.TestCase):
    def test_lists_devices_and_settings(self):
        done = run("info", settings="hard_limit:2g")
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stdout, r"cuda +(no NVIDIA driver|cuInit failed)")
        self.assertRegex(done.stdout, r"host:0 +host memory, .* free of")
        self.assertRegex(done.stdout, r"hard_limit +2.00 GiB")

    def test_hip_says_that_it_has_no_device(self):
        if not (MODULES / "hip.so").exists():
            self.assertRegex(run("info").stdout, "hip +(no hip runtime|this build has no hip)")
            self.skipTest("built without ROCm")
        self.assertRegex(run("info").stdout, r"hip +HIP \d\.\d+ found no AMD GPU")
        done = run("replay", TRACE, "--backend", "hip")
        self.assertEqual(done.returncode, 2)
        self.assertIn("found no AMD GPU", done.stderr)

    def test_a_device_without_virtual_memory_gets_segments_and_says_why(self):
        if not (MODULES / "sycl.so").exists():
            self.skipTest("built without SYCL")
        self.assertRegex(
            run("info").stdout, r"sycl:0 .*\n +segments: SYCL offers no virtual memory"
        )
        result = json.loads(replay_text("alloc,1,100,3\n", "--backend", "sycl", "--json").stdout)
        self.assertEqual((result["strategy"], result["peak_held_bytes"]), ("segments", 2 * MIB))
        refused = replay_text("", "--backend", "sycl", "--strategy", "paged")
        self.assertEqual(refused.returncode, 2)
        self.assertIn("cannot use the paged strategy: SYCL offers no", refused.stderr)

    def test_json(self):
        backends = {b["name"]: b for b in json.loads(run("info", "--json").stdout)["backends"]}
        self.assertIn("error", backends["cuda"])
        host = backends["host"]["devices"][0]
        self.assertEqual(host["strategy"], "paged")
        self.assertAlmostEqual(host["memory_limit_bytes"] / host["total_bytes"], 0.8)


if __name__ == "__main__":
    unittest.main()
