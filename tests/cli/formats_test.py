"""Each format that the command reads, whole and damaged."""

import csv
import gzip
import json
import os
import pickle
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

from command import COMMAND, FileTest, run, run_on
from trace_files import (
    BUFFER_LIST,
    CSV_TRACE,
    MIB,
    RMM_LOG,
    block,
    event,
    late_profile,
    late_snapshot,
    memory,
    oom,
    segment,
    snapshot,
    viewer_page,
)

SAMPLES = Path(os.environ.get("SNUG_SAMPLES", "../shared/samples"))


class Snapshots(FileTest):
    def test_every_protocol_counts_what_was_live_before(self):
        files = [pickle.dumps(late_snapshot(), protocol) for protocol in range(6)]
        for content in [*files, gzip.compress(files[-1])]:
            self.assert_figures(
                self.replay(content),
                format="pytorch_snapshot",
                allocations=2,
                live_bytes_before_trace=7 * MIB + 100,
                peak_live_bytes=34 * MIB + 100,
                peak_live_bytes_in_trace=30 * MIB,
                recorded_peak_held_bytes=50 * MIB,
                warnings=[],
            )
        text = run_on(files[0], "replay", "--backend", "sim").stdout
        self.assertIn("7.00 MiB was live before recording began", text)
        self.assertRegex(text, r"\n +1 +27.00 MiB .*\n +2 +34.00 MiB")

    def test_the_viewers_page_is_read_as_its_snapshot(self):
        for note in ("", "1", "12", "x" * 100_000):
            content = late_snapshot() | {"note": note}
            self.assertEqual(self.replay(viewer_page(content)), self.replay(pickle.dumps(content)))
        page = viewer_page(late_snapshot())
        self.assert_refused(page[:500], "byte 500: the page is cut short")
        self.assert_refused(f"{page[:500]}!{page[500:]}", "byte 500: the snapshot in the page is")

    def test_what_has_no_allocations_is_named_with_what_to_export(self):
        timeline = f"<html>\n<title>GPU Memory Timeline HTML</title><img src='{'A' * 100_000}'>"
        self.assert_refused(timeline, "memory timeline.*export_chrome_trace")
        self.assert_refused("<!DOCTYPE html><p>Not found", "web page.*_dump_snapshot")
        pprof = gzip.compress(bytes.fromhex("0a0408011002 0a0408031004"))
        self.assert_refused(pprof, "jax.profiler.*--record")

    def test_less_held_than_live_is_a_warning(self):
        content = snapshot([event("alloc", 0, 30 * MIB)], segments=[segment(0, 20 * MIB)])
        [warning] = self.replay(pickle.dumps(content))["warnings"]
        self.assertIn("held at most 20.00 MiB, yet 30.00 MiB was live", warning)

    def test_blocks_of_an_old_release_have_no_address(self):
        blocks = [{"size": MIB, "state": "active_allocated"} for _ in range(3)]
        old = snapshot([event("alloc", MIB, MIB)], segments=[segment(0, 4 * MIB, *blocks)])
        self.assert_figures(self.replay(pickle.dumps(old)), live_bytes_before_trace=2 * MIB)

    def test_a_private_pool_shares_nothing(self):
        events = [event("alloc", 0, 40 * MIB), event("free_requested", 0, 40 * MIB)]
        events.append(event("alloc", 64 * MIB, 40 * MIB))
        for pool, held in [((0, 0), 40 * MIB), ((1, 0), 80 * MIB)]:
            last = segment(64 * MIB, 40 * MIB, block(64 * MIB, 40 * MIB), segment_pool_id=pool)
            content = pickle.dumps(snapshot(events, segments=[last]))
            self.assertEqual(self.replay(content)["peak_held_bytes"], held)

    def test_the_busiest_device_is_the_default_and_is_named(self):
        busy = [event("alloc", i * MIB, MIB) for i in range(3)]
        content = pickle.dumps(snapshot([event("alloc", 0, 2 * MIB)], [], busy))
        self.assert_figures(
            self.replay(content), device=2, device_chosen_as_busiest=True, allocations=3
        )
        self.assert_figures(
            self.replay(content, "--device", "0"), device_chosen_as_busiest=False, allocations=1
        )
        self.assertRegex(run_on(content, "fit").stdout, "device 2.*\nThat is the busiest device")
        self.assert_refused(content, "no device 1: it has events only for 0, 2", "--device", "1")
        self.assert_refused(content, "'gpu' names no device", "--device", "gpu")

    def test_what_is_left_out_or_made_up_is_a_warning(self):
        events = [event("alloc", 0, MIB), event("alloc", 0, 2 * MIB), event("defragment", 0, 1)]
        done = run_on(pickle.dumps(snapshot(events)) + b"more", "replay", "--backend", "sim")
        self.assertIn("peak live     2.00 MiB", done.stdout)
        for words in ("follows the pickle", "unknown action 'defragment'", "lacks the free"):
            self.assertIn(words, done.stderr)

    def test_a_snapshot_may_skip_free_requested(self):
        data = late_snapshot()
        events = [
            each for each in data["device_traces"][0][1:] if each["action"] != "free_requested"
        ]
        result = self.replay(pickle.dumps(data | {"device_traces": [events]}))
        self.assert_figures(
            result, live_bytes_before_trace=7 * MIB + 100, peak_live_bytes=34 * MIB + 100
        )

    def test_waits_for_other_streams_that_raise_the_peak_are_a_warning(self):
        events = [event(action, 0, 50 * MIB) for action in ("alloc", "free_requested")]
        events += [event("alloc", 64 * MIB, 50 * MIB), event("free_completed", 0, 50 * MIB)]
        (warning,) = self.replay(pickle.dumps(snapshot(events)))["warnings"]
        self.assertIn("waited for other streams added 50.00 MiB", warning)

    def test_a_failure_on_a_less_busy_device_is_a_warning(self):
        content = pickle.dumps(snapshot([event("alloc", 0, MIB)], [oom(MIB, 0)]))
        self.assertRegex(run_on(content, "fit").stderr, "device 1 ran out of memory.*--device 1")

    def test_with_no_history_it_is_a_state_and_says_how_to_get_one(self):
        segments = [segment(0, MIB, block(0, 100))]
        stray = [event("free_completed", MIB, MIB)]
        advice = r"no history.*_record_memory_history\(\)"
        for data in (
            snapshot([], [], segments=segments),
            snapshot(stray, segments=segments),
            {"segments": segments},
            segments,
        ):
            result = self.replay(pickle.dumps(data))
            self.assert_figures(
                result, allocations=0, peak_live_bytes=100, recorded_peak_held_bytes=MIB
            )
            self.assertRegex(result["warnings"][0], advice)
        self.assert_refused(pickle.dumps(snapshot(stray)), r"history off.*_record_memory_history")

    def test_a_state_is_of_the_device_with_the_most_live(self):
        segments = [segment(0, MIB, block(0, 100)), segment(0, MIB, block(0, 200), device=1)]
        self.assert_figures(self.replay(pickle.dumps(segments)), device=1, peak_live_bytes=200)

    def test_nothing_in_a_pickle_is_run(self):
        with tempfile.TemporaryDirectory() as folder:

            class Payload:
                def __reduce__(self):
                    return os.mkdir, (f"{folder}/ran",)

            for protocol in (0, 2, 5):
                content = pickle.dumps(snapshot([Payload()]), protocol)
                self.assert_refused(content, r"byte \d+: the pickle asks for 'posix.mkdir'")
            self.assertEqual(list(Path(folder).iterdir()), [])

    def test_damage_gives_a_position(self):
        whole = pickle.dumps(late_snapshot())
        for content, words in [
            (whole[:500], "byte 500: the pickle is cut short"),
            (whole[:-1] + b"\xfe", f"byte {len(whole) - 1}: the pickle is corrupt: 0xfe"),
            (b"\x80\x04h\x07.", "byte 2: .* memo entry 7 was never stored"),
            (b"\x80\x09", "protocol 9"),
            (pickle.dumps({"weights": [1]}), "no PyTorch snapshot"),
            (pickle.dumps(snapshot([3])), r"byte \d+: an event is not a dict"),
            (pickle.dumps(snapshot([event("alloc", 0, -1)])), r"byte \d+: an event has no 'size'"),
            (pickle.dumps(snapshot([event("alloc", 0, 2**60)])), "beyond any device"),
        ]:
            with self.subTest(words):
                self.assert_refused(content, words)


