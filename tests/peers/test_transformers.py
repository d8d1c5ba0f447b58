"""Logits against transformers, from folders that it saves and from real models."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from support.model_families import FAMILIES, save_random_model
from support.program import ROOT
from support.reference import relative_error

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    return torch


@pytest.fixture(scope="module")
def transformers(torch):
    return pytest.importorskip("transformers")


@pytest.fixture
def their_logits(torch, transformers):
    def run(folder, ids):
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        return model(torch.tensor([ids])).logits[0].numpy()

    return run


@pytest.mark.parametrize("family", FAMILIES)
def test_small_random_model(ullm, logits_of, their_logits, tmp_path, family):
    folder = save_random_model(family, tmp_path / "model")
    assert len(list(folder.glob("*.safetensors"))) > 1
    ids = np.random.default_rng(1).integers(0, 290, 210).tolist()
    expected = their_logits(folder, ids)
    ullm("convert", folder, tmp_path / "little.gguf")
    ullm("convert", folder, tmp_path / "big.gguf", "--endian", "big")
    for path in (folder, tmp_path / "little.gguf", tmp_path / "big.gguf"):
        errors = [relative_error(found, expected) for found in logits_of(path, ids, 300)]
        assert max(errors) < 1e-4
    print(f"{family}: relative error {max(errors):.1e} on {len(errors)} kernel sets")


@pytest.fixture
def granite():
    """A download of ibm-granite/granite-4.0-350m."""
    return Path(os.environ.get("ULLM_TEST_GRANITE") or pytest.skip("ULLM_TEST_GRANITE is not set"))


@pytest.mark.parametrize("name", ["smollm2", "granite"])
def test_real_model_past_position_200(ullm, logits_of, their_logits, request, name):
    folder = request.getfixturevalue(name)
    text = (ROOT / "sample/heldout.txt").read_text()[:1500]
    ids = [int(word) for word in ullm("tokenize", folder, "-i", text).split()][:224]
    assert len(ids) == 224
    expected = their_logits(folder, ids)
    (found,) = logits_of(folder, ids, expected.shape[1], kernels="auto")
    print(f"{name}: relative error {relative_error(found, expected):.1e}")
    assert relative_error(found, expected) < 1e-4


def test_smollm2_writes_the_same_64_greedy_tokens(ullm, torch, transformers, smollm2):
    assert json.loads(ullm("info", smollm2, "--json"))["types"].keys() == {"BF16"}
    prompt = "The three longest rivers in the world are"
    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm2)
    model = transformers.AutoModelForCausalLM.from_pretrained(smollm2, dtype=torch.float32)
    given = tokenizer(prompt, return_tensors="pt")
    (ids,) = model.generate(**given, do_sample=False, max_new_tokens=64)
    assert len(ids) == given.input_ids.shape[1] + 64
    found = ullm("run", smollm2, "-i", prompt, "-t", 0, "--max-tokens", 64)
    assert found == tokenizer.decode(ids) + "\n"
