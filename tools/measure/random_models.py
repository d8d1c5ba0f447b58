#!/usr/bin/env python3
"""Writes a seeded random model of any type, whose cost is that of a trained one of its shape."""

import argparse
import math
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gguf_layout import TYPES, Keys, Record, block_dtype, pack_header, pieces, vocabulary_keys

# llama2.c's own quantised type, which only its version 2 files hold.
INT8 = "INT8"
# The size of each half-precision field of a block, for weights of about SPREAD around zero.
SPREAD = 0.025
SCALES = {
    "Q4_0": [5e-3],
    "Q4_1": [5e-3, -3.75e-2],
    "Q5_0": [2.5e-3],
    "Q5_1": [2.5e-3, -3.9e-2],
    "Q8_0": [3e-4],
    "IQ4_NL": [3e-4],
    "IQ4_XS": [2e-5],
    "Q2_K": [1.5e-3, 2.25e-3],
    "Q3_K": [6e-4],
    "Q4_K": [9e-5, 6.75e-4],
    "Q5_K": [4e-5, 6.2e-4],
    "Q6_K": [2e-5],
}
KINDS = ["F32", "F16", "BF16", *SCALES, INT8]
CONTEXT = 256
ALIGNMENT = 32
SEED = 970
# The last norm's gain spreads the logits as a trained model's are, which sets the sampler's cost.
LAST_GAIN = 10
FIRST_LETTER = 260  # The token "a".


class Shape(NamedTuple):
    dim: int
    hidden: int
    layers: int
    heads: int
    kv_heads: int
    vocab: int
    convolutions: tuple[int, ...] = ()  # The layers that have one in place of attention, as LFM2's.

    def layer_matrices(self, layer: int) -> dict[str, tuple[int, int]]:
        """Rows and columns, in llama2.c's order."""
        dim, hidden, kv = self.dim, self.hidden, self.dim // self.heads * self.kv_heads
        attention = {"q": dim, "k": kv, "v": kv, "output": dim}
        feed_forward = {"gate": (hidden, dim), "down": (dim, hidden), "up": (hidden, dim)}
        mixer = {f"attn_{name}": (rows, dim) for name, rows in attention.items()}
        if layer in self.convolutions:
            mixer = {"shortconv.in_proj": (3 * dim, dim), "shortconv.out_proj": (dim, dim)}
        return mixer | {f"ffn_{name}": size for name, size in feed_forward.items()}

    @property
    def layer_weights(self) -> int:
        matrices = (self.layer_matrices(layer).values() for layer in range(self.layers))
        return sum(math.prod(size) for sizes in matrices for size in sizes)

    @property
    def weights(self) -> int:
        """The embedding is the classifier too, so a generated token reads all of these."""
        return self.layer_weights + self.vocab * self.dim


SHAPES = {
    "small": Shape(256, 768, 2, 4, 2, 1024),
    "stories15M": Shape(288, 768, 6, 6, 6, 32000),
    "wide": Shape(512, 1536, 4, 8, 4, 8192),  # For the K types, whose rows divide by 256.
}
ADVISED = {
    "SmolLM2-135M": Shape(576, 1536, 30, 9, 3, 49152),
    "SmolLM2-360M": Shape(960, 2560, 32, 15, 5, 49152),
    "granite-4.0-350m": Shape(1024, 2048, 28, 16, 4, 100352),
    # The order of the 230M's layers is assumed. It does not change the cost.
    "LFM2.5-230M": Shape(1024, 2560, 14, 16, 8, 65536, (0, 1, 3, 5, 7, 9, 11, 13)),
    "LFM2.5-350M": Shape(1024, 4608, 16, 16, 8, 65536, (0, 1, 3, 4, 6, 7, 9, 11, 13, 15)),
    "SmolLM2-1.7B": Shape(2048, 8192, 24, 32, 32, 49152),
}


