"""`ullm convert` with --calibrate, --size and the types that it searches for."""

import json
import os
import signal
import subprocess
import time

import pytest
from support import llama2c_file
from support.gguf_file import Gguf
from support.model import Model
from support.program import ROOT

TEXT = (ROOT / "sample/heldout.txt").read_text()
FEW = ("--calibration-tokens", 128)


def kinds(path):
    tensors = Gguf.read(path).tensors
    return {name.split(".")[-2]: t.kind for name, t in tensors.items() if len(t.shape) == 2}


@pytest.fixture
def tiny(tmp_path):
    """Untied, with rows that take blocks of 32, of 256 and of neither."""
    model = Model(layers=1, hidden=256, heads=2, head_size=6, tied=False)
    return Gguf.of(model).write(tmp_path / "tiny.gguf")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/out.gguf"


@pytest.fixture
def divergence(ullm, tmp_path):
    (tmp_path / "test.txt").write_text(TEXT[:3000])

    def measure(model, original, chunks=4):
        options = "-f", tmp_path / "test.txt", "--ctx", 64, "--chunks", chunks, "--json"
        report = ullm("perplexity", model, "--against", original, *options)
        return json.loads(report)["kl_divergence"]

    return measure


@pytest.mark.long
@pytest.mark.parametrize("text", ["self", "file"])
def test_calibration_and_fitting_each_help(ullm, sample, divergence, tmp_path, out, text):
    if text == "file":
        text = tmp_path / "calibration.txt"
        text.write_text(TEXT[3000:])
    calibrate = "--calibrate", text, "--calibration-tokens", 2048
    ullm("convert", sample, out, "--type", "iq4_nl")
    size = out.stat().st_size
    found = [divergence(out, sample, 16)]
    for options in [("--type", "iq4_nl"), ("--size", size // 1000 / 1000)]:
        ullm("convert", sample, out, *options, *calibrate)
        assert out.stat().st_size <= size
        found.append(divergence(out, sample, 16))
    assert found[2] < 0.9 * found[1] < 0.81 * found[0]


@pytest.mark.parametrize(
    ("kind", "narrow"), [("iq4_xs", "IQ4_NL"), ("q5_k", "Q5_0"), ("q6_k", "Q8_0")]
)
def test_narrow_rows_take_the_nearest_type(ullm, tiny, out, kind, narrow):
    done = ullm.run("convert", tiny, out, "--type", kind, "--embedding-type", "q5_1")
    assert f"by 256 fell back to {narrow} in 5 of 12".encode() in done.stderr
    found = kinds(out)
    assert (found["ffn_down"], found["ffn_up"]) == (kind.upper(), narrow)
    assert (found["attn_output"], found["token_embd"], found["output"]) == ("F16", "Q5_1", "Q5_1")


@pytest.mark.slow_emulated
def test_size_is_kept_and_threads_change_nothing(ullm, tiny, out, divergence):
    files = []
    for threads in (1, 3):
        ullm("convert", tiny, out, "--size", 0.041, *FEW, "--threads", threads)
        files.append(out.read_bytes())
    assert files[0] == files[1]
    assert 39_500 < len(files[0]) <= 41_000
    assert len(set(kinds(out).values())) > 2
    assert divergence(out, tiny) < 0.02


@pytest.mark.slow_emulated
def test_convolution_layers_are_calibrated_and_fitted(ullm, tmp_path, out, divergence):
    model = Model(dim=64, layers=3, head_norms=True, convolutions=(0, 2))
    source, found = Gguf.of(model).write(tmp_path / "lfm2.gguf"), []
    for options in [(), ("--calibrate", "self", "--calibration-tokens", 512)]:
        ullm("convert", source, out, "--type", "q4_0", *options)
        assert [kinds(out)[name] for name in ("in_proj", "conv")] == ["Q4_0", "F32"]
        found.append(divergence(out, source))
    assert found[1] < found[0]
    ullm("convert", source, out, "--size", 0.1, *FEW)
    assert 95_000 < out.stat().st_size <= 100_000
    assert divergence(out, source) < found[1]


def test_either_byte_order_from_a_short_text(ullm, tiny, out, tmp_path, divergence):
    (tmp_path / "short.txt").write_text(TEXT[:80])
    options = "--type", "q4_k", "--calibrate", tmp_path / "short.txt"
    assert b"short.txt: it has only" in ullm.run("convert", tiny, out, *options).stderr
    ullm("convert", tiny, tmp_path / "big.gguf", *options, "--endian", "big")
    assert (tmp_path / "big.gguf").read_bytes() == Gguf.read(out).pack(">")
    assert divergence(out, tiny) < 0.02


def test_requantising_is_warned_of(ullm, tiny, out, tmp_path):
    def warns(source, path, kind):
        return (
            b"already quantised (Q8_0)" in ullm.run("convert", source, path, "--type", kind).stderr
        )

    assert not warns(tiny, out, "q8_0")
    found = [warns(out, tmp_path / "again.gguf", kind) for kind in ("q8_0", "f16", "q4_0")]
    assert found == [False, False, True]


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (("--size", 0.01), ["at least 0.04 MB"]),
        (("--size", 1, "--type", "q4_0"), ["--size", "--type"]),
        (("--calibrate", "self", "--type", "f16"), ["--calibrate", "quantised"]),
        (("--embedding-type", "q2_k"), ["--embedding-type", "q6_k"]),
        (FEW, ["--calibrate"]),
    ],
)
def test_wrong_options(ullm, tiny, out, options, saying):
    ullm.refuses("convert", tiny, out, *options, saying=saying, status=2)
    assert os.listdir(out.parent) == []


def test_texts_that_are_refused(ullm, tiny, out):
    out.write_text("abc")
    options = "--type", "q4_0", "--calibrate", out
    ullm.refuses("convert", tiny, out.with_name("m.gguf"), *options, saying=[out, "at least 64"])
    ullm.refuses("convert", tiny, out, *options, saying=[out, "input"])
    assert (os.listdir(out.parent), out.read_text()) == ([out.name], "abc")


def test_a_bad_weight_is_named_before_the_work(ullm, tmp_path, out):
    model = Model(layers=1)
    model.weights["blk.0.ffn_up"][5, 7] = float("nan")
    source = llama2c_file.write(tmp_path, model)
    ullm.refuses("convert", source, out, "--size", 1, saying=[source, "blk.0.ffn_up", "row 5"])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_behind(ullm, sample, out, how):
    command = ullm.command("convert", sample, out, "--size", 1, "--calibration-tokens", 100_000)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not os.listdir(out.parent) and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(how)
    assert process.returncode == (1 if how == signal.SIGINT else -how)
    assert os.listdir(out.parent) == []
