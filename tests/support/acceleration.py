"""The tables of `convert --accelerate`, written from docs/quantizing.md, with no checks."""

import struct

import numpy as np

from support.gguf_file import Gguf

KEY = "ullm.learnt_tables"
HEADER = struct.Struct("<IIIQ")
BLOCK = np.dtype([("scale", "<f2"), ("nibbles", "u1", 16)])


def xxh64(data, seed):
    """For data of 32 bytes or more that is whole words, or none."""
    p1, p2, p3 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
    p4, p5, size = 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5, 1 << 64

    def turn(value, bits):
        return (value % size << bits | value % size >> 64 - bits) % size

    def mix(state, word):
        return turn(state + word * p2, 31) * p1 % size

    words = np.frombuffer(data, "<u8", len(data) // 8).tolist()
    whole, state = len(words) // 4 * 4, seed + p5
    if whole:
        lanes = [seed + p1 + p2, seed + p2, seed, seed - p1]
        for i in range(whole):
            lanes[i % 4] = mix(lanes[i % 4], words[i])
        state = sum(map(turn, lanes, (1, 7, 12, 18))) % size
        for lane in lanes:
            state = ((state ^ mix(0, lane)) * p1 + p4) % size
    state = (state + len(data)) % size
    for word in words[whole:]:
        state = (turn(state ^ mix(0, word), 27) * p1 + p4) % size
    if len(data) % 8:
        state = (turn(state ^ int.from_bytes(data[-4:], "little") * p1, 23) * p2 + p3) % size
    state = (state ^ state >> 33) * p2 % size
    state = (state ^ state >> 29) * p3 % size
    return state ^ state >> 32


def pack_tables(classifier, list_rows, phrases=b"", bias=0.0):
    """A shortlist from 32 singular vectors, which loses enough to show in a text."""
    vocab, dim = classifier.shape
    projection = np.linalg.svd(classifier, full_matrices=False)[2][:32]
    narrow = classifier @ projection.T
    blocks = np.zeros(vocab, BLOCK)
    blocks["scale"] = np.abs(narrow).max(1) / 7
    levels = (np.round(narrow / blocks["scale"][:, None]) + 8).astype("u1")
    blocks["nibbles"] = levels[:, :16] | levels[:, 16:] << 4
    parts = np.zeros(dim, "<f4"), projection.astype("<f2"), np.full(vocab, bias, "<f4"), blocks
    matrices = b"".join(part.tobytes() for part in parts)
    return HEADER.pack(1, 32, list_rows, xxh64(matrices, list_rows)) + matrices + phrases


def rough_logits(tables, states, vocab):
    dim, rank, data = states.shape[1], HEADER.unpack_from(tables)[1], tables[HEADER.size :]
    sizes = [("mean", "<f4", dim), ("projection", "<f2", (rank, dim)), ("bias", "<f4", vocab)]
    parts = np.frombuffer(data, [*sizes, ("narrow", BLOCK, (vocab, rank // 32))], 1)[0]
    nibbles, scales = parts["narrow"]["nibbles"], parts["narrow"]["scale"].astype("f8")
    narrow = (np.concatenate([nibbles & 15, nibbles >> 4], 2) - 8.0) * scales[..., None]
    projected = (states - parts["mean"]) @ parts["projection"].T.astype("f8")
    return projected @ narrow.reshape(vocab, rank).T + parts["bias"]


def with_tables(gguf, tables):
    gguf.keys[KEY] = "B", list(tables)
    return gguf


def with_short_list(ullm, model, path):
    """`model` with the phrases that it learns, and a shortlist of about 16 rows."""
    ullm("convert", model, path, "--accelerate", "--acceleration-tokens", 128)
    gguf = Gguf.read(path)
    phrases = bytes(gguf.value(KEY))[HEADER.size :]
    classifier = gguf.tensors["token_embd.weight"].values()
    return with_tables(gguf, pack_tables(classifier, 16, phrases)).write(path)
