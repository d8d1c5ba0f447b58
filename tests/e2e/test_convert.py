"""`ullm convert` and ullm_eswap."""

import dataclasses
import hashlib
import json
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import folder_file, llama2c_file, sparse
from support.conversions import DIGESTS, MODEL
from support.gguf_file import CODES, TYPES, Gguf, Tensor, data_size
from support.model import UNUSED, Model

WIDE = Model(dim=2048, hidden=8192, layers=4, heads=16, kv_heads=16, weights={})  # 540 MB of F16.


@pytest.fixture
def convert(ullm, tmp_path):
    def run(source, *options):
        assert ullm("convert", source, tmp_path / "out.gguf", *options) == ""
        return Gguf.read(tmp_path / "out.gguf")

    return run


def kinds(gguf):
    return {name.split(".")[-2]: tensor.kind for name, tensor in gguf.tensors.items()}


@pytest.mark.slow_emulated
@pytest.mark.parametrize(
    ("card", "licence"),
    [
        (b"---\ntags: [a]\nlicense: apache-2.0\n---\nlicense: no", "apache-2.0"),
        (b'\xef\xbb\xbf---\r\nlicense: "mit" \r\n---\r\n', "mit"),
        (b"---\nlicense:\n  - mit\n---", "mit"),
        (b"---\nlicense: other\nlicense_name: lfm1.0 # Ours.\n---", "lfm1.0"),
        (b"---\nlicense:\nlanguage: en\n---", None),
        (b"# Title\nlicense: mit", None),
        (b"\0\1", None),
    ],
)
def test_the_name_and_licence_of_the_source_are_recorded(convert, tmp_path, card, licence):
    folder = tmp_path / "Tiny-Instruct"
    folder.mkdir()
    folder_file.write(folder, MODEL)
    folder_file.write_tokenizer(folder)
    (folder / "README.md").write_bytes(card)
    again = convert(folder).write(tmp_path / "first.gguf")
    for gguf in (Gguf.read(again), convert(again, "--type", "q8_0")):
        assert gguf.value("general.name") == "Tiny-Instruct"
        assert gguf.keys.get("general.license") == (licence and ("s", licence))


@pytest.mark.parametrize("kind", DIGESTS)
def test_same_bytes_on_every_cpu(ullm, tmp_path, kind):
    source = llama2c_file.write(tmp_path, MODEL)
    ullm("convert", source, tmp_path / "out.gguf", "--type", kind)
    assert hashlib.sha256((tmp_path / "out.gguf").read_bytes()).hexdigest() == DIGESTS[kind]


def test_big_endian_output_holds_the_same(convert, tmp_path):
    source = llama2c_file.write(tmp_path, MODEL, 1, ">")
    little = convert(source, "--type", "q5_1")
    convert(source, "--type", "Q5_1", "--endian", "big")
    assert (tmp_path / "out.gguf").read_bytes() == little.pack(">")


def odd_gguf():
    """With a key of each type and a tensor of each type that mean nothing to ullm."""
    gguf = Gguf.of(Model(layers=1), "F16")
    gguf.keys["general.alignment"] = ("I", 64)
    for code in CODES.replace("[", ""):
        value = {"s": "é", "?": True}.get(code, 100)
        gguf.keys |= {f"one.{code}": (code, value), f"many.{code}": (code, [value] * 3)}
    gguf.keys["none"] = ("f", [])
    random = np.random.default_rng(1)
    for kind in TYPES:
        shape = (2, 1, 4352)  # Longer than the runs that rows are written in.
        gguf.tensors[f"extra.{kind}"] = Tensor(shape, kind, random.bytes(data_size(shape, kind)))
    return gguf


def test_swapping_keeps_everything_and_twice_restores_the_file(ullm, tmp_path):
    gguf = odd_gguf()
    path = gguf.write(tmp_path / "m.gguf")
    ullm("convert", path, path, "--endian", "big")
    assert path.read_bytes() == gguf.pack(">")
    ullm("convert", path, path)
    assert path.read_bytes() == gguf.pack("<")