class Profiles(FileTest):
    def test_an_address_that_is_no_number_is_refused(self):
        broken = memory(1, 0, MIB, MIB)
        broken["args"]["Addr"] = "0x7f00"
        self.assert_refused(json.dumps({"traceEvents": [broken]}), "no 'Addr' that is a whole")

    def test_events_with_no_address_are_matched_by_size(self):
        events = [memory(at, 0, size * MIB, 0) for at, size in enumerate((-5, 3, 3, 4, -3, -4, 2))]
        for each in events:
            del each["args"]["Addr"], each["args"]["Total Allocated"]
        result = self.replay(json.dumps({"traceEvents": events}))
        self.assert_figures(
            result, allocations=4, peak_live_bytes=10 * MIB, live_bytes_before_trace=5 * MIB
        )
        self.assertEqual(len(result["warnings"]), 1)
        self.assertIn("no addresses", result["warnings"][0])

    def test_events_are_sorted_and_the_total_tells_what_was_live_before(self):
        text = json.dumps(late_profile())
        bare = json.dumps(late_profile()["traceEvents"], indent=1)
        for content in (text, bare, "\ufeff\r\n" + text, gzip.compress(text.encode())):
            self.assert_figures(
                self.replay(content),
                format="pytorch_profile",
                device_kind="device",
                allocations=2,
                live_bytes_before_trace=10 * MIB,
                peak_live_bytes=14 * MIB,
                recorded_peak_held_bytes=64 * MIB,
            )
        self.assert_figures(self.replay(text, "--device", "cpu"), allocations=5, peak_live_bytes=40)

    def test_names_that_pytorch_did_not_escape_are_mended(self):
        whole = json.dumps(late_profile()).encode()
        for name, warnings in [
            (b"C:\\users\\a.py", 1),
            (b'\xff\x01 "x" y', 1),
            (b'\\"a\\"}\xc3\xa9', 0),
        ]:
            result = self.replay(whole.replace(b"train.py", name))
            self.assertEqual((result["allocations"], len(result["warnings"])), (2, warnings), name)

    def test_events_of_one_time_go_by_their_index(self):
        events = [memory(5, 0, -MIB, 0), memory(5, 0, MIB, MIB)]
        for index, each in enumerate(events):
            each["args"]["Ev Idx"] = 1 - index
        self.assert_figures(
            self.replay(json.dumps(events)), live_bytes_before_trace=0, peak_live_bytes=MIB
        )

    def test_damage_gives_a_position(self):
        whole = json.dumps(late_profile(), indent=1)
        for content, words in [
            (whole[:700], "byte 700: the JSON is cut short"),
            (whole.replace('"ts": 10,', '"ts": 10;'), r"byte \d+: .* line \d+, column \d+"),
            (whole[:-1] + ",}", r"byte \d+: the JSON is corrupt"),
            (whole + whole, r"byte \d+: the JSON is corrupt"),
            (whole + "\0x", r"byte \d+: more follows"),
            (whole.replace('"Bytes": 8,', '"Bytes": "8",'), r"byte \d+: .* no 'Bytes'"),
            ('{"traceEvents": []}', "profile_memory=True"),
            ('{"model": "gpt2"}', "no PyTorch profile"),
        ]:
            with self.subTest(words):
                self.assert_refused(content, words)


