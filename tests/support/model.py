"""Tiny seeded models, in no particular format. The *_file modules beside this one write them."""

import string
from dataclasses import dataclass

import numpy as np

SPACE_MARK = "\u2581"
NORMAL, UNKNOWN, CONTROL, UNUSED, BYTE = 1, 2, 3, 5, 6


@dataclass
class Model:
    dim: int = 32
    hidden: int = 64
    layers: int = 2
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 0  # 0: dim / heads.
    vocab: int = 300
    context: int = 64
    tied: bool = True
    epsilon: float = 1e-5
    rope_base: float = 10000.0
    rope_factor: float = 1.0
    rope_divisors: np.ndarray | None = None
    seed: int = 1
    weights: dict | None = None  # By GGUF name less ".weight"; pairs adjacent.

    def __post_init__(self):
        self.head_size = self.head_size or self.dim // self.heads
        if self.weights is None:
            random = np.random.default_rng(self.seed)
            self.weights = {name: draw(random, shape) for name, shape in self.shapes().items()}

    def shapes(self):
        query, kv = self.heads * self.head_size, self.kv_heads * self.head_size
        layer = {
            "attn_norm": (self.dim,),
            "attn_q": (query, self.dim),
            "attn_k": (kv, self.dim),
            "attn_v": (kv, self.dim),
            "attn_output": (self.dim, query),
            "ffn_norm": (self.dim,),
            "ffn_gate": (self.hidden, self.dim),
            "ffn_up": (self.hidden, self.dim),
            "ffn_down": (self.dim, self.hidden),
        }
        return {
            "token_embd": (self.vocab, self.dim),
            **{f"blk.{n}.{name}": size for n in range(self.layers) for name, size in layer.items()},
            "output_norm": (self.dim,),
            **({} if self.tied else {"output": (self.vocab, self.dim)}),
        }


def draw(random, shape):
    """Weights that keep activations near 1. Only integers and exact arithmetic go into them, so
    that tests may pin digests."""
    uniform = random.integers(-(2**20), 2**20, shape) / 2**20
    return (1 + uniform / 2 if len(shape) == 1 else uniform * (3 / shape[1]) ** 0.5).astype("f4")


def pieces(count):
    """A SentencePiece vocabulary of (text, score, kind), in which each letter is a token and
    nothing merges. It needs 286 pieces for that."""
    special = [("<unk>", UNKNOWN), ("<s>", CONTROL), ("</s>", CONTROL)]
    special += [(f"<0x{byte:02X}>", BYTE) for byte in range(256)]
    normal = [SPACE_MARK, *string.ascii_lowercase, *(f"{SPACE_MARK}w{n}" for n in range(count))]
    scored = [(text, -float(rank), NORMAL) for rank, text in enumerate(normal)]
    return ([(text, 0.0, kind) for text, kind in special] + scored)[:count]
