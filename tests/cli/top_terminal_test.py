"""The live view of `snugalloc top`, through a pseudo-terminal."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time
import unittest

from command import COMMAND
from neighbourhood import ESCAPED, GPU, HOSTILE, NeighbourhoodTest, stop, tell

LEAVE_SCREEN = b"\x1b[?1049l"
END_KEY = b"\x1bOF"


class LiveView(NeighbourhoodTest):
    def open(self, rows=24, columns=160, stdin=None, **environment):
        self.master, self.slave = os.openpty()
        self.addCleanup(os.close, self.master)
        self.addCleanup(os.close, self.slave)
        self.modes = termios.tcgetattr(self.slave)
        self.top = None
        self.resize(rows, columns)
        self.top = self.here.start(
            *("env", "-uLINES", "-uCOLUMNS", "--default-signal"),
            *(COMMAND, "top", "--interval", "0.1s"),
            env={"TERM": "xterm", **environment},
            stdin=stdin or self.slave,
            stdout=self.slave,
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        if self.top:
            self.top.send_signal(signal.SIGWINCH)

    def repaint(self):
        """Otherwise only the characters that change are sent."""
        os.write(self.master, b"\f")

    def expect(self, text):
        """Returns what has been sent since the last call."""
        wanted, seen = text.encode() if isinstance(text, str) else text, b""
        give_up = time.monotonic() + 60
        while wanted not in seen:
            self.assertLess(time.monotonic(), give_up, seen[-4000:])
            if select.select([self.master], [], [], 0.3)[0]:
                seen += os.read(self.master, 1 << 16)
            else:
                self.repaint()
        return seen

    def assert_restored(self, status):
        self.expect(LEAVE_SCREEN)
        self.assertEqual(self.top.wait(), status)
        self.assertEqual(termios.tcgetattr(self.slave), self.modes)

    def quit(self):
        os.write(self.master, b"q")
        self.assert_restored(0)

    def test_it_follows_a_job_from_start_to_end(self):
        self.open(columns=500)
        self.expect("No process")
        job = self.here.job("heap.allocate(8)")
        self.expect("8.00M")
        self.repaint()
        self.assertNotIn(os.fsencode(sys.executable), self.expect("job.py"))
        tell(job, "heap.allocate(300)")
        self.expect("308M")
        stop(job)
        self.expect("stopped")
        job.send_signal(signal.SIGCONT)
        tell(job, "heap.allocate(100)")
        self.expect("408M")
        job.kill()
        self.expect("No process")
        self.quit()

    def test_a_process_that_falls_silent_stays_under_its_device(self):
        fake = self.here.fake("private", text="Its card")
        self.open()
        self.expect("quit")
        stop(fake)
        seen = self.expect("stopped")
        self.repaint()
        self.assertNotIn(b"Unknown", seen + self.expect("Its card"))

    def test_signals_restore_the_terminal(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self.open()
            self.expect("quit")
            self.assertNotEqual(termios.tcgetattr(self.slave), self.modes)
            self.top.send_signal(number)
            self.assert_restored(-number)

    def test_it_scrolls_and_takes_any_size(self):
        for number in range(10):
            self.here.fake(f"card-{number}")
        self.open(rows=8)
        self.assertNotIn(b"card-9", self.expect("lines 1-7 of 89"))
        os.write(self.master, END_KEY)
        self.expect("lines 83-89 of 89")
        os.write(self.master, b"d")
        self.expect("lines 43-49 of 49")
        for rows, columns, text in [(1, 1, "\x1b[2J"), (4, 70, "lines 43-45"), (200, 30, "card-0")]:
            self.resize(rows, columns)
            self.expect(text)
        self.quit()

    def test_figures_without_room_for_a_column_go_below(self):
        self.here.fake(GPU)
        self.open(columns=50)
        self.assertNotIn(b"SLEEPING", self.expect("sleeping 5.00G"))

    def test_names_stay_text(self):
        self.here.fake(GPU, text=HOSTILE)
        self.open()
        seen = self.expect("quit")
        self.assertIn(ESCAPED.encode(), seen)
        for control in (b"\x1b]", b"\x07", b"\xc2\x9b", b"\xe2\x80\xae", b"\xff"):
            self.assertNotIn(control, seen)

    def test_it_needs_no_unicode_no_known_terminal_and_no_keyboard(self):
        self.here.fake(GPU, text="é")
        self.open(stdin=subprocess.DEVNULL, LC_ALL="C", TERM="no-such-terminal")
        self.assertTrue(self.expect(r"\xc3\xa9 8.00G").isascii())
        self.top.terminate()
        self.assert_restored(-signal.SIGTERM)

    def test_on_a_dumb_terminal_it_prints_once(self):
        self.open(TERM="dumb")
        self.assertNotIn(b"\x1b", self.expect("No process"))
        self.assertEqual(self.top.wait(), 0)


if __name__ == "__main__":
    unittest.main()
