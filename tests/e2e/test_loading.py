"""Finding a model's files, wherever and however large they are; and what `ullm info` says."""

import json
import shutil

import pytest
from support import folder_file, llama2c_file, sparse
from support.gguf_file import Gguf, vocabulary_keys
from support.model import Model

MODEL = Model(layers=1)
BRIEFLY = ("-i", "ab", "-t", "0", "--max-tokens", "2")


def info(ullm, *arguments, **options):
    return json.loads(ullm("info", *arguments, "--json", **options))


def test_info_gives_shape_types_and_memory(ullm, tmp_path):
    model = Model(head_size=16, tied=False, rope_base=5e5)
    gguf = Gguf.of(model, "Q8_0")
    found = info(ullm, gguf.write(tmp_path / "m.gguf", ">"), "--ctx", 40, "--kv", "f32")
    assert (found["format"], found["byte_order"]) == ("GGUF v3", "big")
    assert found["shape"] == {name: getattr(model, name) for name in found["shape"]}
    assert (found["rope"]["base"], found["norm_epsilon"]) == (5e5, 1e-5)
    assert found["parameters"] == sum(values.size for values in model.weights.values())

    sizes = {"F32": 0, "Q8_0": 0}
    for tensor in gguf.tensors.values():
        sizes[tensor.kind] += len(tensor.data)
    assert {kind: tally["bytes"] for kind, tally in found["types"].items()} == sizes
    assert found["bytes_per_token"] == sum(sizes.values()) - (model.vocab - 1) * 34
    memory = found["memory"]
    assert memory["context"] == 40
    assert 1 <= memory["kv_bytes"] / (2 * 40 * model.layers * model.kv_heads * 16 * 4) < 2
    assert (
        memory["total_bytes"] == sum(sizes.values()) + memory["kv_bytes"] + memory["scratch_bytes"]
    )


def test_info_needs_no_tokenizer_but_run_does(ullm, tmp_path):
    (tmp_path / "m.bin").write_bytes(llama2c_file.checkpoint(MODEL, 2))
    text = ullm("info", "m.bin", cwd=tmp_path)
    for words in ["llama2.c v2, little-endian", "width 32", "INT8", "none found", "context of 64"]:
        assert words in text
    ullm.refuses("run", "m.bin", saying=["m.bin", "tokenizer.bin", "-z"], cwd=tmp_path)


def test_tokenizer_is_sought_beside_the_model_and_then_here(ullm, tmp_path):
    (tmp_path / "models").mkdir()
    llama2c_file.write(tmp_path / "models", MODEL)
    (tmp_path / "tokenizer.bin").write_bytes(llama2c_file.tokenizer())

    def chosen():
        return ullm("info", "models/model.bin", cwd=tmp_path).split(", from ")[1].split()[0]

    assert chosen() == "models/tokenizer.bin"
    (tmp_path / "models/tokenizer.bin").write_bytes(llama2c_file.tokenizer(400))
    assert chosen() == "./tokenizer.bin"
    shutil.copy(tmp_path / "tokenizer.bin", tmp_path / "models/tok300.bin")
    assert chosen() == "models/tok300.bin"


def test_only_llama2c_takes_a_tokenizer_from_the_working_folder_and_says_so(ullm, tmp_path):
    (tmp_path / "tokenizer.bin").write_bytes(llama2c_file.tokenizer())
    folder = folder_file.write(tmp_path / "models", MODEL)
    (folder / "tokenizer.json").unlink()
    gguf = Gguf.of(MODEL)
    gguf.keys = {key: value for key, value in gguf.keys.items() if not key.startswith("tokenizer")}
    for model in [folder, gguf.write(folder / "m.gguf")]:
        ullm.refuses("run", model, *BRIEFLY, saying=[model, "needs a tokenizer"], cwd=tmp_path)

    (folder / "m.bin").write_bytes(llama2c_file.checkpoint(MODEL))
    for command in [("run", "models/m.bin", *BRIEFLY), ("tokenize", "models/m.bin", "-i", "a")]:
        done = ullm.run(*command, cwd=tmp_path)
        assert done.returncode == 0
        assert b"./tokenizer.bin: it is used as the tokenizer" in done.stderr


