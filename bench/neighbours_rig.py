"""The processes of bench/neighbours.py."""

import fcntl
import json
import os
import pty
import secrets
import signal
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any

from common import BENCH
from spilling_rig import Card, Worker

Answer = dict[str, Any]

PATIENCE = 40  # Seconds for an answer. A job's first step loads its kernels.
VARIANTS = {"native": None, "plain": [], "spill": ["--spill"]}  # With their options of `run`.


class Neighbour(Worker):
    """A worker whose errors are exceptions, and whose lines on stderr begin with its name."""

    def __init__(
        self, name: str, prefix: list[str], neighbourhood: str, libraries: Sequence[str]
    ) -> None:
        super().__init__(prefix, ["neighbours_worker.py", *libraries])
        self.name = name
        self.env["SNUGALLOC_NEIGHBOURHOOD"] = neighbourhood
        lines, self.stderr = os.pipe()
        self.relay = Thread(target=self.relay_from, args=[lines], daemon=True)
        self.relay.start()

    def relay_from(self, descriptor: int) -> None:
        with os.fdopen(descriptor, errors="replace") as lines:
            for line in lines:
                sys.stderr.write(f"{self.name}: {line}")

    @property
    def pid(self) -> int:
        if not self.process:
            raise RuntimeError(f"{self.name} is not running")
        return self.process.pid

    def reply(self) -> Answer:
        answer = self.answer(PATIENCE)
        if "error" in answer:
            raise RuntimeError(f"{self.name}: {answer['error']} {answer.get('message', '')}")
        return answer

    def ask(self, do: str, **arguments: object) -> Answer:
        self.send(do, **arguments)
        return self.reply()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        pid = self.pid
        os.kill(pid, signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def newcomer(self) -> Answer:
        """Runs a fresh process in this one's neighbourhood."""
        done = subprocess.run(
            [*self.prefix, sys.executable, BENCH / "workloads" / "newcomer.py"],
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=self.stderr,
            timeout=PATIENCE,
        )
        if done.returncode != 0:
            return {"outcome": f"exit status {done.returncode}", "ms": float("nan")}
        return dict(json.loads(done.stdout.splitlines()[-1]))

    def end(self) -> None:
        self.kill()
        if self.stderr is not None:
            os.close(self.stderr)
        self.relay.join(1)


class Rig:
    """Two workers of each variant. Each pair is a neighbourhood."""

    def __init__(self, command: Path, variants: Sequence[str], libraries: Sequence[str]) -> None:
        self.command = command
        self.card = Card()
        self.pairs: dict[str, list[Neighbour]] = {}
        for variant in variants:
            options, shared = VARIANTS[variant], secrets.token_hex(6)
            prefix = [] if options is None else [str(command), "run", *options, "--"]
            self.pairs[variant] = [
                Neighbour(f"{variant} {letter}", prefix, shared, libraries) for letter in "AB"
            ]
        self.workers = [worker for pair in self.pairs.values() for worker in pair]

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:  # All at once, since each takes a while to end.
            if worker.process:
                worker.process.kill()
        for worker in self.workers:
            worker.end()
        self.card.close()

    def start(self) -> None:
        """All that are not running, since a context that is made later would take from the room."""
        for worker in self.workers:
            worker.launch()
        for worker in self.workers:
            worker.await_launch()

    @contextmanager
    def using(self, *variants: str) -> Iterator[None]:
        """After a failure those workers are in no known state, so they are replaced when needed."""
        self.start()
        try:
            yield
        except BaseException:
            for variant in variants:
                for worker in self.pairs[variant]:
                    worker.kill()
            raise


class Top:
    """`snugalloc top` in a terminal, beside a worker."""

    def __init__(self, command: Path, worker: Neighbour) -> None:
        self.screen, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        self.process = subprocess.Popen(
            [command, "top", "--interval", "0.1s"],
            env=worker.env | {"TERM": "xterm-256color"},
            stdin=terminal,
            stdout=terminal,
            stderr=worker.stderr,
            start_new_session=True,
        )
        os.close(terminal)
        self.output = bytearray()
        self.refreshes = 0
        self.reader = Thread(target=self.read, daemon=True)
        self.reader.start()

    def __enter__(self) -> "Top":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.reader.join(1)
        os.close(self.screen)

    def read(self) -> None:
        last = 0.0
        with suppress(OSError):  # The end of a terminal's output.
            while more := os.read(self.screen, 1 << 16):
                self.output += more
                self.refreshes += time.monotonic() - last > 0.02
                last = time.monotonic()

    def await_text(self, text: str) -> None:
        end = time.monotonic() + 10
        while text.encode() not in self.output:
            if time.monotonic() > end or self.process.poll() is not None:
                raise RuntimeError(f"top does not show {text}: {bytes(self.output[-2000:])!r}")
            time.sleep(0.05)

    def let_run(self, running: bool) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"top has ended with status {self.process.returncode}")
        self.process.send_signal(signal.SIGCONT if running else signal.SIGSTOP)
