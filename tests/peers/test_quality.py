"""What quantising costs SmolLM2. docs/quantizing.md gives the figures."""

import functools
import json

import pytest
from support.model_families import save_random_model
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


@pytest.mark.parametrize(("megabytes", "bar"), [(92, 0.058), (78, 0.085)])
def test_a_fitted_file_stays_near_the_original(ullm, smollm2, tmp_path, megabytes, bar):
    path = tmp_path / "fitted.gguf"
    ullm("convert", smollm2, path, "--size", megabytes, timeout=3600)
    assert path.stat().st_size <= megabytes * 1e6
    options = "-f", ROOT / "sample/heldout.txt", "--against", smollm2, "--json"
    assert json.loads(ullm("perplexity", path, *options, timeout=3600))["kl_divergence"] <= bar


@pytest.mark.parametrize("family", ["Qwen 2", "Qwen 3", "SmolLM3", "Granite 4", "Gemma 3"])
def test_calibration_helps_each_architecture(ullm, tmp_path, family):
    original, path = save_random_model(family, tmp_path / "model"), tmp_path / "m.gguf"

    def divergence(*options):
        ullm("convert", original, path, *options)
        options = "-f", ROOT / "sample/heldout.txt", "--ctx", 64, "--chunks", 8, "--json"
        report = ullm("perplexity", path, "--against", original, *options)
        return json.loads(report)["kl_divergence"]

    plain = divergence("--type", "q4_0")
    size = (path.stat().st_size // 1000 + 1) / 1000
    assert divergence("--size", size, "--calibration-tokens", 1024) < 0.9 * plain
