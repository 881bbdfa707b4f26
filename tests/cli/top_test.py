"""What `snugalloc top` prints once: the table, JSON and metrics."""

import json
import re
import subprocess
import unittest

from command import COMMAND
from neighbourhood import ESCAPED, GIB, GPU, HOSTILE, MIB, NeighbourhoodTest, stop

SERIES = re.compile(r'(\w+\{(?:\w+="(?:[^"\\\n]|\\["\\])*",?)+\}) (\d+)')
OTHER_GPU = GPU.replace("0a1b", "ffff")


class TopTest(NeighbourhoodTest):
    def metrics(self):
        lines = self.output("top", "--prometheus").splitlines()
        series = [SERIES.fullmatch(line) for line in lines if not line.startswith("# ")]
        self.assertNotIn(None, series, lines)
        values = {each[1]: int(each[2]) for each in series}
        self.assertEqual(len(values), len(series))
        return values

    def states(self):
        return {
            device["id"]: {each["pid"]: each["state"] for each in device["processes"]}
            for device in self.devices()
        }


class Jobs(TopTest):
    def test_with_no_processes_the_results_are_empty(self):
        self.assertEqual(json.loads(self.output("top", "--json")), {"devices": [], "warnings": []})
        self.assertEqual(self.output("top", "--prometheus"), "")
        self.assertIn("No process", self.output("top"))

    def test_a_job_has_its_figures_tags_and_command(self):
        job = self.here.job(
            "heap.allocate(8); heap.free(heap.allocate(32));"
            "heap.use_tag(b'weights'); heap.allocate(64); heap.sleep(b'weights')",
            "--epochs=3",
        )
        (process,) = self.processes()
        self.assert_has(
            process,
            pid=job.pid,
            state="answered",
            live_bytes=8 * MIB,
            sleeping_bytes=64 * MIB,
            tags=[{"name": "weights", "bytes": 64 * MIB, "sleeping_bytes": 64 * MIB}],
            driver_bytes=None,
            unaccounted_bytes=None,
        )
        self.assertRegex(process["command"], r"job\.py .* --epochs=3$")
        self.assertRegex(
            self.output("top"),
            rf"{job.pid} +8\.00M .* --epochs=3\n +tags +weights 64\.0M \(asleep\)",
        )

    def test_two_allocators_on_a_device_are_one_process(self):
        job = self.here.job("heap.allocate(8); Allocator().allocate(16)")
        (process,) = self.processes()
        self.assert_has(process, pid=job.pid, live_bytes=24 * MIB)
        series = f'snugalloc_process_live_bytes{{device="host",pid="{job.pid}"}}'
        self.assertEqual(self.metrics()[series], 24 * MIB)

    def test_memory_outside_two_heaps_counts_once(self):
        self.here.fake(GPU, allocators=2)
        self.assert_has(
            self.processes()[0],
            held_bytes=12 * GIB,
            outside_bytes=8 * GIB,
            libraries=[{"name": "name", "bytes": 8 * GIB}],
            lines=[{"name": "name", "bytes": 2 * GIB}],
        )

    def test_each_figure_is_under_its_own_name(self):
        pid = self.here.fake(GPU).pid
        sizes = ("live", "cached", "pending", "spilled", "sleeping", "held", "pinned", "outside")
        expected = {f"{name}_bytes": count * GIB for count, name in enumerate(sizes, 1)}
        counters = {"given_bytes": 9 * GIB, "shortages": 10, "out_of_memory_errors": 11}
        self.assert_has(self.processes()[0], **expected, **counters)
        expected |= {f"{name}_total": value for name, value in counters.items()}
        labels = f'{{device="{GPU}",pid="{pid}"}}'
        self.assert_has(
            self.metrics(), **{f"snugalloc_process_{k}{labels}": v for k, v in expected.items()}
        )
        table = self.output("top")
        self.assertRegex(table, "PID +LIVE +CACHED +PENDING +SPILLED +SLEEPING +OUTSIDE +SHORT ")
        self.assertRegex(
            table, rf"{pid} +1.00G +2.00G +3.00G +4.00G +5.00G +8.00G +10  _+▇  ▇{{20}} "
        )

    def test_bad_options_are_refused(self):
        self.assert_refused("not both", "top", "--json", "--prometheus")
        self.assert_refused("is not a time", "top", "--interval", "soon")
        self.assert_refused("at least 10ms", "top", "--interval", "0")


