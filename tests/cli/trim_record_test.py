"""`snugalloc trim` and `snugalloc record`, on running jobs."""

import json
import os
import signal
import unittest

from neighbourhood import ESCAPED, GPU, HOSTILE, MIB, NeighbourhoodTest, stop, tell

CACHING = "heap.allocate(8); heap.free(heap.allocate(64))"
ON_TWO_GPUS = (
    "heap = Allocator('backend:cuda,neighbours:on');"
    "heap.free(heap.allocate(4, device=0)); heap.free(heap.allocate(6, device=1))"
)


class Trim(NeighbourhoodTest):
    def test_it_takes_the_cache_of_that_process_alone(self):
        job, bystander = self.here.job(CACHING), self.here.job(CACHING)
        expected = f"Process {job.pid} gave back 64.00 MiB, and holds 8.00 MiB.\n"
        self.assertEqual(self.output("trim", job.pid), expected)
        held = {each["pid"]: each["held_bytes"] for each in self.processes()}
        self.assertEqual(held, {job.pid: 8 * MIB, bystander.pid: 72 * MIB})
        self.assertIn("gave back 0 B", self.output("trim", f"0{job.pid}"))

    def test_it_covers_every_allocator(self):
        job = self.here.job(f"{CACHING}; heap = Allocator('backend:sim,neighbours:on'); {CACHING}")
        self.assertIn("gave back 128.00 MiB, and holds 16.00 MiB", self.output("trim", job.pid))

    def test_it_counts_every_device(self):
        job = self.here.job(ON_TWO_GPUS)
        self.assertIn("gave back 10.00 MiB, and holds 0 B", self.output("trim", job.pid))

    def test_a_stopped_job_is_refused_and_hinders_no_other(self):
        stopped, job = self.here.job(CACHING), self.here.job(CACHING)
        stop(stopped)
        self.assert_refused(f"process {stopped.pid} is stopped", "trim", stopped.pid)
        self.assertIn("gave back 64.00 MiB", self.output("trim", job.pid))
        stopped.send_signal(signal.SIGCONT)
        self.assertIn("gave back 64.00 MiB", self.output("trim", stopped.pid))


class Record(NeighbourhoodTest):
    def allocations_in(self, file):
        return json.loads(self.output("replay", file, "--backend", "sim", "--json"))["allocations"]

    def test_it_records_between_start_and_stop(self):
        job = self.here.job("heap.allocate(8)")
        file = self.here.folder / f"a,{job.pid}%p.snug"
        started = self.output("record", job.pid, "a,%p%%p.snug")
        self.assertEqual(started, f"Process {job.pid} is recording to {file}\n")
        self.assertIs(self.processes()[0]["recording"], True)
        self.assert_refused("is recording already", "record", job.pid, "second.snug")
        tell(job, "heap.allocate(1); heap.allocate(2)")
        self.assertIn("has stopped recording", self.output("record", job.pid, "--stop"))
        tell(job, "heap.allocate(3)")
        self.assertIn("was not recording", self.output("record", job.pid, "--stop"))
        self.assertEqual(list(self.here.folder.iterdir()), [file])
        self.assertEqual(self.allocations_in(file), 2)

    def test_each_allocator_gets_one_file(self):
        job = self.here.job("heap.allocate(8); second = Allocator(); second.allocate(8)")
        named = [
            line.split(" to ")[1]
            for line in self.output("record", job.pid, "job.snug").splitlines()
        ]
        self.assertCountEqual(named, map(str, self.here.folder.iterdir()))
        tell(job, "heap.allocate(1); second.allocate(1); second.allocate(1)")
        self.output("record", job.pid, "--stop")
        self.assertCountEqual(map(self.allocations_in, self.here.folder.iterdir()), [1, 2])

    def test_an_allocator_on_two_devices_gets_one_file_which_the_next_recording_replaces(self):
        job = self.here.job(ON_TWO_GPUS)
        self.assertEqual(len(self.devices()), 2)
        for _ in range(2):
            self.assertEqual(len(self.output("record", job.pid, "job.snug").splitlines()), 1)
            self.assertIn("has stopped", self.output("record", job.pid, "--stop"))
        self.assertEqual([file.name for file in self.here.folder.iterdir()], ["job.snug"])

    def test_a_file_of_another_sort_is_left_alone(self):
        job = self.here.job("heap.allocate(8)")
        (file := self.here.folder / "train.py").write_text("precious")
        self.assert_refused("refused: cannot record", "record", job.pid, file)
        self.assertEqual(file.read_text(), "precious")

    def test_bad_arguments_are_refused(self):
        pid = self.here.job("heap.allocate(8)").pid
        self.assert_refused("either a FILE", "record", pid)
        self.assert_refused("either a FILE", "record", pid, "job.snug", "--stop")
        self.assert_refused("too long", "record", pid, "x" * 5000)
        self.assert_refused("write %p", "record", pid, "100%")


class Refusals(NeighbourhoodTest):
    def assert_both_refused(self, words, pid):
        self.assert_refused(words, "trim", pid)
        self.assert_refused(words, "record", pid, "job.snug")

    def test_no_such_process(self):
        self.assert_both_refused("there is no process", 2**31 - 1)
        for pid in ("0", "0x10", "python"):
            self.assert_both_refused("a number above zero", pid)

    def test_a_process_that_does_not_listen(self):
        off = self.here.job("Allocator('backend:host,neighbours:off').allocate(8)")
        for process in (self.here.stranger(), off):
            self.assert_both_refused("does not listen", process.pid)

    @unittest.skipUnless(os.geteuid() == 0, "only root can start another user's process")
    def test_another_users_process(self):
        self.assert_both_refused("another user's", self.here.start("sleep", "1000", user=65534).pid)

    def test_another_release(self):
        for manner in ("newer", "absurd", "short"):
            self.assert_both_refused("another release", self.here.fake(GPU, manner).pid)

    def test_the_jobs_own_words_stay_text(self):
        self.assert_both_refused(f"refused: {ESCAPED}\n", self.here.fake(GPU, text=HOSTILE).pid)


if __name__ == "__main__":
    unittest.main()
