"""`run --stacks`: which line made a buffer, in Python and in a compiled program."""

import json
import subprocess

import pytest

FAIL = """
try:
    snugalloc.Buffer(1 << 50)
except snugalloc.OutOfMemoryError as error:
    print(str(error).partition("hold the most: ")[2])
"""

LEAK = """\
import snugalloc
kept = []
def remember():
    kept.append(snugalloc.Buffer(2 << 20))
for step in range(12):
    batch = snugalloc.Buffer(3 << 20)
    remember()
    snugalloc.mark_step()
"""


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--stacks"], "/main.py:4 in remember"), ([], "snugalloc run --stacks")],
)
def test_the_report_names_the_line_of_a_leak_or_says_how_to_get_it(box, flags, words):
    box.run(LEAK, "--record", "job.snug", *flags)
    said = box.execute(box.command, "report", "job.snug", "-o", "job.html").stdout
    assert words in " ".join(said.partition("keeps growing, by 2.00 MiB a step.")[2].split())


def test_top_shows_the_lines(box):
    ask = f"subprocess.run([{str(box.command)!r}, 'top', option])"
    source = f"{LEAK}import subprocess\nfor option in ('--json', '--prometheus'): {ask}"
    said = box.run(source, "--stacks").stdout
    survey, end = json.JSONDecoder().raw_decode(said)
    [process] = next(each for each in survey["devices"] if each["id"] == "host")["processes"]
    lines = {line["name"].partition("/")[2]: line["bytes"] for line in process["lines"]}
    assert lines == {"main.py:4 in remember": 24 << 20, "main.py:6 in <module>": 3 << 20}
    assert f'main.py:4 in remember"}} {24 << 20}\n' in said[end:]


def test_code_at_the_address_of_freed_code_has_its_own_lines(box):
    source = """\
import snugalloc
kept = []
for size, name, blank in ((3, "a/é中😀.py", 0), (2, "a/b\\udcff.py", 0), (1, "a/b\\udcff.py", 5)):
    exec(compile("\\n" * blank + "kept.append(snugalloc.Buffer(size))", name, "exec"))
"""
    assert box.run(source + FAIL, "--stacks").stdout == (
        "a/é中😀.py:1 in <module>, 3 B in 1 buffer; a/b\\xff.py:1 in <module>, 2 B in 1 buffer; "
        "a/b\\xff.py:6 in <module>, 1 B in 1 buffer.\n"
    )


def test_threads_have_their_own_lines_and_may_outlive_the_interpreter(box):
    source = """\
import threading, snugalloc
snugalloc.install("stacks:on")
ready = threading.Semaphore(0)
def batches():
    yield snugalloc.Buffer(1 << 20)
def work():
    [kept] = batches()
    ready.release()
    while True:
        snugalloc.Buffer(1)
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
    ready.acquire()
"""
    assert "main.py:5 in batches, 3.00 MiB in 3 buffers" in box.python(source + FAIL).stdout


def compile_c(box, package, source, *flags):
    library = package / "lib" / "libsnugalloc.so.0"
    flags += (f"-I{package}/include", f"-Wl,-rpath,{library.parent}", "-o", "job")
    box.execute("cc", *flags, box.write("job.c", source), library)


def test_a_compiled_program_has_native_stacks(box, package):
    source = """\
        #include <snugalloc/snugalloc.h>
        #include <stdio.h>
        static snug_status grow(snug_allocator* heap, size_t size) {
          void* buffer;
          return snug_malloc(heap, size, 0, NULL, &buffer);
        }
        int main(void) {
          snug_allocator* heap;
          if (snug_default_allocator(&heap) || grow(heap, 1000) || !grow(heap, 1ul << 50)) return 1;
          puts(snug_last_error());
        }
    """
    compile_c(box, package, source, "-g")
    said = box.execute(box.command, "run", "--stacks", "--", "./job").stdout
    found = subprocess.check_output(["c++", "-print-file-name=libbacktrace.a"], text=True)
    assert ("/job.c:5 in grow, 1000 B" if found.startswith("/") else "job in 0x") in said


def test_a_librarys_constructor_may_wait_for_a_thread_that_allocates(box, package):
    source = """\
        #include <pthread.h>
        #include <snugalloc/snugalloc.h>
        static snug_allocator* heap;
        void* buffer;
        static void* work(void* none) { snug_malloc(heap, 1, 0, none, &buffer); return none; }
        __attribute__((constructor)) static void start(void) {
          pthread_t thread;
          if (snug_default_allocator(&heap) || pthread_create(&thread, 0, work, 0)) return;
          pthread_join(thread, 0);
        }
    """
    compile_c(box, package, source, "-shared", "-fPIC", "-pthread")
    load = "import ctypes as c; print(bool(c.c_void_p.in_dll(c.CDLL('./job'), 'buffer')))"
    assert box.run(load, "--stacks").stdout == "True\n"
