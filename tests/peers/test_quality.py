"""What quantising costs SmolLM2, as perplexity. docs/models.md gives the figures."""

import functools
import json

import pytest
from support.program import ROOT

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def perplexity(ullm):
    @functools.cache
    def measure(model, kv):
        text = ROOT / "sample/heldout.txt"
        report = ullm("perplexity", model, "-f", text, "--kv", kv, "--json", timeout=3600)
        return json.loads(report)["perplexity"]

    return measure


@pytest.fixture(scope="module")
def q8_0(ullm, smollm2, tmp_path_factory):
    path = tmp_path_factory.mktemp("quality") / "q8_0.gguf"
    ullm("convert", smollm2, path, "--type", "q8_0")
    return path


def test_q8_0_is_within_one_percent_of_bf16(perplexity, smollm2, q8_0):
    assert perplexity(q8_0, "q8") == pytest.approx(perplexity(smollm2, "f32"), rel=0.01)


def test_the_compact_kv_cache_costs_under_half_a_percent(perplexity, q8_0):
    assert perplexity(q8_0, "q8") == pytest.approx(perplexity(q8_0, "f32"), rel=0.005)
