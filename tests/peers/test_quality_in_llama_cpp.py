"""llama.cpp gives the files that ullm searches or calibrates the perplexity that ullm does."""

import pytest
from peers.test_llama_cpp import check_perplexity, doubled, llama_cpp, text  # noqa: F401
from support.gguf_file import Gguf

pytestmark = pytest.mark.full

CALIBRATED = ("--calibrate", "self", "--calibration-tokens", 256)


@pytest.mark.parametrize("options", [(), CALIBRATED], ids=["plain", "calibrated"])
@pytest.mark.parametrize("kind", ["iq4_nl", "iq4_xs", "q3_k", "q4_k", "q5_k", "q6_k"])
def test_each_type(ullm, check_perplexity, sample, tmp_path, kind, options):  # noqa: F811
    wide, path = doubled(Gguf.read(sample)).write(tmp_path / "wide.gguf"), tmp_path / "m.gguf"
    ullm("convert", wide, path, "--type", kind, "--embedding-type", kind, *options)
    assert {t.kind for t in Gguf.read(path).tensors.values() if len(t.shape) == 2} == {kind.upper()}
    check_perplexity(path, kind)
