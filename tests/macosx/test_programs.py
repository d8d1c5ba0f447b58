"""The shipped program on each CPU, against the published stories and the Linux build."""

import pytest
from support.program import ROOT, Program

STORIES = {
    "greedy": ["-t", "0"],
    "seed133742": ["-t", "1.0", "-p", "0.9", "-s", "133742"],
}


@pytest.fixture(scope="module")
def linux(cpu):
    """The Linux build for the same CPU, since the size of a cache line decides the prefetches."""
    preset, emulator = ("ppc64", "qemu-ppc64") if cpu == "970" else ("ppc32", "qemu-ppc")
    path = ROOT / "build" / preset / "bin/ullm"
    if not path.exists():
        pytest.skip(f"the {preset} preset is not built")
    return Program([emulator, "-cpu", cpu], path)


@pytest.mark.parametrize("threads", [pytest.param(1, marks=pytest.mark.full), 3])
@pytest.mark.parametrize("story", ["greedy", pytest.param("seed133742", marks=pytest.mark.full)])
def test_story(ullm, data, story, threads):
    model = [data("stories260K.bin"), "-z", data("tok512.bin")]
    done = ullm.run("run", *model, *STORIES[story], "--threads", threads)
    assert f"{threads} thread" in done.stderr.decode()
    assert done.stdout.decode() == data(f"stories260K.{story}.txt").read_text()


def test_conversion_has_the_linux_builds_bytes(linux, sample, quantised, tmp_path):
    linux("convert", sample, tmp_path / "linux.gguf", "--type", "q4_0")
    assert quantised.read_bytes() == (tmp_path / "linux.gguf").read_bytes()


def test_quantised_model_says_what_it_does_on_linux(ullm, linux, quantised):
    arguments = ["run", quantised, "-i", "It was a", "-t", "0", "--max-tokens", "8"]
    assert ullm(*arguments, "--threads", 3) == linux(*arguments, "--threads", 1)


def test_vectors_are_used_where_the_cpu_has_them(ullm, cpu, quantised):
    done = ullm.run("run", quantised, "--max-tokens", "1")
    assert ("scalar" if cpu == "750" else "altivec") in done.stderr.decode()


def test_carries_on_when_no_thread_can_be_made(ullm, quantised):
    arguments = ["run", quantised, "-t", "0", "--max-tokens", "4", "--threads", "2"]
    done = Program([*ullm.runner, "-max-threads", "1"], ullm.path).run(*arguments)
    assert done.stdout.decode() == ullm(*arguments)
    notice, status = done.stderr.decode().splitlines()
    assert "thread" in notice
    assert "1 thread;" in status


@pytest.mark.parametrize("kind", ["Q4_0", "F32"])
def test_a_token_costs_within_5_percent_of_linux(ullm, linux, monkeypatch, kind):
    monkeypatch.syspath_prepend(ROOT / "tools/measure")
    from workloads import Engine, random_model

    model = random_model("small", kind)
    here, on_linux = (Engine(tuple(program.command())).token(model) for program in (ullm, linux))
    print(f"{sum(here):.0f} instructions, against {sum(on_linux):.0f}")
    assert sum(here) == pytest.approx(sum(on_linux), rel=0.05)
