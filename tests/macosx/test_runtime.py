"""The runtime that stands in for the C library, through the cases of runtime_test.cpp."""

import os
import pty
import signal
import subprocess
import termios
import time

import pytest
from support.program import Program
from support.terminal import PATIENCE


@pytest.mark.parametrize(
    "case",
    ["heap-reuse", "heap-return", "heap-churn", "memory", "strings", "numbers", "exceptions"],
)
def test_case_that_checks_itself(runtime, case):
    assert runtime(case) == ""


@pytest.mark.parametrize("arguments", [[], ["é b"], ["", "x"], ["a", "b", "c"]])
def test_arguments_environment_and_destructors(runtime, arguments):
    lines = runtime("start", *arguments, env={**os.environ, "GREETING": "a=b"}).splitlines()
    assert lines == [*arguments, "a=b", "unset", "destroyed"]


def test_machine(runtime, cpu):
    before = int(time.time())
    with subprocess.Popen(runtime.command("machine"), stdout=subprocess.PIPE, text=True) as process:
        name, vectors, *numbers = process.stdout.read().splitlines()
    line, cpus, memory, process_id, seconds = map(int, numbers)
    assert (name, vectors, line) == {
        "750": ("PowerPC G3 (emulated)", "scalar", 32),
        "7447a": ("PowerPC G4 (emulated)", "altivec", 32),
        "970": ("PowerPC G5 (emulated)", "altivec", 128),
    }[cpu]
    assert cpus == len(os.sched_getaffinity(0))
    assert memory == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert process_id == process.pid
    assert before <= seconds <= time.time()


def test_clock_keeps_step_with_the_wall(runtime):
    assert runtime("clock") == ""


@pytest.mark.parametrize("allowed, threads", [(1, 1), (2, 2), (100, 4)])
def test_threads_that_can_be_had_all_work(runtime, allowed, threads):
    limited = Program([*runtime.runner, "-max-threads", str(allowed)], runtime.path)
    assert limited("threads").split() == [str(threads)] * 2


def test_writes_and_renames(runtime, tmp_path):
    assert runtime("create", tmp_path / "new") == ""
    assert (tmp_path / "new.done").read_text() == "hello"


@pytest.mark.parametrize(
    "name, error",
    [
        ("loop", "File exists"),
        ("none/new", "No such file or directory"),
        ("loop/new", "Too many levels of symbolic links"),
        ("n" * 300, "File name too long"),
    ],
)
def test_errors_are_read_by_darwins_numbers(runtime, tmp_path, name, error):
    (tmp_path / "loop").symlink_to("loop")
    assert runtime("create", tmp_path / name) == error + "\n"


def test_size_past_32_bits(runtime, tmp_path):
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(5_000_000_000)
    assert runtime("size", tmp_path / "sparse") == "5000000000\n"


def test_appends_far_and_lists_a_large_folder(runtime, tmp_path):
    for number in range(300):
        (tmp_path / f"{'n' * (number % 90)}{number}").touch()
    modified, *names = runtime("update", tmp_path).splitlines()
    status = (tmp_path / "file").stat()
    assert int(modified) == int(status.st_mtime)
    with (tmp_path / "file").open("rb") as file:
        file.seek(5_000_000_000)
        assert file.read() == b"hell"
    assert (status.st_size, status.st_mode & 0o777) == (5_000_000_004, 0o600)
    assert sorted(names) == sorted([".", "..", *os.listdir(tmp_path)])


def test_more_than_4_gib_is_mapped_in_pieces(runtime, is_64_bit):
    if not is_64_bit:
        pytest.skip("needs a 64-bit address space")
    assert runtime("huge-pages") == ""


def test_terminal(runtime):
    assert runtime("terminal") == "none\n"
    leader, follower = pty.openpty()
    termios.tcsetwinsize(follower, (24, 97))
    assert runtime("terminal", input=None, stdin=follower) == "97\n"
    os.close(follower)
    os.close(leader)


def test_ctrl_c_leaves_arithmetic_whole_and_ends_a_read(runtime):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(runtime.command("interrupts"), **pipes) as process:
        assert process.stdout.readline() == b"counting\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == b"reading\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0


def test_lost_mapping_is_reported_once(runtime, tmp_path):
    (tmp_path / "short").write_bytes(b"x")
    done = runtime.run("lost-mapping", tmp_path / "short")
    assert (done.returncode, done.stderr) == (1, b"lost\n")


def test_null_pointer_is_not_blamed_on_a_file(runtime, tmp_path):
    done = runtime.run("null-pointer", cwd=tmp_path)
    assert done.returncode == -signal.SIGBUS
    assert b"lost" not in done.stderr


def test_uncaught_exception_says_so(runtime, tmp_path):
    done = runtime.run("uncaught", cwd=tmp_path)
    assert done.returncode == -signal.SIGABRT
    assert b"uncaught exception: nobody's" in done.stderr
