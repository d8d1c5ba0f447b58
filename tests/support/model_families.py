"""Small random models that transformers saves, one for each family, with every feature in play."""

from typing import NamedTuple

import pytest

from support import folder_file


class Family(NamedTuple):
    model_type: str
    settings: dict
    heads: tuple = (4, 2)  # Query heads and KV heads.
    dtype: str = "bfloat16"
    in_llama_cpp: bool = False  # Whether to compare with it too. It has windows only for Gemma.


LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
LINEAR_ROPE = {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e4}
TIED = {"tie_word_embeddings": True}
WINDOW = {"sliding_window": 24}
LATER_WINDOWS = WINDOW | {"use_sliding_window": True, "max_window_layers": 1}
GRANITE = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.1,
    "residual_multiplier": 0.3,
    "logits_scaling": 1.5,
}
GRANITE_4 = GRANITE | {
    "layer_types": ["attention"] * 2,
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "shared_intermediate_size": 128,
    "mamba_n_heads": 4,
}
GEMMA = WINDOW | {
    "num_hidden_layers": 7,
    "head_dim": 32,
    "query_pre_attn_scalar": 20,
    "rope_parameters": {
        "full_attention": LINEAR_ROPE | {"rope_theta": 1e6},
        "sliding_attention": {"rope_type": "default", "rope_theta": 500.0},
    },
}
LFM2 = {"num_hidden_layers": 6, "full_attn_idxs": [2, 4], "block_multiple_of": 32}

FAMILIES = {
    "tinyllamas": Family("llama", TIED | {"head_dim": 48}, (6, 6), "float32"),
    "TinyLlama": Family("llama", {"head_dim": 64}, (32, 4)),
    "Llama 2": Family("llama", {"head_dim": 128}, (4, 4), "float16"),
    "Llama 2, stretched": Family("llama", {"rope_parameters": LINEAR_ROPE}, (4, 4), "float16"),
    "Llama 3.2": Family("llama", TIED | {"head_dim": 64, "rope_parameters": LLAMA_3_ROPE}, (8, 2)),
    "Mistral": Family("mistral", {"sliding_window": None}, (8, 2), in_llama_cpp=True),
    "Mistral, window": Family("mistral", WINDOW),
    "Ministral": Family(
        "ministral",
        WINDOW | {"head_dim": 32, "layer_types": ["full_attention", "sliding_attention"]},
    ),
    "Qwen 2": Family("qwen2", TIED, in_llama_cpp=True),
    "Qwen 2, windows": Family("qwen2", LATER_WINDOWS),
    "Qwen 3": Family("qwen3", {}, in_llama_cpp=True),
    "Qwen 3, windows": Family("qwen3", LATER_WINDOWS),
    "SmolLM3": Family("smollm3", {"num_hidden_layers": 5}, in_llama_cpp=True),
    "SmolLM3, window": Family(
        "smollm3", WINDOW | {"num_hidden_layers": 5, "use_sliding_window": True}
    ),
    "Granite 3": Family("granite", GRANITE, in_llama_cpp=True),
    "Granite 4": Family(
        "granitemoehybrid",
        GRANITE_4 | TIED | {"position_embedding_type": "rope"},
        in_llama_cpp=True,
    ),
    "Granite 4, no RoPE": Family("granitemoehybrid", GRANITE_4, in_llama_cpp=True),
    "Gemma 3": Family("gemma3_text", GEMMA, (4, 1), in_llama_cpp=True),
    "Gemma 3, every third layer global": Family(
        "gemma3_text", GEMMA | {"sliding_window_pattern": 3}, in_llama_cpp=True
    ),
    "Gemma 3, multimodal": Family("gemma3", GEMMA),
    "LFM2": Family("lfm2", LFM2, in_llama_cpp=True),
    "LFM2, attention first and last": Family(
        "lfm2",
        LFM2
        | {"full_attn_idxs": [0, 5], "block_auto_adjust_ff_dim": False, "tie_embedding": False},
        in_llama_cpp=True,
    ),
}


def make_config(transformers, family):
    settings = {
        "hidden_size": 96,
        "intermediate_size": 160,
        "num_hidden_layers": 2,
        "num_attention_heads": family.heads[0],
        "num_key_value_heads": family.heads[1],
        "vocab_size": 300,
        "max_position_embeddings": 131072,
        "initializer_range": 0.15,  # Enough for attention to tell positions apart.
        **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"]),
        **family.settings,
    }
    if family.model_type == "gemma3":
        vision = dict.fromkeys(["hidden_size", "intermediate_size", "image_size", "patch_size"], 8)
        vision |= {"num_hidden_layers": 1, "num_attention_heads": 1}
        settings = {"text_config": settings, "vision_config": vision, "mm_tokens_per_image": 1}
    return transformers.AutoConfig.for_model(family.model_type, **settings)


def save_random_model(name, folder):
    """Saves it in shards, with a tokenizer, and returns `folder`."""
    torch, transformers = map(pytest.importorskip, ["torch", "transformers"])
    family = FAMILIES[name]
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(make_config(transformers, family))
    for weights in model.parameters():
        if weights.ndim == 1:  # Gains and biases, which start as 1 or 0.
            weights.data += torch.rand_like(weights) - 0.5
    model.to(getattr(torch, family.dtype)).save_pretrained(folder, max_shard_size="200KB")
    folder_file.write_tokenizer(folder)
    return folder
