"""Files that are damaged, are something else, or need what ullm lacks: one clear refusal each."""

import gzip
import io
import json
import struct
import zipfile

import numpy as np
import pytest
from support import folder_file, llama2c_file
from support.gguf_file import Gguf, Tensor
from support.model import Model

MODEL = Model(layers=1)


def zipped(name):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(name, "weights")
    return archive.getvalue()


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
WRONG_FILES = {
    "empty": b"",
    "HTML": b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "Git LFS pointer": LFS_POINTER,
    "PyTorch": zipped("model/data.pkl"),
    "zip": zipped("model.gguf"),
    "gzip": gzip.compress(b"GGUF", mtime=0),
    "expected at least 28 bytes, found 15": llama2c_file.header(MODEL)[:15],
    "JSON": b'{"error": "Invalid username or password."}',
    "tokenizer": llama2c_file.tokenizer(),
}


@pytest.mark.parametrize("cause", WRONG_FILES)
def test_something_else(ullm, tmp_path, cause):
    (tmp_path / "m").write_bytes(WRONG_FILES[cause])
    ullm.refuses("run", "./m", saying=["./m", cause], cwd=tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer_config.json"])
def test_folder_cloned_without_lfs(ullm, tmp_path, name):
    (folder_file.write(tmp_path, MODEL) / name).write_bytes(LFS_POINTER)
    ullm.refuses("run", tmp_path, saying=[name, "Git LFS pointer"])


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: llama2c_file.write(folder, MODEL, 0, ">"),
        lambda folder: llama2c_file.write(folder, MODEL, 2),
        lambda folder: Gguf.of(MODEL).write(folder / "m.gguf"),
        lambda folder: folder_file.write(folder, MODEL) / "model.safetensors",
    ],
    ids=["v0", "v2", "gguf", "safetensors"],
)
def test_truncated(ullm, tmp_path, write):
    path = write(tmp_path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-9000])
    sizes = f"expected {len(whole)} bytes, found {len(whole) - 9000}"
    ullm.refuses("run", path, saying=[path, "cut short", sizes])


@pytest.mark.parametrize(
    ("version", "offset", "value", "cause"),
    [
        (0, 12, 0, "head count is 0"),
        (0, 8, -1, "layer count is -1"),
        (0, 20, -(2**31), "vocabulary size is 2147483648"),
        (0, 16, 3, "does not divide"),
        (1, 4, 3, "version 3"),
        (2, 37, 0, "group size is 0"),
        (2, 37, 7, "group size, 7"),
    ],
)
def test_llama2c_header(ullm, tmp_path, version, offset, value, cause):
    path = llama2c_file.write(tmp_path, MODEL, version)
    damaged = bytearray(path.read_bytes())
    struct.pack_into("<i", damaged, offset, value)
    path.write_bytes(damaged)
    ullm.refuses("run", path, saying=[path, cause])


@pytest.mark.parametrize("count", [299, 301])
def test_tokenizer_of_another_size(ullm, tmp_path, count):
    path = llama2c_file.write(tmp_path, MODEL)
    (tmp_path / "tokenizer.bin").write_bytes(llama2c_file.tokenizer(count))
    named = ["-z", tmp_path / "tokenizer.bin"] if count == 299 else []
    ullm.refuses("run", path, *named, saying=["tokenizer.bin", f"{count} tokens", "has 300"])


def test_half_swapped_tokenizer(ullm, ullm_eswap, tmp_path):
    path = llama2c_file.write(tmp_path, MODEL)
    first_token_end = 4 + 8 + len("<unk>")
    little, big = (llama2c_file.tokenizer(order=order) for order in "<>")
    (tmp_path / "tokenizer.bin").write_bytes(big[:first_token_end] + little[first_token_end:])
    words = ["tokenizer.bin", "token 1", "83886080", "offset 21", "unconverted"]
    ullm.refuses("run", path, saying=words)
    ullm_eswap.refuses("-t", tmp_path / "tokenizer.bin", saying=words)


GGUF_KEYS = {
    "'phi3'": {"general.architecture": ("s", "phi3")},
    "Mamba": {"general.architecture": ("s", "jamba"), "jamba.ssm.state_size": ("I", 16)},
    "differ in llama.attention.head_count_kv": {"llama.attention.head_count_kv": ("i", [2, 0])},
    "soft capping": {"llama.final_logit_softcapping": ("f", 30)},
    "'yarn'": {"llama.rope.scaling.type": ("s", "yarn")},
    "'falcon'": {"tokenizer.ggml.model": ("s", "gpt2"), "tokenizer.ggml.pre": ("s", "falcon")},
    "'t5'": {"tokenizer.ggml.model": ("s", "t5")},
    "split": {"split.count": ("H", 3)},
    "experts": {"llama.expert_count": ("I", 8)},
    "partial rotation": {"llama.rope.dimension_count": ("I", 4)},
    "sliding_window is -1": {"llama.attention.sliding_window": ("i", -1)},
    "lists 2 layers": {"llama.attention.sliding_window_pattern": ("?", [True, False])},
    "layer count is 4294967297": {"llama.block_count": ("Q", 2**32 + 1)},
    "RoPE base is nan": {"llama.rope.freq_base": ("f", float("nan"))},
    "[64, 32], but the model's sizes call for [96, 32]": {"llama.feed_forward_length": ("I", 96)},
    "'blk.1.attn_norm.weight' is missing": {"llama.block_count": ("I", 2)},
}