@pytest.mark.parametrize("orders", ["<>", "><"])
def test_model_and_tokenizer_each_have_their_own_byte_order(ullm, tmp_path, orders):
    expected = ullm("run", Gguf.of(MODEL).write(tmp_path / "m.gguf"), *BRIEFLY)
    path = llama2c_file.write(tmp_path, MODEL, order=orders[0])
    (tmp_path / "tokenizer.bin").write_bytes(llama2c_file.tokenizer(order=orders[1]))
    assert ullm("run", path, *BRIEFLY) == expected


def test_awkward_path_read_only_folder_and_no_mmap(ullm, tmp_path):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    path = llama2c_file.write(folder, MODEL)
    folder.chmod(0o555)
    text = ullm("run", path, *BRIEFLY)
    assert text.startswith("ab")
    assert ullm("run", path, *BRIEFLY, "--no-mmap") == text
    assert len(list(folder.iterdir())) == 2


def test_model_and_tokenizer_may_be_pipes(ullm, tmp_path):
    path = llama2c_file.write(tmp_path, MODEL)
    assert info(ullm, "/dev/stdin", input=Gguf.of(MODEL).pack())["format"] == "GGUF v3"
    found = info(ullm, path, "-z", "/dev/stdin", input=llama2c_file.tokenizer())
    assert found["tokenizer"]["tokens"] == 300


@pytest.mark.parametrize("name", ["config.json", "model-00002-of-00002.safetensors"])
def test_a_file_stands_for_its_folder(ullm, tmp_path, name):
    folder_file.write(tmp_path, MODEL, "BF16", shards=2)
    found = info(ullm, tmp_path / name)
    assert found["types"]["BF16"]["tensors"] == len(MODEL.weights)
    assert found["tokenizer"] == {
        "algorithm": "byte-level BPE",
        "tokens": 260,
        "chat_template": True,
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_as_an_editor_saves_it(ullm, tmp_path, encoding):
    path = folder_file.write(tmp_path, MODEL, sliding_window=MODEL.context) / "config.json"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert info(ullm, tmp_path)["shape"]["dim"] == MODEL.dim


def test_gguf_embedding_may_have_spare_rows(ullm, tmp_path):
    gguf = Gguf.of(MODEL)
    gguf.keys |= vocabulary_keys(290)
    assert ullm("run", gguf.write(tmp_path / "m.gguf"), *BRIEFLY).startswith("ab")


@pytest.mark.parametrize(("add_bos", "ids"), [(True, "1 260\n"), (False, "260\n")])
def test_gguf_bool_is_one_byte_and_a_vocabulary_needs_no_tensors(ullm, tmp_path, add_bos, ids):
    flags = {
        "tokenizer.ggml.add_bos_token": ("?", add_bos),
        "tokenizer.ggml.add_space_prefix": ("?", False),
    }
    path = Gguf({**flags, **vocabulary_keys(300)}, {}).write(tmp_path / "v.gguf", ">")
    assert ullm("tokenize", path, "-i", "a") == ids


@pytest.mark.parametrize("gibibytes", [2.1, 4.2])
def test_huge_file(ullm, tmp_path, gibibytes):
    small = ullm("run", Gguf.of(MODEL).write(tmp_path / "small.gguf"), *BRIEFLY)
    path = sparse.write_after_a_gap(tmp_path / "huge.gguf", MODEL, int(gibibytes * 2**30))
    done = ullm.run("run", path, *BRIEFLY)
    if ullm.is_32_bit() and (done.returncode != 0 or gibibytes > 4):
        ullm.refuses("run", path, saying=[path, "64-bit build"])
    else:
        assert done.stdout.decode() == small
