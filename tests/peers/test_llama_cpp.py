"""llama.cpp runs what ullm writes, and ullm runs what llama.cpp writes."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import folder_file
from support.gguf_file import TYPES, Gguf, Tensor
from support.model import Model
from support.model_families import FAMILIES, save_random_model
from support.program import ROOT

pytestmark = pytest.mark.full

CONTEXT = 128
TEXT_BYTES = 3000  # Some ten chunks.


@pytest.fixture(scope="module")
def llama_cpp():
    folder = os.environ.get("ULLM_TEST_LLAMA_CPP")
    if not folder:
        pytest.skip("ULLM_TEST_LLAMA_CPP is not set")

    def run(program, *arguments):
        command = [Path(folder) / f"llama-{program}", *map(str, arguments)]
        done = subprocess.run(command, input=b"", capture_output=True, timeout=900, check=False)
        assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
        return done

    return run


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_text((ROOT / "sample/heldout.txt").read_text()[:TEXT_BYTES].strip())
    return path


@pytest.fixture
def complete(llama_cpp):
    def run(path, prompt, tokens):
        options = "--temp", 0, "-t", 1, "-c", 256, "-no-cnv", "-ctk", "f32", "-ctv", "f32"
        return llama_cpp(
            "completion", "-m", path, "-p", prompt, "-n", tokens, *options
        ).stdout.decode()

    return run


@pytest.fixture
def check_perplexity(ullm, llama_cpp, text):
    def their_perplexity(path):
        options = "-m", path, "-f", text, "-c", CONTEXT, "-b", CONTEXT, "-t", 1
        for _ in range(10):  # On a busy machine it may exit before its log is written.
            if found := re.search(rb"PPL = ([\d.]+)", llama_cpp("perplexity", *options).stderr):
                return float(found[1])
        pytest.fail("llama-perplexity gave no figure")

    def check(path, label, tolerance=0.01):
        theirs = their_perplexity(path)
        ours = json.loads(ullm("perplexity", path, "-f", text, "--ctx", CONTEXT, "--json"))
        ours = ours["perplexity"]
        print(f"{label}: ullm {ours:.3f}, llama.cpp {theirs:.3f}, {ours / theirs - 1:+.2%}")
        assert ours == pytest.approx(theirs, rel=tolerance)

    return check


def test_it_tells_the_story_from_our_conversion(ullm, complete, data, tmp_path):
    ullm("convert", data("stories260K.bin"), tmp_path / "m.gguf")
    story = complete(tmp_path / "m.gguf", "Once upon a time", 100).strip()
    assert len(story) > 200
    assert data("stories260K.greedy.txt").read_text().startswith(story)


@pytest.mark.parametrize("options", [(), ("--type", "q8_0")])
def test_it_continues_as_we_do_with_converted_smollm2(ullm, complete, smollm2, tmp_path, options):
    prompt = "One, two, three, four, five,"
    ullm("convert", smollm2, tmp_path / "m.gguf", *options)
    ours = ullm("run", smollm2, "-i", prompt, "-t", 0, "--max-tokens", 10)
    assert "seven" in ours
    assert complete(tmp_path / "m.gguf", prompt, 10).strip() == ours.strip()
    (tmp_path / "m.gguf").unlink()


def test_it_agrees_on_a_padded_vocabulary_and_llama_3_scaling(ullm, check_perplexity, tmp_path):
    scaling = {"rope_type": "llama3", "factor": 8, "original_max_position_embeddings": 32}
    model = Model(head_size=32, context=CONTEXT, tied=False)
    model.weights["output"] *= 3  # Sharp predictions make the perplexity tell.
    folder = folder_file.write(tmp_path / "model", model, rope_scaling=scaling)
    ullm("convert", folder, tmp_path / "m.gguf")
    check_perplexity(tmp_path / "m.gguf", "random")


@pytest.mark.parametrize("family", [name for name, row in FAMILIES.items() if row.in_llama_cpp])
def test_it_agrees_on_each_architecture(ullm, llama_cpp, check_perplexity, tmp_path, family):
    ours, theirs = tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    ullm("convert", save_random_model(family, tmp_path / "model"), ours, "--type", "f32")
    check_perplexity(ours, family, tolerance=0.001)
    llama_cpp("quantize", ours, theirs, "Q8_0", 1)
    check_perplexity(theirs, f"{family}, its Q8_0")


def test_we_run_and_join_what_it_splits(ullm, llama_cpp, sample, tmp_path):
    llama_cpp("gguf-split", "--split-max-tensors", 10, sample, tmp_path / "m")
    parts = sorted(tmp_path.glob("m-*.gguf"))
    assert len(parts) > 2
    briefly = "-i", "It was", "-t", 0, "--max-tokens", 20
    assert ullm("run", parts[0], *briefly) == ullm("run", sample, *briefly)
    ullm("convert", parts[0], tmp_path / "joined.gguf")
    assert Gguf.read(tmp_path / "joined.gguf") == Gguf.read(sample)


@pytest.mark.parametrize("kind", ["q4_0", "q4_1", "q5_0", "q5_1"])
def test_perplexity_of_what_we_quantise(ullm, check_perplexity, sample, tmp_path, kind):
    ullm("convert", sample, tmp_path / "m.gguf", "--type", kind)
    check_perplexity(tmp_path / "m.gguf", f"our {kind}")


def doubled(gguf):
    """The same tied model with its residual stream and its heads twice over, since a K type needs
    rows of 256. Whatever sums over both copies is halved."""
    for key in ("embedding_length", "attention.head_count", "attention.head_count_kv"):
        gguf.keys[f"llama.{key}"] = ("I", 2 * gguf.value(f"llama.{key}"))
    plans = {
        "token_embd": ((1, 2), 1),
        "ffn_gate": ((1, 2), 0.5),
        "ffn_up": ((1, 2), 0.5),
        "ffn_down": ((2, 1), 1),
        "output_norm": (2, 0.5),
    }
    for name, values in gguf.weights().items():
        copies, scale = plans.get(
            name.split(".")[-1], ((2, 2), 0.5) if values.ndim == 2 else (2, 1)
        )
        gguf.tensors[f"{name}.weight"] = Tensor.of(np.tile(values, copies) * scale)
    return gguf


@pytest.mark.parametrize("kind", TYPES)
def test_perplexity_of_what_it_quantises(ullm, llama_cpp, check_perplexity, sample, tmp_path, kind):
    path = tmp_path / "m.gguf"
    if TYPES[kind].values == 256:
        sample = doubled(Gguf.read(sample)).write(tmp_path / "wide.gguf")
    llama_cpp("quantize", "--pure", sample, path, kind, 1)
    assert {t.kind for t in Gguf.read(path).tensors.values() if len(t.shape) == 2} == {kind}
    check_perplexity(path, kind)

    ullm("convert", path, tmp_path / "big.gguf", "--endian", "big")
    assert Gguf.read(tmp_path / "big.gguf") == Gguf.read(path)
    ullm("convert", tmp_path / "big.gguf", tmp_path / "little.gguf")
    assert (tmp_path / "little.gguf").read_bytes() == path.read_bytes()