def draw_matrix(random: np.random.Generator, kind: str, weights: int, order: str) -> bytes:
    """Quantised levels take every bit pattern."""
    if kind == INT8:
        scales = random.uniform(0.5, 1.5, weights // 32) * SCALES["Q8_0"][0]
        return random.bytes(weights) + scales.astype(order + "f4").tobytes()
    layout = block_dtype(kind)
    count = weights // TYPES[kind].values
    blocks = np.frombuffer(bytearray(random.bytes(count * layout.itemsize)), layout)
    if kind in SCALES:
        halves = [name for name in layout.names or () if layout[name] == "<f2"]
        sizes = random.uniform(0.5, 1.5, count)
        for name, scale in zip(halves, SCALES[kind], strict=True):
            blocks[name] = sizes * scale
    else:
        values = random.normal(0, SPREAD, count).astype("f4")
        blocks["f0"] = values.view("u4") >> 16 if kind == "BF16" else values
    return blocks.astype(block_dtype(kind, order)).tobytes()


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    kind: str
    data: bytes


def draw_tensors(
    shape: Shape, kind: str, order: str, embedding: str | None = None
) -> dict[str, Tensor]:
    """By GGUF's names, in llama2.c's order."""
    random = np.random.default_rng(SEED)

    def norm(gain: float = 1, size: tuple[int, ...] = (shape.dim,)) -> Tensor:
        gains = random.choice([-gain, gain], size)
        return Tensor(size, "F32", gains.astype(order + "f4").tobytes())

    def matrix(size: tuple[int, int], kind: str = kind) -> Tensor:
        return Tensor(size, kind, draw_matrix(random, kind, math.prod(size), order))

    layers = range(shape.layers)
    tensors = {f"blk.{n}.{name}_norm": norm() for name in ("attn", "ffn") for n in layers}
    tensors["output_norm"] = norm(LAST_GAIN)
    tensors["token_embd"] = matrix((shape.vocab, shape.dim), embedding or kind)
    sizes = [shape.layer_matrices(n) for n in layers]
    for name in dict.fromkeys(name for layer in sizes for name in layer):
        tensors |= {f"blk.{n}.{name}": matrix(sizes[n][name]) for n in layers if name in sizes[n]}
    for n in layers if shape.convolutions else ():
        if n in shape.convolutions:
            tensors[f"blk.{n}.shortconv.conv"] = norm(0.5, (shape.dim, 3))
        else:
            tensors |= {
                f"blk.{n}.attn_{x}_norm": norm(1, (shape.dim // shape.heads,)) for x in "qk"
            }
    return tensors


def recite_alphabet(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Makes a little-endian model answer each letter with the next, and z with a. Weak layers leave
    the embedding as it is, and the next letter's row of the classifier equals it."""
    embedding = tensors["token_embd"]
    vocab, dim = embedding.shape
    rows = np.frombuffer(embedding.data, "u1").reshape(vocab, -1).copy()
    letters = slice(FIRST_LETTER, FIRST_LETTER + 26)
    rows[letters] = np.roll(rows[letters], 1, axis=0)
    gains = {name: 0.01 for name in tensors if name.endswith("_norm")} | {"output_norm": LAST_GAIN}
    norms = {n: Tensor((dim,), "F32", np.full(dim, g, "<f4").tobytes()) for n, g in gains.items()}
    return tensors | norms | {"output": embedding._replace(data=rows.tobytes())}


def pack_gguf(shape: Shape, tensors: dict[str, Tensor], order: str) -> bytes:
    keys: Keys = {
        "general.architecture": ("s", "llama"),
        "llama.context_length": ("I", CONTEXT),
        "llama.embedding_length": ("I", shape.dim),
        "llama.feed_forward_length": ("I", shape.hidden),
        "llama.block_count": ("I", shape.layers),
        "llama.attention.head_count": ("I", shape.heads),
        "llama.attention.head_count_kv": ("I", shape.kv_heads),
        "llama.attention.layer_norm_rms_epsilon": ("f", 1e-5),
        **vocabulary_keys(shape.vocab),
    }
    if shape.convolutions:
        kv_heads = [0 if n in shape.convolutions else shape.kv_heads for n in range(shape.layers)]
        keys = {key.replace("llama.", "lfm2."): value for key, value in keys.items()} | {
            "general.architecture": ("s", "lfm2"),
            "lfm2.attention.head_count_kv": ("i", kv_heads),
            "lfm2.shortconv.l_cache": ("I", 3),
        }
        tensors = {n.replace("output_norm", "token_embd_norm"): t for n, t in tensors.items()}
    records, body = {}, bytearray()
    for name, tensor in tensors.items():
        records[f"{name}.weight"] = Record(tensor.shape, TYPES[tensor.kind].id, len(body))
        body += tensor.data + bytes(-len(tensor.data) % ALIGNMENT)
    head = pack_header(keys, records, order)
    return head + bytes(-len(head) % ALIGNMENT) + body


def pack_llama2c(shape: Shape, tensors: dict[str, Tensor], order: str) -> bytes:
    magic, version, tied, group, header_size = 0x616B3432, 2, True, 32, 256
    head = struct.pack(order + "9I?I", magic, version, *shape[:6], CONTEXT, tied, group)
    return head.ljust(header_size, b"\0") + b"".join(tensor.data for tensor in tensors.values())


def pack_llama2c_tokenizer(count: int) -> bytes:
    texts = [(text.replace("\u2581", " ").encode(), score) for text, score, _ in pieces(count)]
    entries = (struct.pack("<fI", score, len(text)) + text for text, score in texts)
    return struct.pack("<I", max(len(text) for text, _ in texts)) + b"".join(entries)


def write(folder: Path, shape: Shape, kind: str, order: str = "<") -> Path:
    """Returns the model's path. An INT8 model gets a tokenizer.bin beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    if kind == INT8:
        (folder / "tokenizer.bin").write_bytes(pack_llama2c_tokenizer(shape.vocab))
    pack, suffix = (pack_llama2c, "bin") if kind == INT8 else (pack_gguf, "gguf")
    path = folder / f"{kind}.{suffix}"
    path.write_bytes(pack(shape, draw_tensors(shape, kind, order), order))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES | ADVISED, default="stories15M")
    parser.add_argument("--type", choices=KINDS, default="Q4_0")
    parser.add_argument("--endian", choices=["little", "big"], default="little")
    options = parser.parse_args()
    shape = (SHAPES | ADVISED)[options.shape]
    if options.type in TYPES and shape.dim % TYPES[options.type].values != 0:
        parser.error(f"{options.type} does not fit rows of {shape.dim}; use --shape wide")
    if options.type == INT8 and shape.convolutions:
        parser.error("a llama2.c file cannot hold convolutions")
    print(write(options.folder, shape, options.type, "<" if options.endian == "little" else ">"))


if __name__ == "__main__":
    main()
