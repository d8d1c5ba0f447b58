"""Tiny seeded models, in no particular format. The *_file modules beside this one write them."""

from dataclasses import dataclass

import numpy as np
from gguf_layout import BYTE, CONTROL, NORMAL, SPACE_MARK, UNKNOWN, UNUSED, pieces

__all__ = ["BYTE", "CONTROL", "NORMAL", "SPACE_MARK", "UNKNOWN", "UNUSED", "Model", "pieces"]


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
