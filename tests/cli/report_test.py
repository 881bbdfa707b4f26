"""`snugalloc report`, and its page in a real browser."""

import json
import os
import pickle
import re
import resource
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import chromium
from trace_files import block, segment

COMMAND = Path(os.environ.get("SNUG_BUILD", "build")).resolve() / "bin" / "snugalloc"
MIB = 1 << 20
HEADER = "action,id,size,stream\n"


class Job:
    """Writes what PyTorch would record of a job."""

    def __init__(self):
        self.events, self.steps, self.end = [], [], 1 << 40

    def add(self, action, size, frames=(), **more):
        frames = [{"name": name, "filename": file, "line": line} for name, file, line in frames]
        event = {"action": action, "size": size, "stream": 0, "frames": frames, **more}
        self.events.append({**event, "time_us": 2000 * len(self.events)})

    def allocate(self, size, *frames):
        self.end += 1 << 32
        self.add("alloc", size, frames, addr=self.end)
        return self.end, size

    def free(self, buffer):
        self.add("free_requested", buffer[1], addr=buffer[0])

    def step(self):
        time = 2000 * len(self.events) - 1000
        self.steps.append({"name": "Optimizer.step#Adam.step", "stage": "END", "time_us": time})

    def snapshot(self, *other_devices):
        traces = [self.events, *(job.events for job in other_devices)]
        return pickle.dumps({"device_traces": traces, "external_annotations": self.steps})


def leaky_job():
    """It keeps 8 MiB of each step, and fails with 308 MiB live of the 512 MiB that it holds."""
    torch = "/env/lib/python3.12/site-packages/torch"
    main = ("main", "/job/train.py", 90)
    layer = [
        ("torch::unwind::unwind()", "??", 0),
        ("forward", f"{torch}/nn/modules/linear.py", 125),
        ("_call_impl", f"{torch}/nn/modules/module.py", 1750),
        ("attend", "/job/model.py", 31),
        main,
    ]
    job = Job()
    job.add("segment_alloc", 512 * MIB, addr=1 << 40)
    job.free((1, 4 * MIB))
    job.allocate(100 * MIB, ("load_weights", "/job/model.py", 12), main)
    for step in range(10):
        activations = [job.allocate(32 * MIB, *layer) for _ in range(6)]
        job.allocate(8 * MIB, ("remember_loss", "/job/train.py", 57), main)
        for each in activations:
            job.free(each)
        if step == 0:
            job.allocate(64 * MIB, ("_init_group", f"{torch}/optim/adam.py", 178), main)
        job.step()
    for _ in range(2):
        job.allocate(32 * MIB, *layer)
    job.add("oom", 128 * MIB, [("logits", "/job/model.py", 77), main], device_free=8 * MIB)
    return job


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.page = self.folder / "page.html"

    def save(self, content, name="trace"):
        file = self.folder / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def report(self, file, output=None, *more, **options):
        command = [COMMAND, "report", file, "-o", output or self.page, *more]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run(command, text=True, **options)


