import pytest
from workloads import Engine


@pytest.fixture(scope="session")
def engine(ullm):
    if not ullm.runner:
        pytest.skip("instructions are counted under QEMU")
    return Engine(tuple(ullm.command()))


@pytest.fixture(scope="session")
def cpu(engine):
    return engine.command[engine.command.index("-cpu") + 1]
