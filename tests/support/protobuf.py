"""Writes protocol buffers, such as SentencePiece's tokenizer.model."""

import struct


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    return varint(number << 3) + varint(value)


def sentencepiece(pieces, trainer=b"", normalizer=b""):
    """A BPE model of (text, score, kind). The fields given overrule its settings."""
    entries = (field(1, t.encode()) + field(2, s) + field(3, k) for t, s, k in pieces)
    settings = field(2, field(3, 2) + trainer) + field(3, field(4, 0) + normalizer)
    return b"".join(field(1, entry) for entry in entries) + settings
