"""`snugalloc check` passes on sound drivers, and each of its checks fails on a broken one."""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from checking import BUILD, Check, run_check

SEGMENTS = {"segments", "stream order, segments"}
PAGED = {"paged", "stream order, paged"}
ON_A_DEVICE = {"start", *SEGMENTS, *PAGED, "aliasing", "spilling", "sharing"}
PEERS = {"peer access, segments", "peer access, paged"}


def needs_module(name):
    return unittest.skipUnless((BUILD / f"lib/snugalloc/{name}.so").exists(), f"no {name} module")


def on_one_device(fault, *options):
    return Check("--device", "0", *options, fault=fault)


class CheckTest(unittest.TestCase):
    def assert_result(self, result, outcome, words):
        self.assertEqual(result["outcome"], outcome, result)
        self.assertRegex(result["detail"], words)

    def assert_only_failure(self, check, name, words):
        self.assertEqual((check.status, check.named("failed")), (1, {name}))
        self.assert_result(check.result(name, 0), "failed", words)


class SoundDrivers(CheckTest):
    def test_every_device_and_every_pair_is_checked(self):
        check = Check()
        self.assertEqual((check.status, check.json["outcome"]), (0, "passed"))
        self.assertEqual([each["verified_by"] for each in check.json["devices"]], ["kernels"] * 3)
        for name, device in itertools.product(ON_A_DEVICE, range(3)):
            self.assert_result(check.result(name, device), "passed", ".")
        for name, pair in itertools.product(PEERS, itertools.permutations(range(3), 2)):
            self.assert_result(check.result(name, *pair), "skipped" if 2 in pair else "passed", ".")
        self.assertEqual(check.features("passed")["spilling"], [0, 1, 2])
        self.assertEqual(check.features("passed")["peer access with paged"], [0, 1])

    def test_the_text_has_the_report_and_keeps_a_drivers_words_printable(self):
        done = run_check(fault="odd_name", CUDA_VISIBLE_DEVICES="\x1b[H")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertNotIn("\x1b", done.stdout)
        for line in (
            rf"  system .*Linux {re.escape(os.uname().release)} .*glibc \d.*",
            r"  environment +CUDA_VISIBLE_DEVICES=\\x1b\[H",
            r"  backend +cuda, with a driver for CUDA 13\.0",
            r"cuda:2  simulated device 2\\x1b\[2J, .* free of 1\.00 GiB",
            r"  By default paged: virtual memory is available",
            r"  passed +peer access, paged +0>1 1>0: .*",
            r"  yes +strategy:paged",
            r"  n/a +peer access with paged, on device 2",
            r"All good: 29 passed, 0 failed, 11 skipped, 0 unchecked\.",
        ):
            self.assertRegex(done.stdout, f"(?m)^{line}$")

    def test_the_users_settings_are_reported_and_not_used(self):
        with tempfile.TemporaryDirectory() as folder:
            recording = Path(folder, "job.snug")
            recording.write_text("mine")
            settings = f"hard_limit:1MiB,strategy:buffers,record:{recording},oom_dump:{folder}/dump"
            check = Check("--device", "1", SNUGALLOC_CONF=settings, SNUGALLOC_SUMMARY="1")
            self.assertEqual(list(Path(folder).iterdir()), [recording])
            self.assertEqual(recording.read_text(), "mine")
        self.assertEqual(check.named("passed"), {"driver", *ON_A_DEVICE})
        self.assertEqual([each["index"] for each in check.json["devices"]], [1])
        self.assertIn("hard_limit:1.00 MiB", check.facts("settings")[0])

    def test_the_host_skips_what_it_lacks(self):
        check = Check(SNUGALLOC_CONF="backend:host")
        self.assertEqual(check.status, 0)
        self.assertEqual(check.named("passed"), {"driver", "start", "segments", "paged"})

    def test_without_kernels_the_output_says_so(self):
        done = run_check("--backend", "sim")
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertRegex(done.stdout, r"yes +spilling \(verified by copies, not by kernels\)")
        self.assertRegex(done.stdout, r"skipped +sharing ")

    def test_a_driver_without_host_pages_is_not_broken(self):
        check = on_one_device("no_host_pages")
        self.assertEqual(check.status, 0)
        self.assert_result(check.result("spilling", 0), "skipped", "does not map host memory")

    @needs_module("sycl")
    def test_sycl(self):
        check = Check("--backend", "sycl")
        if check.json["backend"] is None:
            self.skipTest(check.result("driver")["detail"])
        self.assertEqual(check.named("failed"), set())
        self.assert_result(check.result("segments", 0), "passed", ".")
        self.assertEqual(check.json["devices"][0]["verified_by"], "copies")

    def test_bad_usage(self):
        for options, words in [
            (("--device", "3"), "there is no device 3: cuda has 3 devices"),
            (("--device", "-1"), "--device"),
            (("--backend", "rocm"), "there is no backend 'rocm'"),
        ]:
            done = run_check(*options)
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(words, done.stderr)

    @unittest.skipUnless(shutil.which("ptxas"), "no CUDA toolkit")
    def test_the_ptx_assembles(self):
        source = Path("src/cli/check/cuda_kernels.cpp").read_text()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernels.ptx").write_text(re.search(r'R"\((.*?)\)";', source, re.S)[1])
            subprocess.run(["ptxas", "-arch=sm_80", "kernels.ptx"], cwd=folder, check=True)


