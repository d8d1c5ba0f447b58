"""Writes a Hugging Face folder: config.json, safetensors and a byte-level tokenizer.json."""

import dataclasses
import json
import struct

from support.gguf_file import Tensor

NAMES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
    "post_attention_norm": "post_attention_layernorm",
    "post_ffw_norm": "post_feedforward_layernorm",
}
LFM2_NAMES = {
    "output_norm": "model.embedding_norm",
    "attn_norm": "operator_norm",
    "attn_q_norm": "self_attn.q_layernorm",
    "attn_k_norm": "self_attn.k_layernorm",
    "attn_output": "self_attn.out_proj",
    "in_proj": "conv.in_proj",
    "conv": "conv.conv",
    "out_proj": "conv.out_proj",
    "ffn_norm": "ffn_norm",
    "ffn_gate": "feed_forward.w1",
    "ffn_up": "feed_forward.w3",
    "ffn_down": "feed_forward.w2",
}
SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]  # They follow the 256 bytes.
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHATML = (
    "{% for message in messages %}"
    "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n'}}"
    "{% endfor %}{% if add_generation_prompt %}{{'<|im_start|>assistant\n'}}{% endif %}"
)


def tensors(model, kind="F32"):
    names = NAMES | ({"ffn_norm": "pre_feedforward_layernorm"} if model.post_norms else {})
    names |= LFM2_NAMES if model.convolutions else {}
    found = {}
    for name, values in model.weights_in_halves().items():
        *layer, role = name.removesuffix(".bias").split(".")
        prefix = f"model.layers.{layer[1]}." if layer else ""
        suffix = "bias" if name.endswith(".bias") else "weight"
        stored = values[:, None] if role == "conv" else values
        found[f"{prefix}{names[role]}.{suffix}"] = Tensor.of(stored, kind)
    return found


def as_stored(model, kind):
    weights = {name: Tensor.of(values, kind).values() for name, values in model.weights.items()}
    return dataclasses.replace(model, weights=weights)


def entries(tensors):
    header, offset = {"__metadata__": {"format": "pt"}}, 0
    for name, tensor in tensors.items():
        span = [offset, offset := offset + len(tensor.data)]
        header[name] = {"dtype": tensor.kind, "shape": tensor.shape, "data_offsets": span}
    return header


def safetensors(tensors, misalignment=0, header=None):
    text = json.dumps(header or entries(tensors)).encode()
    text += b" " * (-len(text) % 16 + 8 + misalignment)
    return struct.pack("<Q", len(text)) + text + b"".join(t.data for t in tensors.values())


def config(model):
    linear = {"rope_type": "linear", "factor": model.rope_factor}
    lfm2 = {
        "model_type": "lfm2",
        "full_attn_idxs": [n for n in range(model.layers) if n not in model.convolutions],
        "block_auto_adjust_ff_dim": False,
        "norm_eps": model.epsilon,
    }
    return {
        "model_type": "llama",
        "hidden_size": model.dim,
        "intermediate_size": model.hidden,
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.kv_heads,
        "head_dim": model.head_size,
        "vocab_size": model.vocab,
        "max_position_embeddings": model.context,
        "rms_norm_eps": model.epsilon,
        "rope_theta": model.rope_base,
        "rope_scaling": None if model.rope_factor == 1 else linear,
        "tie_word_embeddings": model.tied,
    } | (lfm2 if model.convolutions else {})


def write_tokenizer(folder):
    """260 tokens: each byte, the special ones, and "hi"."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = iter(range(256, 512))
    texts = [chr(byte if byte in printable else next(others)) for byte in range(256)]
    vocab = {text: id for id, text in enumerate([*texts, *SPECIAL_TOKENS, "hi"])}
    tokenizer = {
        "added_tokens": [{"id": vocab[t], "content": t, "special": True} for t in SPECIAL_TOKENS],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
        "decoder": {"type": "ByteLevel"},
        "model": {"type": "BPE", "vocab": vocab, "merges": ["h i"]},
    }
    settings = {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "chat_template": CHATML}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def write(folder, model, kind="F32", shards=1, misalignment=0, stored=None, **settings):
    """`stored` replaces the model's tensors, and `settings` go into config.json. Returns `folder`,
    which it makes if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({**config(model), **settings}, indent=2))
    write_tokenizer(folder)
    stored, weight_map = list((stored or tensors(model, kind)).items()), {}
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}" if shards > 1 else "model"
        part = dict(stored[shard::shards])
        (folder / f"{name}.safetensors").write_bytes(safetensors(part, misalignment))
        weight_map |= dict.fromkeys(part, f"{name}.safetensors")
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    return folder
