"""Writes llama2.c's checkpoints and tokenizer.bin. `order` is "<" or ">"."""

import dataclasses
import struct

import numpy as np

from support.model import SPACE_MARK, pieces

MAGIC = 0x616B3432
ATTENTION = ["attn_q", "attn_k", "attn_v", "attn_output"]
FFN = ["ffn_gate", "ffn_down", "ffn_up"]
V0 = ["token_embd", "attn_norm", *ATTENTION, "ffn_norm", *FFN, "output_norm", "rope", "output"]
V1 = ["attn_norm", "ffn_norm", "output_norm", "token_embd", *ATTENTION, *FFN, "output"]


def header(model, version=0, order="<", group=32):
    vocab = model.vocab if model.tied or version else -model.vocab
    sizes = model.dim, model.hidden, model.layers, model.heads, model.kv_heads, vocab, model.context
    if version == 0:
        return struct.pack(order + "7i", *sizes)
    group = group if version == 2 else 0
    return struct.pack(order + "Ii7iBi", MAGIC, version, *sizes, model.tied, group).ljust(
        256, b"\0"
    )


def checkpoint(model, version=0, order="<", group=32):
    weights = {**model.weights, "rope": np.zeros(model.context * model.head_size)}
    parts = [header(model, version, order, group)]
    for role in V1 if version else V0:
        for values in (weights[name] for name in weights if name.split(".")[-1] == role):
            if version == 2 and values.ndim == 2:
                quants, values = quantise(values, group)
                parts.append(quants.tobytes())
            parts.append(values.astype(order + "f4").tobytes())
    return b"".join(parts)


def quantise(values, group):
    groups = values.reshape(-1, group)
    scales = np.abs(groups).max(1, keepdims=True) / np.float32(127)
    return np.round(groups / scales).astype(np.int8), scales


def as_stored_in_v2(model, group=32):
    def rounded(values):
        return np.multiply(*quantise(values, group)).reshape(values.shape)

    weights = {name: rounded(w) if w.ndim == 2 else w for name, w in model.weights.items()}
    return dataclasses.replace(model, weights=weights)


def tokenizer(count=300, order="<"):
    spellings = {"<s>": "\n<s>\n", "</s>": "\n</s>\n"}
    tokens = [
        (score, spellings.get(text, text).replace(SPACE_MARK, " ").encode())
        for text, score, _ in pieces(count)
    ]
    return pack_tokenizer(max(len(text) for _, text in tokens), tokens, order)


def pack_tokenizer(longest, tokens, order):
    records = (struct.pack(order + "fI", score, len(text)) + text for score, text in tokens)
    return struct.pack(order + "I", longest) + b"".join(records)


def big_endian_tokenizer(little):
    tokens, offset = [], 4
    while offset < len(little):
        score, size = struct.unpack_from("<fI", little, offset)
        tokens.append((score, little[offset + 8 : offset + 8 + size]))
        offset += 8 + size
    return pack_tokenizer(*struct.unpack_from("<I", little), tokens, ">")


def big_endian_v0(little):
    return np.frombuffer(little, "<u4").astype(">u4").tobytes()


def write(folder, model, version=0, order="<", group=32):
    """Writes model.bin with a tokenizer.bin beside it, and returns the first's path."""
    (folder / "tokenizer.bin").write_bytes(tokenizer(model.vocab, order))
    (folder / "model.bin").write_bytes(checkpoint(model, version, order, group))
    return folder / "model.bin"