def test_quantising_keeps_unknown_keys_and_tensors(convert, tmp_path):
    gguf = odd_gguf()
    gguf.keys["general.file_type"] = ("I", 1)
    out = convert(gguf.write(tmp_path / "m.gguf", ">"), "--type", "q4_0")
    changed = {"general.file_type": ("I", 2), "general.quantization_version": ("I", 2)}
    assert out.keys == {**Gguf.read(tmp_path / "m.gguf").keys, **changed}
    assert all(out.tensors[f"extra.{kind}"] == gguf.tensors[f"extra.{kind}"] for kind in TYPES)
    assert out.tensors["blk.0.ffn_up.weight"].kind == "Q4_0"


def test_another_tokenizer_replaces_a_ggufs(convert, tmp_path):
    (tmp_path / "t.bin").write_bytes(llama2c_file.tokenizer(290))
    out = convert(Gguf.of(Model(layers=1)).write(tmp_path / "m.gguf"), "-z", tmp_path / "t.bin")
    assert out.value("tokenizer.ggml.tokens")[289:291] == ["\u2581w3", "[PAD290]"]


def test_embedding_is_q8_0_and_odd_rows_fall_back(ullm, tmp_path):
    source = llama2c_file.write(tmp_path, Model(hidden=48, layers=1, tied=False))
    done = ullm.run("convert", source, tmp_path / "out.gguf", "--type", "q4_1")
    assert b"F16 in 1 of 12 tensors" in done.stderr
    found = kinds(Gguf.read(tmp_path / "out.gguf"))
    assert (found["token_embd"], found["output"], found["ffn_up"]) == ("Q8_0", "Q8_0", "Q4_1")
    assert (found["ffn_down"], found["ffn_norm"]) == ("F16", "F32")


@pytest.mark.parametrize(("group", "error"), [(64, 2**-11), (16, 2**-7)])
def test_int8_becomes_q8_0(convert, tmp_path, group, error):
    model = Model(dim=64, hidden=172, layers=1)
    out = convert(llama2c_file.write(tmp_path, model, 2, ">", group))
    assert set(kinds(out).values()) == {"F32", "Q8_0", "F16"}
    found = out.weights()
    for name, values in llama2c_file.as_stored_in_v2(model, group).weights.items():
        assert np.abs(found[name] - values).max() <= error * np.abs(values).max()


def test_folder_keeps_its_types_vocabulary_ends_and_template(convert, tmp_path):
    folder = folder_file.write(tmp_path / "tiny", Model(), "BF16", eos_token_id=[10, 258, 9999])
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": 11}))
    out = convert(folder)
    assert (kinds(out)["attn_q"], kinds(out)["attn_norm"]) == ("BF16", "F32")
    expected = folder_file.as_stored(Model(), "BF16").weights
    assert all(np.array_equal(values, expected[name]) for name, values in out.weights().items())

    assert out.value("general.name") == "tiny"
    assert out.value("tokenizer.chat_template") == folder_file.CHATML
    assert out.value("tokenizer.ggml.merges") == ["h i"]
    assert len(set(out.value("tokenizer.ggml.tokens"))) == 300
    assert out.value("tokenizer.ggml.token_type")[260:] == [UNUSED] * 40
    ends = [out.value(f"tokenizer.ggml.{name}_token_id") for name in ("eos", "eot", "eom")]
    assert ends + out.value("tokenizer.ggml.eos_token_ids") == [258, 10, 11, 256]


@pytest.mark.parametrize("options", [("--type", "q2_k"), ("--endian", "middle")])
def test_wrong_options(ullm, options):
    ullm.refuses("convert", "a", "b", *options, saying=options, status=2)


@pytest.mark.parametrize("name", ["model.bin", "tokenizer.bin", "m.gguf"])
def test_an_input_is_not_overwritten(ullm, tmp_path, name):
    source = llama2c_file.write(tmp_path, MODEL)
    if name == "m.gguf":
        source = Gguf.of(MODEL).write(tmp_path / name)
    before = (tmp_path / name).read_bytes()
    ullm.refuses("convert", source, name, "--type", "q4_0", saying=[name, "input"], cwd=tmp_path)
    assert (tmp_path / name).read_bytes() == before