class BrokenDrivers(CheckTest):
    def test_writes_through_an_alias_are_lost(self):
        check = on_one_device("alias_loses_writes")
        self.assertEqual((check.status, check.json["outcome"]), (1, "failed"))
        self.assert_result(check.result("aliasing", 0), "failed", "through an alias were wrong")
        self.assertIn("strategy:paged", check.features("failed"))
        self.assertIn("sharing between processes", check.features("failed"))
        self.assertEqual(check.features("passed"), {"strategy:segments": [0]})

    def test_an_alias_shows_other_memory(self):
        result = on_one_device("alias_is_a_copy").result("aliasing", 0)
        self.assert_result(result, "failed", "read at the first address were wrong")

    def test_events_pass_too_soon(self):
        check = on_one_device("events_pass_early")
        self.assertEqual(check.named("failed"), {"stream order, segments", "stream order, paged"})
        result = check.result("stream order, paged", 0)
        self.assert_result(result, "failed", "while another stream was busy were wrong")

    def test_writes_to_host_pages_are_lost(self):
        check = on_one_device("host_pages_lose_writes")
        self.assert_only_failure(check, "spilling", "written to host pages were wrong")

    def test_an_importer_gets_a_copy(self):
        check = on_one_device("import_is_a_copy")
        self.assert_only_failure(check, "sharing", "written by another process were wrong")

    def test_writes_to_a_peer_are_lost(self):
        check = Check(fault="peer_loses_writes")
        self.assertEqual((check.status, check.named("failed")), (1, PEERS))
        for name, pair in itertools.product(PEERS, [(0, 1), (1, 0)]):
            self.assert_result(check.result(name, *pair), "failed", "written to the peer")

    def test_kernels_that_never_run_pass_nothing(self):
        self.assertEqual(on_one_device("kernels_do_nothing").named("passed"), {"driver", "start"})

    def test_a_crash_fails_only_its_check(self):
        check = on_one_device("crash_at_host_pages")
        self.assert_only_failure(check, "spilling", "ended by signal 6")
        self.assertEqual(check.result("spilling", 0)["output"], "the stand-in's last words")
        self.assert_result(check.result("sharing", 0), "passed", ".")

    def test_a_hang_fails_only_its_check(self):
        check = on_one_device("hang_at_host_pages")
        self.assert_only_failure(check, "spilling", "hung")
        self.assert_result(check.result("sharing", 0), "passed", ".")

    def test_a_crash_as_the_driver_starts(self):
        check = Check(fault="crash_at_start")
        self.assertEqual((check.status, check.named("failed")), (1, {"driver"}))


