"""Models as people really have them: fine-tuned, split, in a cache, or half downloaded."""

import dataclasses
import json
import math

import numpy as np
import pytest
from support import folder_file, llama2c_file, reference
from support.gguf_file import Gguf, Tensor
from support.model import Model

MODEL = Model(layers=1)
UNTIED = Model(layers=1, tied=False)
IDS = [1, 38, 75, 112, 149, 186]
BRIEFLY = ("-i", "ab", "-t", "0", "--max-tokens", "4")
EMBEDDING, CLASSIFIER = "model.embed_tokens.weight", "lm_head.weight"


@pytest.fixture
def check(logits_of):
    def compare(path, model):
        (found,) = logits_of(path, IDS, model.vocab, kernels="auto")
        assert reference.relative_error(found, reference.logits(model, IDS)) < 1e-4

    return compare


def info(ullm, path):
    return json.loads(ullm("info", path, "--json"))


def test_a_stored_classifier_outranks_tie_word_embeddings(ullm, check, tmp_path):
    """It differs in a single weight, as when only a new token's row was trained."""
    classifier = MODEL.weights["token_embd"].copy()
    classifier[173, 5] += 1
    model = dataclasses.replace(UNTIED, weights=MODEL.weights | {"output": classifier})
    check(folder_file.write(tmp_path, model, tie_word_embeddings=True), model)
    ullm("convert", tmp_path, tmp_path / "m.gguf")
    check(tmp_path / "m.gguf", model)


@pytest.mark.parametrize("names", [[CLASSIFIER], [EMBEDDING, CLASSIFIER]])
def test_tied_weights_may_be_stored_under_either_name(ullm, check, tmp_path, names):
    stored = folder_file.tensors(MODEL)
    stored |= dict.fromkeys(names, stored.pop(EMBEDDING))
    check(folder_file.write(tmp_path, MODEL, stored=stored), MODEL)
    assert info(ullm, tmp_path)["shape"]["tied"]
    ullm("convert", tmp_path, tmp_path / "m.gguf")
    assert "output.weight" not in Gguf.read(tmp_path / "m.gguf").tensors


def test_a_tied_model_saved_without_its_head(check, tmp_path):
    stored = {n.removeprefix("model."): t for n, t in folder_file.tensors(MODEL).items()}
    check(folder_file.write(tmp_path, MODEL, stored=stored), MODEL)


def test_an_added_token_without_a_row_is_never_used(ullm, tmp_path):
    folder = folder_file.write(tmp_path / "model", Model(layers=1, vocab=260))
    prompt = ("-i", "a<pad>", "-t", 0, "--max-tokens", 4)
    expected = ullm("run", folder, *prompt)
    (folder / "added_tokens.json").write_text('{"<pad>": 260}')
    ullm("convert", folder, tmp_path / "m.gguf")
    for model in ([folder], [tmp_path / "m.gguf"], [tmp_path / "m.gguf", "-z", folder]):
        assert ullm("run", *model, *prompt) == expected
    assert info(ullm, folder)["tokenizer"]["tokens"] == 260


def test_numbers_as_python_writes_them(check, tmp_path):
    settings = {"hidden_size": 32.0, "time_step_limit": [0, math.inf], "loss": math.nan}
    check(folder_file.write(tmp_path, MODEL, **settings), MODEL)


@pytest.mark.parametrize("scaling", [None, {}])
def test_an_empty_rope_scaling_yields_to_rope_parameters(check, tmp_path, scaling):
    parameters = {"rope_type": "linear", "factor": 4, "rope_theta": 50}
    folder_file.write(tmp_path, MODEL, rope_scaling=scaling, rope_parameters=parameters)
    check(tmp_path, dataclasses.replace(MODEL, rope_factor=4, rope_base=50))


def test_llama_3_scaling_defaults_to_the_models_context(logits_of, tmp_path):
    def logits(**context):
        folder_file.write(tmp_path, MODEL, rope_scaling={"type": "llama3", "factor": 8, **context})
        return logits_of(tmp_path, IDS, MODEL.vocab, kernels="auto").tobytes()

    assert logits() == logits(original_max_position_embeddings=MODEL.context)
    assert logits() != logits(original_max_position_embeddings=8192)


def test_generation_config_decides_which_tokens_end_a_text(ullm, tmp_path):
    model = Model(layers=1, vocab=260, tied=False)
    model.weights |= {
        "token_embd": np.ones((260, 32), "f4"),
        "blk.0.attn_output": np.zeros((32, 32), "f4"),
        "blk.0.ffn_down": np.zeros((32, 64), "f4"),
    }
    model.weights["output"][ord("x")] = 1  # It writes nothing else.

    def run(config_end, generation_config):
        folder_file.write(tmp_path, model, eos_token_id=config_end)
        (tmp_path / "generation_config.json").write_text(json.dumps(generation_config))
        return ullm.run("run", tmp_path, *BRIEFLY)

    assert run(ord("x"), {}).stdout == b"ab\n"
    assert run(258, {"eos_token_id": [258, ord("x")]}).stdout == b"ab\n"
    assert run(ord("x"), {"eos_token_id": 258}).stdout == b"abxxxx\n"
    beyond = run(260, {})
    assert beyond.stdout == b"abxxxx\n"
    assert beyond.stderr.count(b"eos_token_id 260 is ignored") == 1


