"""Options and fixtures for every test that drives the built programs."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import memory
from support.program import ROOT, Program

RELEASE = "72a70a0"


def pytest_addoption(parser):
    parser.addoption("--bin", default=ROOT / "build/host/bin", help="the folder of the programs")
    parser.addoption("--runner", default="", help="the emulator's command, if they need one")
    parser.addoption("--full", action="store_true", help="run the slow tests too")


def pytest_collection_modifyitems(config, items):
    left_out = [] if "ULLM_TEST_LONG" in os.environ else ["long"]
    if not config.getoption("--full"):
        left_out += ["full", "slow_emulated"] if config.getoption("--runner") else ["full"]
    items[:] = [item for item in items if not any(map(item.get_closest_marker, left_out))]


def find_program(config, name):
    path = Path(config.getoption("--bin")).resolve() / name
    return Program(shlex.split(config.getoption("--runner")), path)


@pytest.fixture(scope="session")
def ullm(pytestconfig):
    return find_program(pytestconfig, "ullm")


@pytest.fixture
def unsanitized(ullm):
    if memory.is_sanitized(ullm):
        pytest.skip("the sanitizer's own memory would be counted")


@pytest.fixture(scope="session")
def ullm_eswap(pytestconfig):
    return find_program(pytestconfig, "ullm_eswap")


@pytest.fixture(scope="session")
def logits_of(pytestconfig):
    """The logits after each id, as [kernel set, position, token]."""

    def run(path, ids, vocab, kernels="all", kv="f32"):
        done = find_program(pytestconfig, "ullm_logits").run(path, kernels, kv, *ids)
        assert done.returncode == 0 and done.stdout, done.stderr.decode()
        return np.frombuffer(done.stdout, "<f4").reshape(-1, len(ids), vocab)

    return run


@pytest.fixture(scope="session")
def sample():
    return ROOT / "sample/sample.gguf"


@pytest.fixture(scope="session")
def quantised(ullm, sample, tmp_path_factory):
    """The sample at Q4_0. QEMU runs integers five times as fast as floats."""
    path = tmp_path_factory.mktemp("quantised") / "sample.gguf"
    ullm("convert", sample, path, "--type", "q4_0")
    return path


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The source tree of the release that later versions must stay compatible with."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode != 0:
        pytest.skip(f"the source is not a git clone that has {RELEASE}")
    subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
    return folder


@pytest.fixture(scope="session")
def data():
    """Maps the name of a public test file to its path, or skips the test."""

    def find(name):
        folder = os.environ.get("ULLM_TEST_DATA")
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"{name} is not in ULLM_TEST_DATA")
        return Path(folder).resolve() / name

    return find


@pytest.fixture(scope="session")
def smollm2():
    return Path(os.environ.get("ULLM_TEST_SMOLLM2") or pytest.skip("ULLM_TEST_SMOLLM2 is not set"))
