"""Tiny seeded models, in no particular format. The *_file modules beside this one write them."""

import re
from dataclasses import dataclass, field

import numpy as np
from gguf_layout import BYTE, CONTROL, NORMAL, SPACE_MARK, UNKNOWN, UNUSED, pieces

__all__ = ["BYTE", "CONTROL", "NORMAL", "SPACE_MARK", "UNKNOWN", "UNUSED", "Model", "pieces"]

ATTENTION = re.compile("attn_(?!norm)")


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

    # What Llama's relatives add.
    biases: bool = False
    head_norms: bool = False
    post_norms: bool = False
    gelu: bool = False
    embedding_scale: float = 1.0
    attention_scale: float | None = None
    residual_scale: float = 1.0
    logit_divisor: float = 1.0
    windows: dict = field(default_factory=dict)  # By layer.
    local_rope_base: float | None = None  # For the layers that have a window.
    layers_without_rope: tuple = ()
    convolutions: tuple = ()  # The layers that have one in place of attention.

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
        if self.biases:
            layer |= {"attn_q.bias": (query,), "attn_k.bias": (kv,), "attn_v.bias": (kv,)}
        if self.head_norms:
            layer |= dict.fromkeys(["attn_q_norm", "attn_k_norm"], (self.head_size,))
        if self.post_norms:
            layer |= dict.fromkeys(["post_attention_norm", "post_ffw_norm"], (self.dim,))
        convolving = {name: size for name, size in layer.items() if not ATTENTION.match(name)} | {
            "shortconv.in_proj": (3 * self.dim, self.dim),
            "shortconv.conv": (self.dim, 3),
            "shortconv.out_proj": (self.dim, self.dim),
        }
        layers = [convolving if n in self.convolutions else layer for n in range(self.layers)]
        return {
            "token_embd": (self.vocab, self.dim),
            **{
                f"blk.{n}.{name}": size
                for n, own in enumerate(layers)
                for name, size in own.items()
            },
            "output_norm": (self.dim,),
            **({} if self.tied else {"output": (self.vocab, self.dim)}),
        }

    def weights_in_halves(self):
        """The weights for a RoPE that pairs element j of a head with j + head_size / 2."""

        def reorder(values):
            pairs = values.reshape(-1, self.head_size // 2, 2, *values.shape[1:])
            return pairs.swapaxes(1, 2).reshape(values.shape)

        return {
            name: reorder(values) if "attn_q" in name or "attn_k" in name else values
            for name, values in self.weights.items()
        }


def full_name(name):
    return name if name.endswith(".bias") else f"{name}.weight"


def draw(random, shape):
    """Weights that keep activations near 1. Only integers and exact arithmetic go into them, so
    that tests may pin digests."""
    uniform = random.integers(-(2**20), 2**20, shape) / 2**20
    return (1 + uniform / 2 if len(shape) == 1 else uniform * (3 / shape[1]) ** 0.5).astype("f4")