def test_hugging_face_cache(ullm, tmp_path):
    repository = tmp_path / "models--org--Tiny-1M"
    snapshot = folder_file.write(repository / "snapshots/0a1b", MODEL)
    (repository / "blobs").mkdir()
    for number, file in enumerate(sorted(snapshot.iterdir())):
        file.rename(repository / f"blobs/{number}")
        file.symlink_to(f"../../blobs/{number}")
    for path in (repository, snapshot.parent, f"{snapshot}/", snapshot / "model.safetensors"):
        assert info(ullm, path)["name"] == "Tiny-1M"
    assert ullm("run", repository, *BRIEFLY).startswith("ab")

    (repository / "snapshots/2c3d").mkdir()
    ullm.refuses("run", repository, saying=["2 snapshots", "0a1b", "2c3d"])


def test_hugging_face_cache_of_ggufs(ullm, tmp_path):
    snapshot = tmp_path / "models--org--Tiny-GGUF/snapshots/0a1b"
    snapshot.mkdir(parents=True)
    Gguf.of(MODEL).write_split(snapshot / "f32", [slice(4), slice(4, None)])
    assert info(ullm, snapshot.parents[1])["format"] == "GGUF v3"
    Gguf.of(MODEL, "Q8_0").write(snapshot / "q8_0.gguf")
    ullm.refuses("run", snapshot.parents[1], saying=["2 GGUF files", "f32-00001", "q8_0.gguf"])


THIRDS = [slice(0), slice(5), slice(5, None)]  # The first part may have only keys.


@pytest.mark.parametrize("order", "<>")
def test_any_part_of_a_split_gguf_stands_for_all(ullm, check, tmp_path, order):
    gguf = Gguf.of(UNTIED)
    parts = gguf.write_split(tmp_path / "m", THIRDS, order)
    check(parts[0], UNTIED)
    assert ullm("tokenize", parts[1], "-i", "a") == ullm("tokenize", parts[0], "-i", "a")
    ullm("convert", parts[2], tmp_path / "joined.gguf")
    assert (tmp_path / "joined.gguf").read_bytes() == gguf.pack()


def test_faults_in_a_split_gguf_name_the_part(ullm, tmp_path):
    first, second, third = Gguf.of(UNTIED).write_split(tmp_path / "m", THIRDS)
    third.write_bytes(third.read_bytes()[:-100])
    ullm.refuses("run", first, saying=[third, "cut short"])
    third.write_bytes(second.read_bytes())
    ullm.refuses("run", first, saying=[third, "not part 3"])
    second.unlink()
    ullm.refuses("run", first, saying=[second, "missing", "part 2"])
    ullm.refuses("run", first.rename(tmp_path / "m.gguf"), saying=["3 parts", "00001-of-00003"])


WRITERS = {
    "gguf": lambda folder: Gguf.of(UNTIED, "Q8_0").write(folder / "m.gguf"),
    "split": lambda folder: Gguf.of(UNTIED).write_split(folder / "m", THIRDS)[1],
    "safetensors": lambda folder: folder_file.write(folder, MODEL, "BF16") / "model.safetensors",
    "llama2.c": lambda folder: llama2c_file.write(folder, UNTIED),
}


@pytest.mark.parametrize("share", [0, 0.005, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_preallocated_download_that_stopped(ullm, tmp_path, kind, share):
    path = WRITERS[kind](tmp_path)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))].ljust(len(whole), b"\0"))
    ullm.refuses("run", path, saying=[path, "unfinished download"])


def test_a_download_in_segments_that_lacks_one(ullm, tmp_path):
    damaged = bytearray(Gguf.of(Model(layers=4)).pack())
    start, size = len(damaged) // 2, len(damaged) // 4
    damaged[start : start + size] = bytes(size)
    (tmp_path / "m.gguf").write_bytes(damaged)
    ullm.refuses("run", tmp_path / "m.gguf", saying=["unfinished download"])


def test_sound_models_have_zeros_too(check, tmp_path):
    """A padded vocabulary at the end of the file, and a layer that a merge has switched off."""
    model = Model(tied=False)
    for name in ("blk.1.attn_output", "blk.1.ffn_down"):
        model.weights[name][:] = 0
    model.weights["output"][260:] = 0
    stored = folder_file.tensors(model)
    assert list(stored.values())[-1] == Tensor.of(model.weights["output"])
    check(folder_file.write(tmp_path, model), model)