@pytest.mark.parametrize("cause", GGUF_KEYS)
def test_gguf_key(ullm, tmp_path, cause):
    gguf = Gguf.of(MODEL)
    gguf.keys |= GGUF_KEYS[cause]
    gguf.write(tmp_path / "m.gguf", ">")
    ullm.refuses("run", "m.gguf", saying=["m.gguf", cause], cwd=tmp_path)


ZEROS = (32,), "F32", bytes(128)
GGUF_TENSORS = {
    "IQ2_XXS": {"extra": Tensor(*ZEROS, type_id=16)},
    "bias 'blk.0.attn_q.bias'": {"blk.0.attn_q.bias": Tensor(*ZEROS)},
    "overlap": {"extra": Tensor(*ZEROS, offset=32)},
    "cut short": {"extra": Tensor(*ZEROS, offset=2**32)},
    "overflows": {"extra": Tensor((2**30,) * 3, "F32", b"")},
    "RoPE factor is 0": {"rope_freqs.weight": Tensor.of(np.float32([1, 1, 0, 1]))},
}


@pytest.mark.parametrize("cause", GGUF_TENSORS)
def test_gguf_tensor(ullm, tmp_path, cause):
    gguf = Gguf.of(MODEL)
    gguf.tensors |= GGUF_TENSORS[cause]
    gguf.write(tmp_path / "m.gguf")
    ullm.refuses("run", "m.gguf", saying=["m.gguf", cause], cwd=tmp_path)


@pytest.mark.parametrize(("name", "twin"), [("bos_token_id", "eos_token_id"), ("n_k.", "n_q.")])
def test_gguf_repeats_a_key_or_a_tensor(ullm, tmp_path, name, twin):
    (tmp_path / "m.gguf").write_bytes(Gguf.of(MODEL).pack().replace(name.encode(), twin.encode()))
    ullm.refuses("run", tmp_path / "m.gguf", saying=[twin, "is repeated"])


CONFIGS = {
    "'gemma'": {"model_type": "gemma"},
    "'gelu'": {"hidden_act": "gelu"},
    "attention_bias": {"attention_bias": True},
    "'dynamic'": {"rope_scaling": {"type": "dynamic", "factor": 2}},
    "partial_rotary_factor": {"rope_parameters": {"partial_rotary_factor": 0.5}},
    "Mamba": {"model_type": "granitemoehybrid", "layer_types": ["mamba"], "num_local_experts": 64},
    "experts": {"model_type": "qwen3_moe", "num_experts": 128},
    "not causal": {"is_causal": False},
    "soft capping": {"model_type": "gemma3_text", "final_logit_softcapping": 30},
    "chunked_attention": {"model_type": "qwen3", "layer_types": ["chunked_attention"]},
    "lists only 0": {"model_type": "smollm3", "no_rope_layers": []},
    "logits_scaling is 0": {"model_type": "granite", "logits_scaling": 0},
    "q_proj.bias' is missing": {"model_type": "qwen2"},
    "'gptq'": {"quantization_config": {"quant_method": "gptq"}},
    "'hidden_size' is missing": {"hidden_size": None},
    "'lm_head.weight' is missing": {"tie_word_embeddings": False},
}


@pytest.mark.parametrize("cause", CONFIGS)
def test_config(ullm, tmp_path, cause):
    folder_file.write(tmp_path / "model", MODEL, **CONFIGS[cause])
    ullm.refuses("run", "model", saying=["model/", cause], cwd=tmp_path)


def test_folder_with_a_bias_that_its_config_does_not_mention(ullm, tmp_path):
    name = "model.layers.0.self_attn.q_proj.bias"
    tensors = {**folder_file.tensors(MODEL), name: Tensor(*ZEROS)}
    folder_file.write(tmp_path, MODEL, stored=tensors)
    ullm.refuses("run", tmp_path, saying=["model.safetensors", name])


def test_shards_stay_in_the_folder(ullm, tmp_path):
    folder_file.write(tmp_path, MODEL)
    inner = folder_file.write(tmp_path / "inner", MODEL, shards=2)
    index = {"weight_map": {"model.norm.weight": "../model.safetensors"}}
    (inner / "model.safetensors.index.json").write_text(json.dumps(index))
    ullm.refuses("run", inner, saying=["index.json", "../model.safetensors"])


def test_missing_shard(ullm, tmp_path):
    shard = folder_file.write(tmp_path, MODEL, shards=2) / "model-00002-of-00002.safetensors"
    shard.unlink()
    ullm.refuses("run", tmp_path, saying=[shard])


def test_more_tokens_than_rows(ullm, tmp_path):
    folder_file.write(tmp_path, Model(vocab=259))
    ullm.refuses("run", tmp_path, saying=[tmp_path, "260 tokens", "259"])