class Command(Case):
    def setUp(self):
        super().setUp()
        self.trace = self.save(f"{HEADER}alloc,1,{3 * MIB},0\n")

    def test_it_prints_the_summary_and_the_verdict(self):
        env = {**os.environ, "SNUGALLOC_CONF": "no_such_setting:1"}
        done = self.report(self.save(leaky_job().snapshot()), env=env)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertRegex(done.stdout, r"peak live +436.00 MiB")
        self.assertIn("keeps growing, by 8.00 MiB a step", done.stdout)
        self.assertIn("+8.00 MiB  job/train.py:57 in remember_loss\n", done.stdout)
        self.assertIn("peak:\n  192.00 MiB  job/model.py:31 in attend\n", done.stdout)
        self.assertIn("Fragmentation was to blame", done.stdout)
        self.assertTrue(done.stdout.endswith(f"Wrote {self.page}\n"))
        page = self.page.read_text()
        self.assertIn("Permission is hereby granted", page)
        self.assertNotIn("sourceMappingURL", page)
        self.assertNotIn(str(self.folder), page)

    def test_the_output_is_checked_before_the_input_is_read(self):
        for output in (self.folder / "absent" / "page.html", self.folder):
            done = self.report("no such trace", output)
            self.assertEqual(done.returncode, 2)
            self.assertIn(f"cannot write {output}", done.stderr)

    def test_it_does_not_overwrite_its_input(self):
        self.page.symlink_to(self.trace)
        for output in (self.trace, self.page):
            done = self.report(self.trace, output)
            self.assertEqual(done.returncode, 2)
            self.assertIn("it is the file being read", done.stderr)
        self.assertTrue(self.trace.read_text().startswith(HEADER))

    def test_a_failed_run_leaves_the_old_page_and_nothing_else(self):
        def small_disk():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.page.write_text("old")
        bad = self.save("nonsense\n", "bad")
        self.assertEqual(self.report(bad).returncode, 2)
        done = self.report(self.trace, preexec_fn=small_disk)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn("cannot write", done.stderr)
        self.assertEqual(self.page.read_text(), "old")
        self.assertEqual(set(self.folder.iterdir()), {self.page, self.trace, bad})

    def test_it_writes_through_a_link_and_keeps_the_mode(self):
        target = self.save("old", "target")
        target.chmod(0o640)
        self.page.symlink_to("target")
        self.assertEqual(self.report(self.trace).returncode, 0)
        self.assertTrue(target.read_text().endswith("</html>\n"))
        self.assertEqual(target.stat().st_mode & 0o777, 0o640)

    def test_a_page_on_standard_output_is_alone_there(self):
        for name in ("-", "/dev/stdout"):
            done = self.report(self.trace, name)
            self.assertRegex(done.stdout, r"(?s)\A<!doctype html>.*</html>\n\Z")
            self.assertIn("peak live", done.stderr)
            with self.page.open("w") as file:
                self.report(self.trace, name, stdout=file)
            self.assertEqual(self.page.read_text(), done.stdout)

    def test_devices(self):
        self.assertIn("peak live", self.report(self.trace, "/dev/null").stdout)
        self.assertEqual(self.report(self.trace, "/dev/full").returncode, 2)


