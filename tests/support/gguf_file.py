"""Writes and reads GGUF with no checks at all, so that tests can make damaged files too.

Keys are as tools/measure/gguf_layout.py describes them.
"""

import dataclasses
import io
import struct

import numpy as np
from gguf_layout import CODES, TYPES, Record, block_dtype, data_size, pack_header, vocabulary_keys

from support.model import full_name


@dataclasses.dataclass
class Tensor:
    shape: tuple  # Slowest first.
    kind: str
    data: bytes  # Little-endian.
    type_id: int | None = None  # These two are written in place of the truth.
    offset: int | None = None

    @classmethod
    def of(cls, values, kind="F32"):
        """Rounds `values` to F32, F16, BF16 or Q8_0."""
        blocks = np.zeros(values.size // TYPES[kind].values, block_dtype(kind))
        if kind == "Q8_0":
            groups = values.reshape(-1, 32)
            scales = np.abs(groups).max(1) / 127
            blocks["f0"], blocks["f1"] = scales, np.round(groups / scales[:, None])
        else:
            blocks["f0"] = values.ravel().view("u4") >> 16 if kind == "BF16" else values.ravel()
        return cls(values.shape, kind, blocks.tobytes())

    def values(self):
        """The opposite of `of`."""
        blocks = np.frombuffer(self.data, block_dtype(self.kind))
        first = blocks["f0"]
        first = (first.astype("u4") << 16).view("f4") if self.kind == "BF16" else first.astype("f4")
        return (first[:, None] * blocks["f1"] if self.kind == "Q8_0" else first).reshape(self.shape)


def is_matrix(name, values):
    return values.ndim == 2 and not name.endswith(".conv")


def reorder(data, kind, source, target):
    return (
        np.frombuffer(data, block_dtype(kind, source)).astype(block_dtype(kind, target)).tobytes()
    )


@dataclasses.dataclass
class Gguf:
    keys: dict
    tensors: dict
    version: int = 3

    @classmethod
    def of(cls, model, kind="F32"):
        """A Llama, or an LFM2 if it has convolutions."""
        weights = model.weights_in_halves() if model.convolutions else model.weights
        tensors = {
            full_name(name): Tensor.of(values, kind if is_matrix(name, values) else "F32")
            for name, values in weights.items()
        }
        if model.convolutions:
            tensors["token_embd_norm.weight"] = tensors.pop("output_norm.weight")
        if model.rope_divisors is not None:
            tensors["rope_freqs.weight"] = Tensor.of(model.rope_divisors)
        return cls({**model_keys(model), **vocabulary_keys(model.vocab)}, tensors)

    def weights(self):
        return {name.removesuffix(".weight"): t.values() for name, t in self.tensors.items()}

    def value(self, key):
        return self.keys[key][1]

    def alignment(self):
        return self.keys.get("general.alignment", ("I", 32))[1] or 32

    def header(self, order="<", sizes=None):
        """All before the data. `sizes` stands in for the lengths of the tensors' data."""
        records, offset = {}, 0
        for name, tensor in self.tensors.items():
            records[name] = Record(
                tensor.shape,
                TYPES[tensor.kind].id if tensor.type_id is None else tensor.type_id,
                offset if tensor.offset is None else tensor.offset,
            )
            offset += sizes[name] if sizes else len(tensor.data)
            offset += -offset % self.alignment()
        return self.padded(pack_header(self.keys, records, order, self.version))

    def padded(self, data):
        return data + bytes(-len(data) % self.alignment())

    def pack(self, order="<"):
        data = (reorder(t.data, t.kind, "<", order) for t in self.tensors.values())
        return self.header(order) + b"".join(map(self.padded, data))

    def write(self, path, order="<"):
        path.write_bytes(self.pack(order))
        return path

    def write_split(self, stem, shares, order="<"):
        """Parts as llama-gguf-split names them. `shares` is a slice of the tensors for each."""
        paths = []
        for index, share in enumerate(shares):
            keys = (self.keys if index == 0 else {}) | {
                "split.no": ("H", index),
                "split.count": ("H", len(shares)),
                "split.tensors.count": ("i", len(self.tensors)),
            }
            path = stem.with_name(f"{stem.name}-{index + 1:05}-of-{len(shares):05}.gguf")
            paths.append(Gguf(keys, dict(list(self.tensors.items())[share])).write(path, order))
        return paths

    @classmethod
    def read(cls, path):
        file = io.BytesIO(path.read_bytes())
        order = ">" if file.getvalue()[4] == 0 else "<"

        def take(code):
            if code == "s":
                return file.read(take("Q")).decode()
            return struct.unpack(order + code, file.read(struct.calcsize(order + code)))[0]

        def take_value():
            code = CODES[take("I")]
            if code != "[":
                return code, take(code)
            code = CODES[take("I")]
            return code, [take(code) for _ in range(take("Q"))]

        assert file.read(4) == b"GGUF"
        version, tensor_count, key_count = take("I"), take("Q"), take("Q")
        gguf = cls({take("s"): take_value() for _ in range(key_count)}, {}, version)
        records = [
            (take("s"), [take("Q") for _ in range(take("I"))], take("I"), take("Q"))
            for _ in range(tensor_count)
        ]
        start = file.tell() + -file.tell() % gguf.alignment()
        for name, extents, type_id, offset in records:
            kind = next(name for name, info in TYPES.items() if info.id == type_id)
            file.seek(start + offset)
            data = reorder(file.read(data_size(extents, kind)), kind, order, "<")
            gguf.tensors[name] = Tensor(tuple(extents[::-1]), kind, data)
        return gguf


def model_keys(model):
    keys = {
        "general.architecture": ("s", "llama"),
        "llama.context_length": ("I", model.context),
        "llama.embedding_length": ("I", model.dim),
        "llama.feed_forward_length": ("I", model.hidden),
        "llama.block_count": ("I", model.layers),
        "llama.attention.head_count": ("I", model.heads),
        "llama.attention.head_count_kv": ("I", model.kv_heads),
        "llama.attention.layer_norm_rms_epsilon": ("f", model.epsilon),
        "llama.rope.freq_base": ("f", model.rope_base),
    }
    if model.head_size * model.heads != model.dim:
        keys["llama.attention.key_length"] = ("I", model.head_size)
        keys["llama.attention.value_length"] = ("I", model.head_size)
    if model.rope_factor != 1:
        keys["llama.rope.scaling.type"] = ("s", "linear")
        keys["llama.rope.scaling.factor"] = ("f", model.rope_factor)
    if model.convolutions:
        kv_heads = [0 if n in model.convolutions else model.kv_heads for n in range(model.layers)]
        keys = {key.replace("llama.", "lfm2."): value for key, value in keys.items()} | {
            "general.architecture": ("s", "lfm2"),
            "lfm2.attention.head_count_kv": ("i", kv_heads),
            "lfm2.shortconv.l_cache": ("I", 3),
        }
    return keys