class OddNeighbours(TopTest):
    def test_names_stay_text(self):
        job = self.here.job(
            f"heap.use_tag({HOSTILE!r}); heap.allocate(2);"
            f"open('/proc/self/comm', 'wb', 0).write({HOSTILE[:9]!r})",
            HOSTILE,
        )
        self.here.fake(GPU, text=HOSTILE)
        gpu, host = self.devices()
        (process,) = host["processes"]
        self.assertEqual(process["name"], r'\x1b]0;x\x07\x0a"\\')
        self.assertTrue(process["command"].endswith(f" {ESCAPED}"))
        self.assertEqual(process["tags"][0]["name"], ESCAPED)
        self.assertEqual([gpu["name"], gpu["processes"][0]["libraries"][0]["name"]], [ESCAPED] * 2)
        tag = json.dumps(ESCAPED, ensure_ascii=False)
        series = f'snugalloc_tag_bytes{{device="host",pid="{job.pid}",tag={tag}}}'
        self.assertEqual(self.metrics()[series], 2 * MIB)
        table = self.output("top")
        self.assertEqual(table.count(ESCAPED), 7)
        self.assertTrue(table.replace("\n", "").isprintable())
        self.assertTrue(self.output("top", LC_ALL="C").isascii())

    def test_tags_that_are_cut_to_the_same_name_are_one_series(self):
        self.here.job(
            "[(heap.use_tag(b'x' * 200 + end), heap.allocate(2)) for end in (b'a', b'b')]"
        )
        tags = [v for k, v in self.metrics().items() if k.startswith("snugalloc_tag_bytes")]
        self.assertEqual(tags, [4 * MIB])

    def test_a_stopped_process_is_under_its_device_if_that_can_be_told(self):
        self.here.driver = f"device {GPU} Card 9 0"
        jobs = [self.here.fake(GPU), self.here.job("heap.allocate(2)"), self.here.fake("private")]
        for job in jobs:
            stop(job)
        places = zip((GPU, "host", None), jobs, strict=True)
        self.assertEqual(self.states(), {place: {job.pid: "stopped"} for place, job in places})
        self.assert_has(self.devices()[0]["processes"][0], live_bytes=None, recording=None)
        self.assertRegex(self.output("top"), rf"Unknown device\n.*\n +{jobs[2].pid} .* stopped ")

    def test_nonsense_and_other_releases_are_foreign(self):
        odd = [self.here.fake("card", manner) for manner in ("newer", "absurd", "short")]
        sound = self.here.fake("card")
        expected = {each.pid: "foreign" for each in odd} | {sound.pid: "answered"}
        self.assertEqual(self.states(), {"card": expected})
        self.assertEqual(sum("live_bytes" in series for series in self.metrics()), 1)
        self.assertEqual(self.output("top").count("other release"), 3)


class Driver(TopTest):
    def test_its_figures_give_the_context_and_the_other_processes(self):
        ours, other = self.here.fake(GPU).pid, self.here.stranger().pid
        self.here.driver = (
            f"device {GPU} Card {80 * GIB} {20 * GIB} "
            f"compute {ours} {15 * GIB} graphics {other} {3 * GIB} device {OTHER_GPU} Idle 9 0"
        )
        busy, idle = self.devices()
        self.assert_has(busy, name="Card", used_bytes=20 * GIB, unaccounted_bytes=2 * GIB)
        self.assert_has(idle, id=OTHER_GPU, total_bytes=9, used_bytes=0, processes=[])
        first, second = busy["processes"]
        self.assert_has(first, pid=ours, driver_bytes=15 * GIB, unaccounted_bytes=1 * GIB)
        self.assert_has(
            second, state="other", command="sleep 1000", driver_bytes=3 * GIB, live_bytes=None
        )
        table = self.output("top")
        self.assertRegex(table, rf"{other} .* 3\.00G .* not on snugalloc +sleep 1000")
        self.assertRegex(table, "1.00G live .* 2.00G cached .* 17.0G other .* 60.0G free")

    def test_pids_that_are_not_ours_give_no_rows_and_no_names(self):
        ours, namesake = self.here.fake(GPU).pid, self.here.stranger().pid
        self.here.driver = f"device {GPU} Card {80 * GIB} {20 * GIB} compute {namesake} {15 * GIB}"
        (device,) = self.devices()
        self.assert_has(device, used_bytes=20 * GIB, unaccounted_bytes=6 * GIB)
        (process,) = device["processes"]
        self.assert_has(process, pid=ours, driver_bytes=None)
        self.assertIn("6.00G is in contexts and other processes", self.output("top"))

    def test_in_a_container_a_pid_counts_only_if_that_process_uses_the_driver(self):
        container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        if subprocess.run([*container, "true"], capture_output=True).returncode != 0:
            self.skipTest("no pid namespace can be made")
        self.here.driver = f"device {GPU} Card 9 5 compute 1 5"
        for file, pids in [("nvidiactl", [1]), ("other", [])]:
            with (self.here.folder / file).open("w") as opened:
                top = self.here.start(*container, COMMAND, "top", "--json", stdin=opened)
            (device,) = json.load(top.stdout)["devices"]
            self.assertEqual([each["pid"] for each in device["processes"]], pids)

    def test_its_errors_are_warnings_and_hide_nothing_else(self):
        self.here.fake("host")
        for driver, call, devices in [
            ("fail init 18", "nvmlInit_v2", ["host"]),
            (f"device {OTHER_GPU} A 9 0 fail handle 15 device {GPU} B 9 0", "GPU 0", [GPU, "host"]),
        ]:
            self.here.driver = driver
            done = self.here.run("top", "--json")
            result = json.loads(done.stdout)
            self.assertEqual([device["id"] for device in result["devices"]], devices)
            (warning,) = result["warnings"]
            self.assertIn(call, warning)
            self.assertEqual(
                (done.returncode, done.stderr), (0, f"snugalloc: warning: {warning}\n")
            )

    def test_one_that_is_not_loaded_is_no_error(self):
        self.here.driver = f"fail init 9 device {GPU} Card 9 0"
        self.assertEqual(self.devices(), [])


if __name__ == "__main__":
    unittest.main()
