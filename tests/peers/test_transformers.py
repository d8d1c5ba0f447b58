"""Logits against transformers, from folders that it saves and from SmolLM2."""

import json

import numpy as np
import pytest
from support import folder_file
from support.program import ROOT
from support.reference import relative_error

pytestmark = pytest.mark.full

LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}

# Each family's heads, grouping, tying and RoPE: model type, stored type, heads, KV heads, the rest.
FAMILIES = {
    "tinyllamas": ("llama", "float32", 6, 6, {"head_dim": 48, "tie_word_embeddings": True}),
    "TinyLlama": ("llama", "bfloat16", 32, 4, {"head_dim": 64}),
    "Llama 2": ("llama", "float16", 4, 4, {"head_dim": 128}),
    "Llama 2, stretched": (
        *("llama", "float16", 4, 4),
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e4}},
    ),
    "Llama 3.2": (
        *("llama", "bfloat16", 8, 2),
        {"head_dim": 64, "tie_word_embeddings": True, "rope_parameters": LLAMA_3_ROPE},
    ),
    "Mistral": ("mistral", "bfloat16", 8, 2, {"sliding_window": None}),
}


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
def test_small_random_model(ullm, logits_of, torch, transformers, their_logits, tmp_path, family):
    model_type, dtype, heads, kv_heads, settings = FAMILIES[family]
    config = transformers.AutoConfig.for_model(
        model_type,
        **{"hidden_size": 96, "intermediate_size": 160, "num_hidden_layers": 2, "vocab_size": 300},
        **{"num_attention_heads": heads, "num_key_value_heads": kv_heads, **settings},
        max_position_embeddings=131072,
        initializer_range=0.15,  # Enough for attention to tell positions apart.
    )
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weights in model.named_parameters():
        if "norm" in name:
            weights.uniform_(0.5, 1.5)
    folder = tmp_path / "model"
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size="200KB")
    assert len(list(folder.glob("*.safetensors"))) > 1

    ids = np.random.default_rng(1).integers(0, 300, 210).tolist()
    expected = their_logits(folder, ids)
    folder_file.write_tokenizer(folder)
    ullm("convert", folder, tmp_path / "m.gguf")
    for path in (folder, tmp_path / "m.gguf"):
        for found in logits_of(path, ids, 300):
            assert relative_error(found, expected) < 1e-4


def test_smollm2_past_position_200(ullm, logits_of, their_logits, smollm2):
    text = (ROOT / "sample/heldout.txt").read_text()[:1500]
    ids = [int(word) for word in ullm("tokenize", smollm2, "-i", text).split()][:224]
    assert len(ids) == 224
    expected = their_logits(smollm2, ids)
    (found,) = logits_of(smollm2, ids, expected.shape[1], kernels="auto")
    print(f"SmolLM2: relative error {relative_error(found, expected):.1e}")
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
