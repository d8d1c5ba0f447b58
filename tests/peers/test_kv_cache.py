"""What the q8 KV cache costs SmolLM2. docs/chat.md gives the figures."""

import pytest
from support.program import ROOT, Program


@pytest.mark.full
def test_large_key_biases_need_a_cache_of_floats(ullm, smollm2):
    probe = Program(ullm.runner, ullm.path.parents[1] / "tests/model_probe")
    report = probe(smollm2, ROOT / "sample/heldout.txt", timeout=3600)
    without_biases, with_biases = map(float, report.split())
    assert with_biases > 5 * without_biases