@unittest.skipUnless(chromium.PROGRAM, "no Chromium")
class Page(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = chromium.Chromium()
        cls.addClassCleanup(cls.browser.close)

    def show(self, content, *arguments, name="trace", **screen):
        done = self.report(self.save(content, name), None, *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.browser.open(self.page, **screen)
        self.check_quiet()

    def tearDown(self):
        self.check_quiet()

    def check_quiet(self):
        self.browser.settle()
        self.assertEqual(self.browser.problems, [])
        requests = [url for url in self.browser.requests if not url.startswith("data:")]
        self.assertEqual(requests, [self.page.resolve().as_uri()])
        self.assertNotRegex(self.text("main"), r"NaN|undefined|null|Infinity|\[object|false")

    def texts(self, selector):
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        found = self.browser.evaluate(f"{nodes}.map(each => each.innerText)")
        return [re.sub(r"[ \t\n]+", " ", each).strip() for each in found]

    def text(self, selector):
        return self.texts(selector)[0]

    def open_all(self):
        for _ in range(2):
            self.browser.evaluate("for (const d of document.all) d.open = true")
            self.browser.settle()

    def pixels_of(self, series):
        """How many pixels of the chart have about the colour of `series`."""
        return self.browser.evaluate(f"""{{
            const colour = chart.colour("{series}").match(/\\w\\w/g).map(hex => parseInt(hex, 16));
            const canvas = document.querySelector("#chart canvas");
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            copy.drawImage(canvas, 0, 0);
            const {{data}} = copy.getImageData(0, 0, canvas.width, canvas.height);
            data.filter((alpha, i) => i % 4 == 3 && alpha > 100 &&
                colour.every((part, j) => Math.abs(data[i - 3 + j] - part) < 12)).length }}""")

    def view(self):
        shown = re.search(r"events ([\d,]+) to ([\d,]+)", self.text("#position"))
        return [int(each.replace(",", "")) for each in shown.groups()]

    def test_the_verdict_the_leak_and_the_figures(self):
        idle = Job()
        idle.allocate(1)
        self.show(leaky_job().snapshot(idle))
        self.assertIn("Fragmentation was to blame, and snugalloc would have met", self.text("h1"))
        self.assertIn("128.00 MiB came from logits job/model.py:77", self.text("#answer"))
        self.assertRegex(self.text("#source"), "device 0.*busiest.*4.00 MiB was live before")
        self.assertEqual(
            self.texts("#at-peak summary"),
            [
                "attend job/model.py:31 → forward linear.py:125 192.00 MiB 44.0% 6 buffers",
                "load_weights job/model.py:12 100.00 MiB 22.9% 1 buffer",
                "remember_loss job/train.py:57 80.00 MiB 18.3% 10 buffers",
                "main job/train.py:90 → _init_group adam.py:178 64.00 MiB 14.7% 1 buffer",
            ],
        )
        self.assertIn("308.00 MiB in 14 buffers", self.text("#at-failure"))
        self.assertEqual(
            self.texts("#growth .leak"),
            ["remember_loss job/train.py:57 +8.00 MiB a step grew by 72.00 MiB"],
        )
        self.assertRegex(
            self.text("#strategies"),
            "snugalloc 436.00 MiB 1.000 .*segments 440.00 MiB .*recorded 512.00 MiB 1.174",
        )
        self.assertIn("recorded 436.00 MiB 76.00 MiB", self.text("#rest"))
        self.assertGreater(self.pixels_of("failure"), 100)

        self.browser.press_space_on("#at-peak summary")
        self.assertEqual(len(self.texts("#at-peak .stack li")), 5)
        self.assertEqual(self.texts("#at-peak .chosen"), ["attend /job/model.py:31"])

    def test_a_state_shows_what_is_live_and_how_fragmented_it_is(self):
        def free(offset, size):
            return block(offset * MIB, size * MIB, "inactive")

        frames = [{"name": "load", "filename": "/job/model.py", "line": 7}]
        old = block(0, 5 * MIB - 100) | {"history": [{"frames": frames}]}
        waiting = block(19 * MIB, MIB, "active_awaiting_free")
        segments = [
            segment(0, 20 * MIB, old, free(5, 14), waiting),
            segment(20 * MIB, 30 * MIB, free(20, 30)),
            segment(50 * MIB, 8 * MIB, free(50, 8), segment_pool_id=(1, 0)),
            segment(60 * MIB, 60 * MIB, block(60 * MIB, MIB), free(61, 59), is_expandable=True),
        ]
        self.show(pickle.dumps(segments))
        self.assertIn("6.00 MiB was live, and the job held 118.00 MiB", self.text("#answer"))
        self.assertIn("100 B 1.00 MiB 33.00 MiB 8.00 MiB 70.00 MiB", self.text("#rest"))
        self.assertIn("load job/model.py:7 5.00 MiB", self.text("#at-peak"))
        self.assertNotRegex(self.text("main"), "Memory over time|would (hold|fit)|before recording")

    def test_what_was_spilled_and_moved(self):
        self.show(Path("tests/trace/fixtures/version2.snug").read_bytes())
        self.assertRegex(self.text("#answer"), "had spilled .* raise it to at least 2.09 GiB")
        self.assertRegex(self.text("#spilling"), r"Up to 264.00 MiB .* \d+ moves copied")
        self.assertEqual(self.texts("#spilling tbody th"), ["1", "2", "3", "4"])
        self.assertIn("spilled as recorded 264.00 MiB", self.text("#legend"))
        self.assertGreater(self.pixels_of("spilled"), 100)
        self.show(leaky_job().snapshot())
        self.assertNotIn("spilled", self.text("main"))

    def test_another_device_can_be_chosen(self):
        other = Job()
        other.free((1, 5 * MIB))
        self.show(leaky_job().snapshot(other), "--device", "1")
        self.assertNotIn("busiest", self.text("#source"))
        self.assertIn("Live before recording began 5.00 MiB 100.0%", self.text("#at-peak"))

    def test_the_chart_draws_and_zooms(self):
        self.show(leaky_job().snapshot())
        for series in ("live", "segments", "expandable", "recorded"):
            self.assertGreater(self.pixels_of(series), 200, series)
        self.browser.press_space_on("input[name=recorded]")
        self.assertEqual(self.pixels_of("recorded"), 0)

        whole = self.view()
        self.assertEqual(whole, [0, 145])
        box = self.browser.evaluate("chart.graph.graphDiv.getBoundingClientRect().toJSON()")
        middle = box["y"] + box["height"] / 2
        self.browser.drag(box["x"] + 0.4 * box["width"], box["x"] + 0.6 * box["width"], middle)
        self.browser.mouse("mouseMoved", box["x"] + 200, middle)
        self.assertRegex(self.text("#position"), r"At event \d+, step [45], 0\.\d+ s")
        self.browser.mouse("mouseMoved", 1, 1)
        start, end = self.view()
        self.assertTrue(45 < start < 60 and 78 < end < 92, (start, end))
        self.browser.press_space_on("#later")
        self.assertGreater(self.view()[0], start + 10)
        self.browser.press_space_on("#reset")
        self.assertEqual(self.view(), whole)

        light = self.browser.evaluate("chart.colour('live')")
        self.browser.set_scheme("dark")
        self.browser.wait_until(f"chart.graph.getColors()[0] !== '{light}'")
        self.assertGreater(self.pixels_of("live"), 200)

    def test_a_spike_is_drawn_and_a_vast_cache_does_not_flatten_it(self):
        sizes = [(1 + i % 7) * MIB if i != 777 else 500 * MIB for i in range(3000)]
        sizes += [i * 20 * MIB for i in range(1, 25)]
        self.show(HEADER + "".join(f"alloc,1,{size},0\nfree,1,,0\n" for size in sizes))
        self.assertEqual(
            self.browser.evaluate("Math.max(...chart.rows().map(r => r[1]))"), 500 * MIB
        )
        self.assertLess(self.browser.evaluate("chart.graph.yAxisRange()[1]"), 2200 * MIB)
        self.assertIn(
            "held by a driver allocation each", self.texts("#legend input:not(:checked) + span")
        )

    def test_hostile_names_stay_text(self):
        names = [
            "</script><script>window.taken = 1</script>",
            "<!--<script>",
            '<img src="x" onerror="window.taken = 1">',
            "line\u2028break{{data}}&amp;",
            "invalid@@",
            "long" * 200,
        ]
        job = Job()
        for _ in range(5):
            for name in names:
                job.allocate(MIB, (name, f"{name}.py", 1))
            job.step()
        job.add(names[2], 0)
        job.add("oom", MIB, [(names[0], "a.py", 1)])
        name = "<img src=x onerror=taken=1>"
        self.show(job.snapshot().replace(b"@@", b"\xff\xc0"), name=name, width=360)
        self.open_all()
        for section in ("#at-peak", "#growth"):
            for each in [*names[:4], "invalid\ufffd"]:
                self.assertIn(each, self.text(section))
        self.assertIn(names[0], self.text("#answer"))
        self.assertIn("<img src=", self.text(".warning"))
        self.assertEqual(self.text("#name"), name)
        self.assertEqual((self.texts("img"), len(self.texts("script"))), ([], 3))
        self.assertIsNone(self.browser.evaluate("window.taken"))
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360)

    def test_rows_add_up_however_many_they_are(self):
        job = Job()
        for line in range(200):
            job.allocate(MIB, ("layer", "model.py", line))
        self.show(job.snapshot())
        self.assertEqual(self.texts("#at-peak summary .bytes"), [*["1.00 MiB"] * 10, "190.00 MiB"])
        self.open_all()
        self.assertIn("All the rest 150.00 MiB", self.text("#at-peak"))
        self.assertIn("There is no telling", self.text("#growth"))

    def test_pools_have_totals(self):
        job = Job()
        job.allocate(MIB)
        job.add("alloc", 3 * MIB, addr=1, pool_id=(0, 7))
        self.show(job.snapshot())
        self.assertIn("It would fit in 6.00 MiB on snugalloc", self.text("#answer"))
        self.assertIn("Buffers from 2 MiB to under 4 MiB pool (0, 7) 3.00", self.text(".origins"))
        self.assertEqual(
            self.texts(".pools .plain"),
            ["pool (0, 7) 3.00 MiB 75.0% 1 buffer", "In no pool 1.00 MiB 25.0% 1 buffer"],
        )

    def test_an_empty_trace_and_absurd_sizes(self):
        self.show(HEADER)
        self.assertEqual(self.text("h1"), "Nothing is ever live in this trace.")
        self.show(f"{HEADER}alloc,1,{2**64 - 1},0\nalloc,2,{2**63},0\nstep\nfree,1,,0\n")
        self.assertIn("16.00 EiB was live, which no device can hold", self.text("h1"))
        self.assertIn("Too few steps to tell", self.text("#growth"))
        self.assertGreater(self.pixels_of("live"), 100)


if __name__ == "__main__":
    if not unittest.main(exit=False).result.wasSuccessful():
        sys.exit(1)
    if not chromium.PROGRAM:
        print("The page is not tested: there is no Chromium. `scripts/setup browser` installs it.")
        sys.exit(1 if "chromium" in os.environ.get("SNUG_TEST_NEEDS", "") else 77)
