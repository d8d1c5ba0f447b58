"""What the KV cache's shortcuts cost SmolLM2. docs/cache.md gives the figures."""

import pytest
from support.program import ROOT, Program

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def losses(ullm, smollm2):
    probe = Program(ullm.runner, ullm.path.parents[1] / "tests/model_probe")

    def measure(experiment):
        report = probe(experiment, smollm2, ROOT / "sample/heldout.txt", timeout=3600)
        print(experiment, report)
        return map(float, report.split())

    return measure


def test_discarding_is_within_three_percent_of_reading_again(losses):
    discarded, read_again = losses("overflows")
    assert discarded == pytest.approx(read_again, rel=0.03)


def test_large_key_biases_need_a_cache_of_floats(losses):
    without_biases, with_biases = losses("key-biases")
    assert with_biases > 5 * without_biases
