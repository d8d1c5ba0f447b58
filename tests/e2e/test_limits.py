"""Each limit in the manual is enforced by name, in 256 MB, however much a file claims or holds."""

import json
import struct

import pytest
from support import folder_file, llama2c_file, memory
from support.gguf_file import Gguf, vocabulary_keys
from support.model import Model

MIB = 1 << 20
MODEL = Model(layers=1)
full = pytest.mark.full


@pytest.fixture
def refuses(ullm, tmp_path):
    """Checks that `command` refuses a file of `content`, with a hole after it up to `size`."""

    def check(command, content, saying, name="file", size=None):
        with (tmp_path / name).open("wb") as file:
            file.write(content)
            file.truncate(size)
        path = tmp_path / name if name == "file" else tmp_path
        flags = ["-i", "a"] if command == "tokenize" else []
        ullm.refuses(command, path, *flags, saying=[path, saying], **memory.capped(ullm) or {})

    return check


@pytest.mark.parametrize(
    ("field", "limit"), list(enumerate([2**16, 2**18, 1024, 1024, 1024, 2**20, 2**24]))
)
def test_each_count_of_a_shape(refuses, field, limit):
    content = bytearray(llama2c_file.header(MODEL, version=1))
    struct.pack_into("<i", content, 8 + 4 * field, limit + 1)
    refuses("info", content, f"is {limit + 1}, but must be from 1 to {limit}")


def test_the_largest_shape_is_not_allocated_for(refuses):
    counts = 2**16, 2**18, 1024, 1024, 1024, 2**20, 2**24
    refuses("info", struct.pack("<9i", llama2c_file.MAGIC, 1, *counts), "cut short", size=MIB)


def gguf_start(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def gguf_key(name, form, *values):
    return gguf_start(0, 1) + struct.pack(f"<Q{len(name)}s{form}", len(name), name, *values)


GGUF_CLAIMS = {
    "keys, over the limit of 65536": gguf_start(0, 2**16 + 1),
    "tensors, over the limit of 65536": gguf_start(2**16 + 1, 0),
    "name, over the limit of 1024": gguf_key(b"k" * 1025, "IB", 0, 0),
    "array, over the limit of 4194304": gguf_key(b"k", "IIQ", 9, 8, 2**22 + 1),
    "metadata, over the limit of 134217728": gguf_key(b"k", "IQ", 8, 128 * MIB),
}


@pytest.mark.parametrize("cause", GGUF_CLAIMS)
def test_gguf_claims(refuses, cause):
    refuses("info", GGUF_CLAIMS[cause], cause, size=129 * MIB)


def gguf_vocabulary(**keys):
    keys = {f"tokenizer.{key.replace('__', '.')}": value for key, value in keys.items()}
    return Gguf(vocabulary_keys(3) | keys, {}).pack()


def tokenizer_json(**model):
    return json.dumps({"model": {"vocab": {"a": 0}} | model}).encode()


def padded_json(start, end, size=64 * MIB, padding=b"a"):
    return start + padding * ((size - len(start) - len(end)) // len(padding)) + end


TOO_MANY = 2**20 + 1
VOCABULARIES = {
    "long piece in GGUF": ("1024", lambda: gguf_vocabulary(ggml__tokens=("s", ["a" * 1025] * 3))),
    "long piece in bin": ("1025", lambda: struct.pack("<IfI", 8, 0, 1025) + b"a" * 1025),
    "long template": ("1048576", lambda: gguf_vocabulary(chat_template=("s", "a" * TOO_MANY))),
    "deep settings": ("deeper than the limit of 64", lambda: b'{"a":' * 100_000),
}
LARGE_VOCABULARIES = {
    "pieces in GGUF": ("1048576", lambda: gguf_vocabulary(ggml__tokens=("s", [""] * TOO_MANY))),
    "pieces in bin": ("1048576", lambda: struct.pack("<I", 8) + bytes(8 * TOO_MANY)),
    "pieces in model": ("1048576", lambda: b"\n\3\n\1a" * TOO_MANY),
    "pieces in JSON": (
        "1048575",
        lambda: tokenizer_json(vocab={f"{n:048}": n for n in range(TOO_MANY)}),
    ),
    "merges": ("1048576", lambda: tokenizer_json(merges=["a " + "b" * 56] * TOO_MANY)),
    "one huge piece": ("2.1 MB", lambda: padded_json(b'{"model": {"vocab": {"', b'": 0}}}')),
    "one huge merge": ("2.1 MB", lambda: padded_json(b'{"model": {"merges": ["', b'"]}}')),
    "one endless string": ("2.1 MB", lambda: padded_json(b'{"a": "', b"")),
    "endless space": ("2.1 MB", lambda: padded_json(b'{"a": ', b"?", padding=b"\n")),
    "longest error": ("not valid JSON", lambda: padded_json(b'{"a": ', b"?", 2 * MIB, b"\n")),
    "huge settings": ("500000 values", lambda: padded_json(b'{"a": [', b"0]}", padding=b"0,")),
    "huge in UTF-16": (
        "2.1 MB",
        lambda: ('{"a": "' + "株" * (32 * MIB - 16) + '"}').encode("utf-16"),
    ),
}


@pytest.mark.parametrize(
    "case", [*VOCABULARIES, *(pytest.param(case, marks=full) for case in LARGE_VOCABULARIES)]
)
def test_vocabulary(refuses, case):
    saying, content = (VOCABULARIES | LARGE_VOCABULARIES)[case]
    refuses("tokenize", content(), saying)


def test_size_of_tokenizer_json(refuses):
    refuses("tokenize", b'{"model": '.ljust(4096), "limit of 67108864", size=64 * MIB + 1)


@pytest.mark.parametrize(
    ("saying", "content", "size"),
    [
        ("limit of 64", lambda: b"[" * 100_000, None),
        ("limit of 16777216", lambda: b"{".ljust(4096), 16 * MIB + 1),
        pytest.param("500000 values", lambda: b"[" + b"{},0," * 3_000_000, None, marks=full),
        pytest.param("2.1 MB", lambda: padded_json(b"{", b"?", 16 * MIB, b"\n"), None, marks=full),
    ],
    ids=["depth", "size", "values", "space"],
)
def test_json(refuses, tmp_path, saying, content, size):
    folder_file.write(tmp_path, MODEL)
    refuses("info", content(), saying, name="config.json", size=size)


def test_size_of_a_safetensors_header(refuses, tmp_path):
    folder_file.write(tmp_path, MODEL)
    start = struct.pack("<Q", 100 * MIB) + b"{"
    refuses("info", start, "limit of 16777216", name="model.safetensors", size=101 * MIB)


def test_count_of_shards(refuses, tmp_path):
    folder_file.write(tmp_path, MODEL, shards=2)
    index = json.dumps({"weight_map": {n: str(n) for n in range(1025)}}).encode()
    refuses("info", index, "limit of 1024", name="model.safetensors.index.json")
