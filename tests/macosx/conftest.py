"""Fixtures for the tests of the Mac OS X builds."""

import pytest
from support.program import Program


@pytest.fixture(scope="session")
def cpu(ullm):
    return ullm.runner[ullm.runner.index("-cpu") + 1]


@pytest.fixture(autouse=True)
def static_schedule(monkeypatch):
    """Otherwise the main thread may run every part, and the workers would go untested."""
    monkeypatch.setenv("ULLM_STATIC_SCHEDULE", "1")


@pytest.fixture(scope="session")
def is_64_bit(ullm):
    return ullm.path.read_bytes()[:4] == b"\xfe\xed\xfa\xcf"


@pytest.fixture(scope="session")
def runtime(ullm):
    return Program(ullm.runner, ullm.path.parents[1] / "tests/runtime_test")
