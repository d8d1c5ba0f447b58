"""The forward pass in float64, written for plainness: what every format's logits are held to."""

import numpy as np


def logits(model, ids):
    """One row for each of `ids`."""
    weights = {name: values.astype(np.float64) for name, values in model.weights.items()}

    def norm(x, name):
        return weights[name] * x / np.sqrt((x * x).mean(-1, keepdims=True) + model.epsilon)

    x = weights["token_embd"][list(ids)]
    for layer in range(model.layers):
        at = f"blk.{layer}."
        normed = norm(x, at + "attn_norm")
        query, key, value = (normed @ weights[at + "attn_" + name].T for name in "qkv")
        x = x + attend(model, query, key, value) @ weights[at + "attn_output"].T
        normed = norm(x, at + "ffn_norm")
        gate, up = (normed @ weights[at + name].T for name in ("ffn_gate", "ffn_up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[at + "ffn_down"].T
    return norm(x, "output_norm") @ weights["token_embd" if model.tied else "output"].T


def attend(model, query, key, value):
    count = len(query)
    query, key, value = (x.reshape(count, -1, model.head_size) for x in (query, key, value))
    key, value = (np.repeat(x, model.heads // model.kv_heads, axis=1) for x in (key, value))
    scores = np.einsum("qhd,khd->hqk", rotate(model, query), rotate(model, key))
    scores = np.where(np.tri(count, dtype=bool), scores / np.sqrt(model.head_size), -np.inf)
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    shares /= shares.sum(-1, keepdims=True)
    return np.einsum("hqk,khd->qhd", shares, value).reshape(count, -1)


def rotate(model, x):
    """RoPE on [position, head, element], with each adjacent pair as a complex number."""
    speeds = model.rope_base ** (-np.arange(0, model.head_size, 2) / model.head_size)
    speeds /= model.rope_factor * (1 if model.rope_divisors is None else model.rope_divisors)
    turns = np.exp(1j * np.arange(len(x))[:, None, None] * speeds)
    return (np.ascontiguousarray(x).view(np.complex128) * turns).view(np.float64)


def relative_error(found, expected):
    """The largest difference, as a share of the largest value."""
    assert found.shape == expected.shape
    return np.abs(found - expected).max() / np.abs(expected).max()
