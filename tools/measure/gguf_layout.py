"""GGUF's block layouts and header, with no checks. The tests' model builders use them too.

A key's value is (code, value), the code being one of struct's, or "s" for a string. A list makes an
array.
"""

import math
import string
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

CODES = "BbHhIif?s[Qqd"  # By GGUF's id; "[" is an array.
SPACE_MARK = "\u2581"
NORMAL, UNKNOWN, CONTROL, UNUSED, BYTE = 1, 2, 3, 5, 6

Keys = dict[str, tuple[str, Any]]


class Type(NamedTuple):
    id: int
    values: int
    fields: str  # One block, as a numpy record.


TYPES = {
    "F32": Type(0, 1, "f4,"),
    "F16": Type(1, 1, "f2,"),
    "BF16": Type(30, 1, "u2,"),
    "Q4_0": Type(2, 32, "f2,16u1"),
    "Q4_1": Type(3, 32, "f2,f2,16u1"),
    "Q5_0": Type(6, 32, "f2,u4,16u1"),
    "Q5_1": Type(7, 32, "f2,f2,u4,16u1"),
    "Q8_0": Type(8, 32, "f2,32i1"),
    "Q2_K": Type(10, 256, "80u1,f2,f2"),
    "Q3_K": Type(11, 256, "108u1,f2"),
    "Q4_K": Type(12, 256, "f2,f2,140u1"),
    "Q5_K": Type(13, 256, "f2,f2,172u1"),
    "Q6_K": Type(14, 256, "208u1,f2"),
    "IQ4_NL": Type(20, 32, "f2,16u1"),
    "IQ4_XS": Type(23, 256, "f2,u2,132u1"),
}


class Record(NamedTuple):
    """What the header says of a tensor."""

    shape: Sequence[int]  # Slowest first.
    type_id: int
    offset: int


def block_dtype(kind: str, order: str = "<") -> np.dtype[np.void]:
    return np.dtype([("", order + field) for field in TYPES[kind].fields.split(",") if field])


def data_size(shape: Sequence[int], kind: str) -> int:
    return math.prod(shape) // TYPES[kind].values * block_dtype(kind).itemsize


def pack_header(keys: Keys, records: Mapping[str, Record], order: str, version: int = 3) -> bytes:
    def pack(code: str, *values: Any) -> bytes:
        if code == "s":
            return b"".join(pack("Q", len(text.encode())) + text.encode() for text in values)
        return struct.pack(f"{order}{len(values)}{code}", *values)

    head = b"GGUF" + pack("I", version) + pack("Q", len(records), len(keys))
    for key, (code, value) in keys.items():
        head += pack("s", key)
        if isinstance(value, list):
            head += pack("I", CODES.index("["), CODES.index(code)) + pack("Q", len(value))
            head += pack(code, *value)
        else:
            head += pack("I", CODES.index(code)) + pack(code, value)
    for name, (shape, type_id, offset) in records.items():
        head += pack("s", name) + pack("I", len(shape)) + pack("Q", *shape[::-1])
        head += pack("I", type_id) + pack("Q", offset)
    return head


def pieces(count: int) -> list[tuple[str, float, int]]:
    """A SentencePiece vocabulary of (text, score, kind), in which each letter is a token and
    nothing merges. It needs 286 pieces for that."""
    special = [("<unk>", UNKNOWN), ("<s>", CONTROL), ("</s>", CONTROL)]
    special += [(f"<0x{byte:02X}>", BYTE) for byte in range(256)]
    normal = [SPACE_MARK, *string.ascii_lowercase, *(f"{SPACE_MARK}w{n}" for n in range(count))]
    scored = [(text, -float(rank), NORMAL) for rank, text in enumerate(normal)]
    return ([(text, 0.0, kind) for text, kind in special] + scored)[:count]


def vocabulary_keys(count: int) -> Keys:
    texts, scores, kinds = map(list, zip(*pieces(count), strict=True))
    return {
        "tokenizer.ggml.model": ("s", "llama"),
        "tokenizer.ggml.tokens": ("s", texts),
        "tokenizer.ggml.scores": ("f", scores),
        "tokenizer.ggml.token_type": ("i", kinds),
        "tokenizer.ggml.bos_token_id": ("I", 1),
        "tokenizer.ggml.eos_token_id": ("I", 2),
    }