@pytest.fixture
def earlier(tmp_path):
    """An output from before, which must come through the test unharmed."""
    (tmp_path / "out").mkdir()
    path = tmp_path / "out/out.gguf"
    path.write_bytes(b"earlier")
    yield path
    assert path.read_bytes() == b"earlier"


@pytest.mark.parametrize(("weight", "kind"), [("nan", "q4_0"), ("inf", "q8_0"), ("70000", "f16")])
def test_weights_that_a_type_cannot_hold(ullm, tmp_path, earlier, weight, kind):
    model = dataclasses.replace(MODEL, weights=None)
    model.weights["blk.0.ffn_up"][5, 7] = float(weight)
    source = llama2c_file.write(tmp_path, model)
    words = [source, "blk.0.ffn_up", weight, "row 5"]
    ullm.refuses("convert", source, earlier, "--type", kind, saying=words)
    assert os.listdir(earlier.parent) == [earlier.name]


def test_disk_fills(ullm, tmp_path, earlier):
    def fill_at_20_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    source = llama2c_file.write(tmp_path, MODEL)
    ullm.refuses("convert", source, earlier, saying=[earlier, "write"], preexec_fn=fill_at_20_kb)
    assert os.listdir(earlier.parent) == [earlier.name]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopped_part_way(ullm, tmp_path, earlier, how):
    source = sparse.write_zeros(tmp_path / "wide.gguf", WIDE)
    command = ullm.command("convert", source, earlier, "--type", "q4_0")
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while len(os.listdir(earlier.parent)) == 1 and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(how)
        message = process.communicate()[1].decode()
    if how == signal.SIGINT:
        assert (process.returncode, "interrupted" in message) == (1, True), message
        assert os.listdir(earlier.parent) == [earlier.name]
    else:
        assert process.returncode == -how, message


@pytest.mark.full
def test_resident_memory_stays_small(ullm, unsanitized, tmp_path):
    if ullm.runner:
        pytest.skip("too slow under emulation, whose own memory would be counted too")
    source = sparse.write_zeros(tmp_path / "wide.gguf", WIDE)
    command = ullm.command("convert", source, tmp_path / "out.gguf", "--type", "q4_0")
    peaks = []
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            peaks += re.findall(
                r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()
            )
            time.sleep(0.05)
    (tmp_path / "out.gguf").unlink()
    assert int(peaks[-1]) * 1024 < source.stat().st_size / 10


@pytest.mark.parametrize("version", [0, 1, 2])
@pytest.mark.parametrize("orders", ["<>", "><"])
def test_eswap_checkpoint(ullm_eswap, tmp_path, version, orders):
    model = Model(dim=6, hidden=5, heads=1, kv_heads=1, vocab=7, tied=orders == "<>")
    given, swapped = (llama2c_file.checkpoint(model, version, order, group=2) for order in orders)
    (tmp_path / "m.bin").write_bytes(given)
    assert ullm_eswap.run("-c", tmp_path / "m.bin").stdout == swapped


@pytest.mark.parametrize("orders", ["<>", "><"])
def test_eswap_tokenizer(ullm_eswap, tmp_path, orders):
    given, swapped = (llama2c_file.tokenizer(order=order) for order in orders)
    (tmp_path / "t.bin").write_bytes(given)
    assert ullm_eswap.run("-t", tmp_path / "t.bin").stdout == swapped


def test_eswap_refusals(ullm_eswap, tmp_path):
    path = llama2c_file.write(tmp_path, MODEL)
    ullm_eswap.refuses(saying=["-c MODEL"], status=2)
    ullm_eswap.refuses("-t", path, saying=[path, "-c"])
    ullm_eswap.refuses("-c", Gguf.of(MODEL).write(tmp_path / "m.gguf"), saying=["ullm convert"])
    with open("/dev/full", "wb") as full:
        assert ullm_eswap.run("-c", path, stdout=full).returncode == 1
    path.write_bytes(path.read_bytes()[:-4])
    ullm_eswap.refuses("-c", path, saying=[path, "cut short"])
