"""Recording from Python, and under `snugalloc run`."""

import json
import signal
import sys

import pytest

MIB = 1 << 20
USE_MEMORY = "import snugalloc; kept = snugalloc.Buffer(3 << 20, 'uint8')"


def replayed(box, file):
    """The figures, and whether the file was whole."""
    done = box.execute(box.command, "replay", "--backend=sim", "--json", file)
    return json.loads(done.stdout), "cut short" not in done.stdout + done.stderr


def peak(box, file):
    figures, whole = replayed(box, file)
    assert whole
    return figures["peak_live_bytes"]


def steps(file):
    """By the format as docs/recording.md gives it."""
    data, at, count = file.read_bytes(), 12, 0
    while at < len(data):
        end = at + 12 + int.from_bytes(data[at : at + 4], "little")
        at += 12
        while at < end:
            count += data[at] == 4
            at += 2 + data[at + 1]
    return count


def test_a_block_is_recorded_with_what_was_live(snug, box):
    file = box.folder / "a, b.snug"
    early = snug.Buffer(MIB, "uint8")
    snug.mark_step()
    with snug.record(file):
        with snug.pool("recorded"):
            snug.Buffer(5 * MIB, "uint8")
        snug.mark_step()
        with pytest.raises(snug.InvalidArgumentError, match="is recording to"), snug.record(file):
            pass
    assert peak(box, file) == snug.stats().all.live.peak >= 5 * MIB + early.size
    assert steps(file) == 1


def test_a_block_that_raises_ends_its_file(snug, box):
    with pytest.raises(snug.OutOfMemoryError), snug.record(box.folder / "job.snug"):
        snug.Buffer(1 << 50, "uint8")
    done = box.execute(box.command, "replay", "--backend=sim", "--json", "job.snug")
    assert "cut short" not in done.stdout + done.stderr


def test_a_bad_path_is_refused(snug, box):
    with pytest.raises(snug.InvalidArgumentError, match="No such file"):
        snug.record(box.folder / "missing" / "job.snug").__enter__()
    with pytest.raises(TypeError, match="path must be a string"):
        snug.record(3).__enter__()


@pytest.mark.parametrize("flags", [["--record", "a,b:c.snug"], ["--record=a,b:c.snug"]])
def test_run_records_wherever_the_program_goes_and_whatever_it_sets(box, flags):
    box.folder = box.folder / "100%, odd"
    source = """
        import os, snugalloc
        os.chdir("/")
        snugalloc.install("hard_limit:1G")
        kept = snugalloc.Buffer({} << 20, "uint8")
    """
    for size in (3, 2):
        assert box.run(source.format(size), *flags).stderr == ""
        assert peak(box, "a,b:c.snug") == size * MIB
    assert len(list(box.folder.glob("*.snug"))) == 1


def test_a_mistyped_command_leaves_the_last_recording(box):
    box.run(USE_MEMORY, "--record", "job.snug")
    box.execute(box.command, "run", "--record", "job.snug", "--", "pyhton", status=2)
    assert peak(box, "job.snug") == 3 * MIB


def test_a_second_run_beside_the_first_takes_another_name(box):
    rank = [str(box.command), "run", "--record", "job.snug", sys.executable, "-c", USE_MEMORY]
    box.run(
        f"{USE_MEMORY}; import subprocess; subprocess.run({rank}, check=True)",
        "--record",
        "job.snug",
    )
    assert [peak(box, file) for file in box.folder.glob("job*.snug")] == [3 * MIB] * 2


def test_a_siblings_recording_stays_and_ones_own_is_replaced(box):
    box.python(f"""
        import subprocess, sys, snugalloc
        with snugalloc.record("own.snug"):
            other = {USE_MEMORY!r} + "\\nwith snugalloc.record('job.snug'): pass"
            subprocess.run([sys.executable, "-c", other], check=True)
        for name in ("job.snug", "own.snug"):
            with snugalloc.record(name):
                pass
    """)
    assert peak(box, "job.snug") == 3 * MIB
    assert [len(list(box.folder.glob(f"{name}*.snug"))) for name in ("job", "own")] == [2, 1]