def as_people_save_it(text):
    rows = [line.split(",") for line in text.splitlines()]
    yield "\ufeff" + text.replace("\n", "\r\n")
    yield "sep=;\n" + text.replace(",", ";").replace("\n", "\n;;;\n\n")
    yield "{draft}\n" + text
    yield "[draft] Buffers, by size\n\n" + text.upper().rstrip()
    yield "\r".join("\t".join(reversed(row)) for row in rows)
    yield "\n".join('"a, ""b""",' + ", ".join(f'"{each}"' for each in row) for row in rows)
    yield text.replace(f"{2 * MIB}", f"{2 * MIB}.0")
    yield gzip.compress(text[:30].encode()) + gzip.compress(text[30:].encode()) + bytes(9)


class Tables(FileTest):
    def test_each_is_read_as_people_save_it(self):
        for name, text in [("csv", CSV_TRACE), ("rmm_log", RMM_LOG), ("buffer_list", BUFFER_LIST)]:
            clean = self.replay(text)
            self.assert_figures(clean, format=name, allocations=3, peak_live_bytes=5 * MIB)
            for content in as_people_save_it(text):
                self.assertEqual(self.replay(content), clean, content)

    def test_an_rmm_log_may_start_late_and_hold_failures(self):
        self.assert_figures(
            self.replay(RMM_LOG), live_bytes_before_trace=3 * MIB, failed_requests=1, warnings=[]
        )

    def test_a_second_free_is_left_out_with_a_warning(self):
        result = self.replay(RMM_LOG + f"81,,free,0x7f1000000000,{99 * MIB},0x0")
        self.assertEqual(result["peak_live_bytes"], 5 * MIB)
        self.assertIn("free already", result["warnings"][0])

    def test_a_buffer_with_no_lifetime_is_never_live(self):
        result = self.replay(BUFFER_LIST + f"d,4,4,{99 * MIB}\n")
        self.assert_figures(result, allocations=4, peak_live_bytes=5 * MIB)

    def test_a_row_of_totals_is_left_out_but_not_a_buffer_of_that_name(self):
        for row in (f"Total,2,22,{8 * MIB}", f"Grand total,,,{8 * MIB}", f"SUM,-2,9,{8 * MIB}"):
            result = self.replay(BUFFER_LIST + row)
            self.assert_figures(result, allocations=3, peak_live_bytes=5 * MIB)
            self.assertIn(f"line 5, '{row}', is a sum", result["warnings"][0])
        self.assert_figures(self.replay(f"{BUFFER_LIST}sum,0,9,{MIB}"), allocations=4, warnings=[])

    def test_a_dash_is_standard_input(self):
        command = [COMMAND, "fit", "-", "--json"]
        done = subprocess.run(command, input=CSV_TRACE, capture_output=True, text=True)
        self.assertEqual(json.loads(done.stdout)["allocations"], 3)
        done = subprocess.run(command, input="", capture_output=True, text=True)
        self.assertIn("standard input: byte 0: the file is empty", done.stderr)

    def test_a_trace_beyond_the_memory_of_the_process_says_so(self):
        if b"__asan_init" in COMMAND.read_bytes():
            self.skipTest("AddressSanitizer needs all the addresses")
        rows = "".join(f"{i},0,1,1\n" for i in range(1000)) * 2000
        done = subprocess.run(
            [COMMAND, "fit", "-"],
            input=f"id,lower,upper,size\n{rows}",
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (64 * MIB, 64 * MIB)),
        )
        self.assertEqual(done.returncode, 2)
        self.assertIn("has run out of host memory", done.stderr)

    def test_a_pipe_will_do(self):
        command = [COMMAND, "fit", "/dev/stdin", "--json"]
        output = subprocess.check_output(command, input=gzip.compress(BUFFER_LIST.encode()))
        self.assertEqual(json.loads(output)["allocations"], 3)

    def test_damage_gives_a_line(self):
        for content, words in [
            (RMM_LOG + "81,00:00:01.000000,alloc", "line 8: action is 'alloc'"),
            (RMM_LOG + "81,,free,1.39E+14,8,0x0", "line 8: pointer is '1.39E.14', not a hex"),
            (RMM_LOG + "81,,allocate,(nil),8,0x0", "line 8: 8 bytes are allocated at the null"),
            (BUFFER_LIST + "d,5,4,1", "line 5: upper is 4, below lower, 5"),
            (BUFFER_LIST + 'd,1,4,"1,024"', "line 5: size is '1,024'"),
            (BUFFER_LIST + '"d\ne",1,4,1', "line 5: a quote is not closed"),
            (BUFFER_LIST + "d,1,4,1.000", "line 5: size is '1.000'"),
            (BUFFER_LIST + "d,1,4,2.1E+09", "line 5: .* a spreadsheet may have rounded it"),
            (RMM_LOG.replace("Pointer", "Address"), "line 1: the header needs one 'pointer'"),
            ("Title\nid,lower,size\n", "line 2: the header needs one 'upper' column"),
            (BUFFER_LIST.encode("utf-16"), "UTF-16; save it as UTF-8"),
            (b"PK\x03\x04", "zip archive"),
        ]:
            with self.subTest(words):
                self.assert_refused(content, words)


