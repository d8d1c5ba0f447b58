"""The forward pass in float64, written for plainness: what every format's logits are held to."""

import numpy as np


def logits(model, ids):
    """One row for each of `ids`."""
    weights = {name: values.astype(np.float64) for name, values in model.weights.items()}

    def norm(x, name):
        if name not in weights:
            return x
        return weights[name] * x / np.sqrt((x * x).mean(-1, keepdims=True) + model.epsilon)

    def heads(x, name):
        projected = x @ weights[name].T + weights.get(name + ".bias", 0)
        return norm(projected.reshape(len(x), -1, model.head_size), name + "_norm")

    x = weights["token_embd"][list(ids)] * model.embedding_scale
    for layer in range(model.layers):
        at = f"blk.{layer}."
        normed = norm(x, at + "attn_norm")
        if layer in model.convolutions:
            b, c, z = np.split(normed @ weights[at + "shortconv.in_proj"].T, 3, axis=1)
            u, taps = np.pad(b * z, ((2, 0), (0, 0))), weights[at + "shortconv.conv"].T
            mixed = taps[0] * u[:-2] + taps[1] * u[1:-1] + taps[2] * u[2:]
            branch = (c * mixed) @ weights[at + "shortconv.out_proj"].T
        else:
            query, key, value = (heads(normed, at + "attn_" + name) for name in "qkv")
            branch = attend(model, layer, query, key, value) @ weights[at + "attn_output"].T
        x = x + model.residual_scale * norm(branch, at + "post_attention_norm")
        normed = norm(x, at + "ffn_norm")
        gate, up = (normed @ weights[at + name].T for name in ("ffn_gate", "ffn_up"))
        branch = ((gelu if model.gelu else silu)(gate) * up) @ weights[at + "ffn_down"].T
        x = x + model.residual_scale * norm(branch, at + "post_ffw_norm")
    classifier = weights["token_embd" if model.tied else "output"]
    return norm(x, "output_norm") @ classifier.T / model.logit_divisor


def silu(x):
    return x / (1 + np.exp(-x))


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def attend(model, layer, query, key, value):
    count = len(query)
    key, value = (np.repeat(x, model.heads // model.kv_heads, axis=1) for x in (key, value))
    scores = np.einsum("qhd,khd->hqk", rotate(model, layer, query), rotate(model, layer, key))
    scores *= model.attention_scale or model.head_size**-0.5
    window = model.windows.get(layer, count)
    seen = np.tri(count, dtype=bool) & ~np.tri(count, k=-window, dtype=bool)
    scores = np.where(seen, scores, -np.inf)
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    shares /= shares.sum(-1, keepdims=True)
    return np.einsum("hqk,khd->qhd", shares, value).reshape(count, -1)


def rotate(model, layer, x):
    """RoPE on [position, head, element], with each adjacent pair as a complex number."""
    if layer in model.layers_without_rope:
        return x
    exponents = -np.arange(0, model.head_size, 2) / model.head_size
    speeds = model.rope_base**exponents
    speeds /= model.rope_factor * (1 if model.rope_divisors is None else model.rope_divisors)
    if model.local_rope_base and layer in model.windows:
        speeds = model.local_rope_base**exponents
    turns = np.exp(1j * np.arange(len(x))[:, None, None] * speeds)
    return (np.ascontiguousarray(x).view(np.complex128) * turns).view(np.float64)


def relative_error(found, expected):
    """The largest difference, as a share of the largest value."""
    assert found.shape == expected.shape
    return np.abs(found - expected).max() / np.abs(expected).max()
