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


def test_divergence_from_an_original(ullm, tmp_path):
    theirs = spelling(b"abc", byte("a"))
    ours = theirs | {byte("b"): byte("b")}
    for name in ("original", "model"):
        (tmp_path / name).mkdir()
    original = write_chain(tmp_path / "original", theirs, gain=1)
    model = write_chain(tmp_path / "model", ours, gain=0.5)
    (tmp_path / "text").write_text("abcabbcabcacbabcabcab")

    def divergence(token):
        pairs = [(loss(theirs[token], t, 1), loss(ours[token], t, 0.5)) for t in range(VOCAB)]
        return sum(math.exp(-p) * (q - p) for p, q in pairs)

    arguments = ("perplexity", model, "-f", tmp_path / "text", "--ctx", 8, "--chunks", 1)
    alone = json.loads(ullm(*arguments, "--json"))
    result = json.loads(ullm(*arguments, "--against", original, "--json"))
    assert (alone["chunks"], "same_top" in alone) == (1, False)
    assert alone.items() < result.items()
    expected = sum(divergence(byte(letter)) for letter in "abb") / 3
    assert result["kl_divergence"] == pytest.approx(expected, rel=1e-3)
    assert result["same_top"] == pytest.approx(1 / 3)
    assert "same top token: 33.3%" in ullm(*arguments, "--against", original)


def test_an_original_with_other_tokens_is_refused(ullm, sample, tmp_path):
    (tmp_path / "text").write_text("abc" * 9)
    arguments = ("perplexity", write_chain(tmp_path, {}), "-f", tmp_path / "text", "--ctx", 8)
    ullm.refuses(*arguments, "--against", sample, saying=[sample, 1024, VOCAB])