class Obstacles(CheckTest):
    def test_a_full_device_is_not_checked(self):
        done = run_check(fault="full")
        self.assertEqual(done.returncode, 3)
        self.assertIn("could not be checked: the device has 100.00 MiB free", done.stdout)
        self.assertRegex(done.stdout, "\nNothing could be checked: ")
        self.assertNotRegex(done.stdout, "FAILED|  yes ")

    def test_a_device_that_is_known_to_be_full_is_not_started(self):
        uuid = "GPU-00000000-0000-0000-0000-000000000000"
        machine = f"device {uuid} Card {2**30} {2**29}"
        check = Check("--device", "0", fault="fixed_uuid", SNUG_TEST_NVML=machine)
        self.assert_result(check.result("start", 0), "unchecked", "has 512.00 MiB free")

    def test_a_device_that_another_job_has_to_itself(self):
        check = Check(fault="device_1_is_taken")
        self.assertEqual((check.status, check.named("failed")), (3, set()))
        self.assert_result(check.result("start", 1), "unchecked", "does not start")
        self.assert_result(check.result("peer access, paged", 0, 1), "unchecked", "did not start")
        self.assertEqual(check.features("passed")["strategy:paged"], [0, 2])

    def test_a_stream_that_is_never_busy_proves_nothing(self):
        check = on_one_device("launches_block")
        self.assertEqual(check.status, 3)
        self.assert_result(check.result("stream order, paged", 0), "unchecked", "kept busy")
        self.assertEqual(check.features("passed"), {})

    def test_the_host_does_not_stand_in_for_a_missing_gpu(self):
        check = Check(LD_LIBRARY_PATH="", CUDA_VISIBLE_DEVICES="", ROCR_VISIBLE_DEVICES="")
        self.assertEqual((check.status, check.named("passed")), (3, set()))
        self.assert_result(check.result("driver"), "unchecked", "no GPU")

    def test_a_driver_without_its_compiler_is_checked_by_copies(self):
        check = on_one_device("no_compiler")
        self.assert_result(check.result("start", 0), "passed", "not kernels: .*PTX compiler")
        self.assert_result(check.result("aliasing", 0), "passed", ".")


@needs_module("hip")
class Hip(CheckTest):
    def test_paged_is_tried_although_it_is_not_the_default(self):
        check = Check("--backend", "hip")
        self.assertEqual(check.status, 0, check.json)
        self.assertEqual(check.named("passed"), {"driver", "start", *SEGMENTS, *PAGED, *PEERS})
        device = check.json["devices"][0]
        self.assertEqual((device["strategy"], device["verified_by"]), ("segments", "kernels"))
        self.assertEqual(check.features("passed")["strategy:paged"], [0, 1, 2])

    def test_rocms_known_bugs_make_paged_unsafe(self):
        for fault, words in [
            ("pages_lose_writes", "written to new memory were wrong"),
            ("fills_miss_pages", "written to new memory were wrong"),  # With no kernels.
            ("released_pages_stay", "kept the memory of released pages"),
        ]:
            with self.subTest(fault):
                check = on_one_device(fault, "--backend", "hip")
                self.assert_result(check.result("paged", 0), "failed", words)
                self.assertEqual(check.features("failed"), {"strategy:paged": [0]})
                self.assertEqual(check.features("passed"), {"strategy:segments": [0]})

    def test_a_compilers_complaint_is_shown(self):
        check = on_one_device("source_is_refused", "--backend", "hip")
        self.assertEqual(check.status, 0, check.json)
        self.assert_result(check.result("start", 0), "passed", "not kernels: .*no such card")


if __name__ == "__main__":
    unittest.main()
