"""ullm perplexity, on a model whose probabilities can be worked out by hand."""

import json
import math

import pytest
from support.chain import VOCAB, byte, spelling, write_chain


def loss(expected, actual, gain):
    """The chain model's logits fall by twice its gain for each bit that differs."""
    logits = [-2 * gain * (token ^ expected).bit_count() for token in range(VOCAB)]
    return math.log(sum(map(math.exp, logits))) - logits[actual]


def test_the_figure_in_both_forms(ullm, tmp_path):
    successors = spelling(b"abc", byte("a"))
    model = write_chain(tmp_path, successors, gain=1)
    text = "abcabbcabcacbabcabcab"
    (tmp_path / "text").write_text(text + "\n")
    tokens = [None, *map(byte, text)]  # After BOS, there are two chunks and a remainder.
    losses = [loss(successors[tokens[at - 1]], tokens[at], 1) for at in (5, 6, 7, 13, 14, 15)]

    arguments = ("perplexity", model, "-f", tmp_path / "text", "--ctx", 8)
    result = json.loads(ullm(*arguments, "--json"))
    assert result["perplexity"] == pytest.approx(math.exp(sum(losses) / 6), rel=1e-4)
    assert (result["context"], result["chunks"], result["scored_tokens"]) == (8, 2, 6)
    assert ullm(*arguments).startswith(f"perplexity: {result['perplexity']:.4f} +/- ")


def test_a_short_text_is_refused(ullm, tmp_path):
    (tmp_path / "text").write_text("abc")
    model = write_chain(tmp_path, {})
    ullm.refuses("perplexity", model, "-f", tmp_path / "text", saying=["text", 4, 512, "--ctx"])
