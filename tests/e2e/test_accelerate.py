"""`ullm convert --accelerate`, and running the file that it makes."""

import json

import numpy as np
import pytest
from support.acceleration import (
    HEADER,
    KEY,
    pack_tables,
    rough_logits,
    with_short_list,
    with_tables,
)
from support.gguf_file import Gguf
from support.model import Model
from support.program import ROOT
from support.serve import serving

FEW = ("--accelerate", "--acceleration-tokens", 64)
TEXT = ROOT / "sample/heldout.txt"


def write(ullm, model, *options):
    return ullm("run", model, "-i", "It was", "--max-tokens", 24, "-t", 0.4, "-s", 1, *options)


def shortlist_loss(ullm, model):
    report = ullm("perplexity", model, "-f", TEXT, "--ctx", 32, "--chunks", 1, "--json")
    return json.loads(report)["shortlist_loss"]


@pytest.fixture(scope="module")
def lossy(ullm, quantised, tmp_path_factory):
    return with_short_list(ullm, quantised, tmp_path_factory.mktemp("lossy") / "lossy.gguf")


@pytest.mark.slow_emulated
def test_it_learns_the_directions_that_the_logits_depend_on(ullm, tmp_path):
    model, random = Model(dim=96, layers=1, vocab=8192, tied=False), np.random.default_rng(1)
    classifier = random.normal(size=(8192, 24)) @ random.normal(size=(24, 96)) / 20 + 0.5
    classifier += random.normal(size=classifier.shape) / 500
    model.weights["output"] = classifier.astype("f4")
    plain, out = Gguf.of(model).write(tmp_path / "plain.gguf"), tmp_path / "out.gguf"
    ullm("convert", plain, out, *FEW, "--threads", 2)
    assert out.stat().st_size <= 1.15 * plain.stat().st_size
    assert "682 rows at rank 32" in ullm("info", out)

    states = random.normal(size=(8, 96))
    exact = states @ (classifier - classifier.mean(0)).T
    error = rough_logits(bytes(Gguf.read(out).value(KEY)), states, 8192) - exact
    assert error.std() < 0.2 * exact.std()
    assert shortlist_loss(ullm, out) == 0
    assert write(ullm, out) == write(ullm, plain)

    ullm("convert", out, plain, *FEW, "--threads", 1)
    assert plain.read_bytes() == out.read_bytes()


@pytest.mark.slow_emulated
def test_phrases_save_passes_and_change_no_text(ullm, quantised, tmp_path, monkeypatch):
    monkeypatch.setenv("ULLM_G5_COSTS", "1")
    out = tmp_path / "out.gguf"
    ullm("convert", quantised, out, "--accelerate", "--acceleration-tokens", 2048)
    options = "--max-tokens", 100, "--json", "--draft"
    auto, context = (json.loads(write(ullm, out, *options, d)) for d in ("auto", "context"))
    assert auto["text"] == context["text"]
    assert auto["passes"] < 0.95 * context["passes"]


def test_only_the_file_decides_what_a_shortlist_loses(ullm, quantised, lossy, tmp_path):
    text = write(ullm, lossy, "--threads", 1, "--draft", "none")
    assert text != write(ullm, quantised) and shortlist_loss(ullm, lossy) > 0.01
    assert write(ullm, lossy, "--threads", 3) == text
    ullm("convert", lossy, tmp_path / "big.gguf", "--endian", "big")
    assert write(ullm, tmp_path / "big.gguf") == text
    moved = Gguf.read(lossy)
    moved.keys = {"ab": ("B", 0)} | moved.keys  # The tables go to an odd address.
    assert write(ullm, moved.write(tmp_path / "moved.gguf")) == text


def test_sampling_that_reaches_far_gets_every_row(ullm, quantised, lossy):
    assert write(ullm, lossy, "-t", 1) == write(ullm, quantised, "-t", 1)


def test_a_schema_reaches_past_the_list(ullm, lossy, tmp_path):
    (tmp_path / "schema.json").write_text('{"enum": ["QZ#", "~X"]}')
    text = write(ullm, lossy, "--json-schema", tmp_path / "schema.json", "--json")
    assert json.loads(json.loads(text)["text"]) in ("QZ#", "~X")


def test_log_probabilities_are_the_full_ones(ullm, quantised, lossy):
    def choice(server, **fields):
        message = {"role": "user", "content": "Go on."}
        return server.chat(message, seed=1, max_tokens=12, **fields)["choices"][0]

    with serving(ullm, quantised, "--template", "chatml") as server:
        full = choice(server, logprobs=True, top_logprobs=20)
    with serving(ullm, lossy, "--template", "chatml") as server:
        assert choice(server, logprobs=True, top_logprobs=20) == full
        assert choice(server, logit_bias={3 + ord("~"): 100})["message"]["content"] == "~" * 12


@pytest.mark.parametrize(
    ("damage", "notice"),
    [
        (lambda tables: b"\2" + tables[1:], "version 2"),
        (lambda tables: tables[:4] + b"\xe0\xff\xff\xff" + tables[8:], "rank cannot be"),
        (lambda tables: tables[:-1] + bytes([tables[-1] ^ 1]), "damaged"),
        (lambda tables: tables[:-1], "cut short"),
    ],
)
def test_damaged_tables_are_ignored(ullm, tmp_path, damage, notice):
    model, path = Model(dim=64), tmp_path / "model.gguf"
    gguf = Gguf.of(model)
    expected = write(ullm, gguf.write(path))
    with_tables(gguf, damage(pack_tables(model.weights["token_embd"], 0))).write(path)
    assert write(ullm, path) == expected
    warning = ullm.run("info", path).stderr.decode()
    assert f"{path}: its learnt tables are ignored" in warning and notice in warning


def test_hostile_tables_with_a_right_checksum_do_no_harm(ullm, tmp_path):
    model, path = Model(dim=64), tmp_path / "model.gguf"
    gguf = Gguf.of(model)
    expected = write(ullm, gguf.write(path))
    # Every phrase of one token is followed by tokens that the model lacks, in no order.
    hashes = (np.arange(1, 301, dtype="u4") * np.uint32(0x9E3779B1)).repeat(2)
    phrases = np.zeros(600, "<u4, <u4, <u2")
    phrases["f0"], phrases["f1"], phrases["f2"] = hashes ^ hashes >> 15, [300, 1 << 31] * 300, 999
    for entries in (phrases, np.sort(phrases)):
        tables = pack_tables(model.weights["token_embd"], 0, entries.tobytes(), bias=np.nan)
        assert write(ullm, with_tables(gguf, tables).write(path)) == expected
    assert json.loads(ullm("info", path, "--json"))["acceleration"]["phrases"] == 600


@pytest.mark.slow_emulated
def test_size_counts_the_tables(ullm, tmp_path):
    path, out = Gguf.of(Model(dim=64)).write(tmp_path / "model.gguf"), tmp_path / "out.gguf"
    ullm("convert", path, out, "--size", 0.06, "--calibration-tokens", 64, *FEW)
    assert out.stat().st_size <= 60_000
    assert len(Gguf.read(out).value(KEY)) > HEADER.size + 1000


def test_the_amount_of_text_needs_the_flag(ullm, quantised, tmp_path):
    options = "--acceleration-tokens", 64
    ullm.refuses(
        "convert", quantised, tmp_path / "out", *options, saying=["--accelerate"], status=2
    )
