"""`snugalloc run`, and the code that it starts each Python with."""

import shutil
import signal
import sys

import pytest

USE_MEMORY = "import snugalloc; kept = snugalloc.Buffer(3 << 20)"


def test_arguments_reach_the_command_untouched(box):
    arguments = ["--summary", "--", "[a,b]", "", "$HOME *", "-h", "replay"]
    for separator in (["--"], []):
        done = box.execute(box.command, "run", *separator, "printf", "<%s>", *arguments)
        assert done.stdout == "".join(f"<{argument}>" for argument in arguments)


@pytest.mark.parametrize("through_python", [False, True])
def test_status_and_signals_are_the_commands(box, through_python):
    run = [*([sys.executable, "-m", "snugalloc"] if through_python else [box.command]), "run", "--"]
    box.execute(*run, "sh", "-c", "exit 7", status=7)
    box.execute(*run, "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ([], "", "needs a command"),
        (["--"], "", "needs a command"),
        (["--sumary", "--", "true"], "", "--sumary"),
        (["--all", "--no-preload", "--", "true"], "", "--all needs the driver hooks"),
        (["--spill", "--no-preload", "--", "true"], "", "--spill needs the driver hooks"),
        (["--spill", "--", "true"], "backend:host", "--spill needs the cuda backend"),
        (["--spill", "--", "true"], "strategy:segments", "--spill needs the paged strategy"),
        (["--spill", "--", "true"], "spill:lots", "or write 'auto' or 'off'"),
        (["--", "no-such-program"], "", "cannot run 'no-such-program': No such file"),
        (["--", "train.py"], "", "put 'python' before it"),
        (["--", "true"], "hard_limt:1G", "hard_limit"),
        (["--", "true"], "backend:cdua", "cuda"),
        (["--", "python3", "-I", "a.py"], "", "-I in the command makes Python skip PYTHONPATH"),
        (["--", "python3.12", "-X", "dev", "-uE", "a.py"], "", "-E in the command"),
        (["--", "env", "A=1", "python", "-S"], "", "skip its site module"),
        (["--", "./isolated"], "", "-E in the first line of ./isolated"),
    ],
)
def test_what_cannot_work_is_refused(box, arguments, settings, message):
    box.write("isolated", f"#!{sys.executable} -sE\n").chmod(0o755)
    done = box.execute(box.command, "run", *arguments, SNUGALLOC_CONF=settings, status=2)
    assert message in done.stderr


def test_the_programs_own_options_are_not_taken_for_pythons(box):
    script = box.write("echo.py", "import sys; print(sys.argv[-1])")
    for words in ([script], ["-Wignore::ImportWarning", "-m", "echo"], ["-W", "ignore", script]):
        assert box.execute(box.command, "run", sys.executable, *words, "-I").stdout == "-I\n"


def test_a_command_with_no_libraries_says_so(box):
    (box.folder / "bin").mkdir()
    alone = shutil.copy(box.command, box.folder / "bin")
    for options, lack in ([], "libsnugalloc_hooks.so"), (["--no-preload"], "the Python package"):
        said = box.execute(alone, "run", *options, "--", "true", status=2).stderr
        assert lack in said and "pip install" in said


def test_a_program_with_no_framework_loads_next_to_nothing(box):
    source = "import sys; print(*sys.modules); print(sys.path)"
    plain, under = (done.stdout.splitlines() for done in (box.python(source), box.run(source)))
    extra = set(under[0].split()) - set(plain[0].split())
    assert extra <= {"__future__", "_snugalloc_transports", "_snugalloc_watcher", "sitecustomize"}
    assert under[1] == plain[1]


def test_the_package_imports_no_framework_and_sets_nothing_up(box):
    source = """
        import sys, snugalloc
        snugalloc.install()
        snugalloc.install("backend:sim")
        print({"numpy", "torch", "cupy", "numba"} & set(sys.modules))
        print("libcuda" in open("/proc/self/maps").read())
    """
    assert box.run(source).stdout == "set()\nFalse\n"


def test_a_hidden_sitecustomize_still_runs_once(box):
    box.write("sitecustomize.py", "print('theirs'); mark = 5")
    script = box.write("main.py", "import sitecustomize; print(sitecustomize.mark)")
    twice = [box.command, "run", "--"] * 2
    assert box.execute(*twice, sys.executable, script).stdout == "theirs\n5\n"


def test_the_package_is_found_where_it_is_not_installed(box, package):
    (box.folder / "snugalloc").mkdir()  # Such as a checkout.
    done = box.run("import snugalloc; print(snugalloc.__file__)", PYTHONPATH="")
    assert done.stdout == f"{package}/__init__.py\n"


def test_the_summary_has_a_line_for_each_process_that_used_memory(box):
    source = f"""
        import multiprocessing, subprocess, sys

        def use():
            global kept
            {USE_MEMORY}

        if __name__ == "__main__":
            subprocess.run([sys.executable, "-c", "{USE_MEMORY}"], check=True)
            subprocess.run([sys.executable, "-c", "import snugalloc"], check=True)
            for method in ("fork", "spawn", "forkserver", "fork"):
                worker = multiprocessing.get_context(method).Process(target=use)
                worker.start()
                worker.join()
                import snugalloc
            use()
    """
    lines = box.run(source, "--summary").stderr.splitlines()
    assert len({line.split(",")[0] for line in lines}) == len(lines) == 6
    assert all("host:0: peak live 3.00 MiB, peak held 4.00 MiB (1.333x)" in line for line in lines)


def test_the_summary_is_off_by_default_and_starts_nothing(box):
    assert box.run(USE_MEMORY).stderr == ""
    source = """
        import atexit
        atexit.register(lambda: snugalloc.install("backend:sim"))  # Fails once it is set up.
        import snugalloc
    """
    assert box.run(source, "--summary").stderr == ""


def test_the_summary_is_of_the_whole_run(box):
    said = box.run(f"{USE_MEMORY}; del kept; snugalloc.reset_peak()", "--summary").stderr
    assert "peak live 3.00 MiB" in said


@pytest.mark.parametrize(
    ("before", "status", "lines"),
    [
        ("pass", -signal.SIGTERM, 1),
        ("signal.signal(15, lambda *_: os._exit(3))", 3, 0),
        ("signal.signal(15, signal.SIG_IGN)", 4, 0),
        ("os.dup2(os.pipe()[1], 2); os.write(2, bytes(65536))", -signal.SIGTERM, 0),
    ],
)
def test_sigterm_gives_the_summary_and_ends_the_program_as_without(box, before, status, lines):
    source = f"import os, signal; {before}; {USE_MEMORY}; signal.raise_signal(15); os._exit(4)"
    said = box.run(source, "--summary", status=status, RANK="2").stderr
    assert said.count("rank 2, host:0: peak live 3.00 MiB") == lines