def test_the_recording_and_the_programs_own_output_never_mix(box):
    source = """
        import os, time, snugalloc
        os.close(0)
        first = snugalloc.Buffer(8, "uint8")
        assert os.open("first.txt", os.O_WRONLY | os.O_CREAT) == 0
        time.sleep(0.05)  # For the records so far to be written.
        os.closerange(3, 64)
        files = [os.open("mine.txt", os.O_WRONLY | os.O_CREAT) for _ in range(8)]
        second = snugalloc.Buffer(8, "uint8")
    """
    assert "Bad file descriptor" in box.run(source, "--record", "job.snug").stderr
    assert (box.folder / "mine.txt").read_bytes() == b""


def test_run_takes_the_file_with_no_separator(box):
    box.execute(box.command, "run", "--record", "job.snug", sys.executable, "-c", USE_MEMORY)
    assert peak(box, "job.snug") == 3 * MIB


@pytest.mark.parametrize(
    ("file", "message"),
    [("missing/job.snug", "No such file"), ("main.py", "no recording"), ("a ", "white space")],
)
def test_run_checks_the_file_before_the_program_starts(box, file, message):
    done = box.run("print('ran')", "--record", file, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_each_process_that_allocates_has_a_whole_file(box):
    source = f"""
        import multiprocessing, subprocess, sys

        def use():
            {USE_MEMORY}

        if __name__ == "__main__":
            subprocess.run([sys.executable, "-c", "import snugalloc as s; s.stats()"], check=True)
            for method in ("fork", "spawn", "forkserver", "fork"):
                worker = multiprocessing.get_context(method).Process(target=use)
                worker.start()
                worker.join()
                import snugalloc
            use()
    """
    said = box.run(source, "--record", "job.snug").stderr
    files = list(box.folder.glob("job*.snug"))
    assert [peak(box, file) for file in files] == [3 * MIB] * 5
    assert [file.name for file in files if f"recorded to '{file}'" not in said] == ["job.snug"]


def test_a_killed_job_opens_with_a_warning(box):
    source = f"{USE_MEMORY}; import os; os.kill(os.getpid(), 9)"
    box.run(source, "--record", "job.snug", status=-signal.SIGKILL)
    figures, whole = replayed(box, "job.snug")
    assert (figures["peak_live_bytes"], whole) == (3 * MIB, False)


def test_the_command_lists_the_setting_and_does_not_record(box):
    box.run(USE_MEMORY, "--record", "job.snug")
    box.env["SNUGALLOC_CONF"] += ",record:own.snug"
    assert "own.snug" in box.execute(box.command, "info").stdout
    assert peak(box, "job.snug") == 3 * MIB
    assert not (box.folder / "own.snug").exists()


def test_optimizers_mark_steps_until_the_program_does(box):
    box.write(
        "torch/__init__.py",
        """
        from types import SimpleNamespace as Some
        __version__ = "2.11.0"
        version = Some(cuda="13.0", hip=None)
        started = []
        cuda = Some(is_initialized=lambda: bool(started))
        compiler = Some(is_compiling=lambda: False)
        """,
    )
    box.write(
        "torch/optim/optimizer.py", "hooks = []; register_optimizer_step_post_hook = hooks.append"
    )
    box.python(
        """
        import snugalloc, torch
        from snugalloc.adapters import torch as adapter
        from torch.optim.optimizer import hooks
        adapter._cuda.has_driver = lambda: True
        adapter._describe = adapter._load = adapter.torch_recipes.for_cuda = lambda *_: None
        adapter.install()
        assert hooks == []
        with snugalloc.record("job.snug"):
            [step] = hooks
            step()
            torch.started.append(True)
            step(), step()
            snugalloc.mark_step()
            step()
        """
    )
    assert steps(box.folder / "job.snug") == 3