class Limits(FileTest):
    def test_each_gives_a_refusal_that_states_it(self):
        many = [event("free_completed", 0, 1)] * 3000
        for content, words in [
            (bomb(), "limit of 600 times"),
            (gzip.compress(b"\x80\x04" + b"]0" * (2 * MIB)), "limit of 40 objects for each"),
            ("[" * 200, "limit of 100 levels"),
            (b"\x80\x04" + b"(" * 200, "limit of 100 levels"),
            (b"\x80\x04" + b"N" * 1_100_000, "limit of 1000000 unfinished"),
            (b"\x80\x04\x8d" + (1 << 40).to_bytes(8, "little"), "limit of 64.00 MiB"),
            (b"\x80\x04Nr\xff\xff\xff\x7f.", "memo entry 2147483647 is out of range"),
            (pickle.dumps({"device_traces": [many] * 3000}), "more than 100 times its size"),
        ]:
            with self.subTest(words):
                self.assert_refused(content, words)

    def test_a_file_beyond_the_limit_is_not_read(self):
        with tempfile.NamedTemporaryFile() as file:
            file.truncate(33 << 30)
            self.assertIn("the limit is 32.00 GiB", run("fit", file.name).stderr)


def bomb():
    """A pickle of long strings of zeros, which would unpack to 10 GiB."""
    piece = gzip.compress(b"B" + (8 * MIB).to_bytes(4, "little") + bytes(8 * MIB))
    return gzip.compress(b"\x80\x04") + piece * 1280


@unittest.skipUnless(SAMPLES.is_dir(), "no folder of real files; SNUG_SAMPLES names one")
class RealFiles(FileTest):
    def test_each_agrees_with_the_table_beside_it(self):
        with (SAMPLES / "EXPECTED.tsv").open() as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertGreater(len(rows), 0)
        for row in rows:
            with self.subTest(row["file"]):
                keys = ("allocations", "peak_live_bytes_in_trace", "live_bytes_before_trace")
                result = self.replay((SAMPLES / row["file"]).read_bytes())
                self.assert_figures(result, warnings=[], **{key: int(row[key]) for key in keys})
                most = result[keys[1]] + result[keys[2]]
                self.assertTrue(result[keys[1]] <= result["peak_live_bytes"] <= most)

    def test_states_and_a_profile_without_addresses(self):
        with (SAMPLES / "refused" / "EXPECTED.tsv").open() as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertGreater(len(rows), 0)
        for row in rows:
            result = self.replay((SAMPLES / "refused" / row["file"]).read_bytes())
            self.assert_figures(
                result, **{key: int(row[key]) for key in ("allocations", "peak_live_bytes")}
            )

    def test_segments_holds_what_pytorch_held(self):
        result = self.replay((SAMPLES / "decomfl.pickle").read_bytes(), "--strategy", "segments")
        self.assertEqual(result["recorded_peak_held_bytes"], 1810 * MIB)
        self.assertAlmostEqual(result["peak_held_bytes"] / (1810 * MIB), 1, delta=0.01)


if __name__ == "__main__":
    unittest.main()
