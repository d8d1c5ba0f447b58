"""Each file format gives the reference's logits, on every kernel set that the CPU has."""

import dataclasses

import numpy as np
import pytest
from support import folder_file, llama2c_file, reference
from support.gguf_file import Gguf
from support.model import Model

IDS = [(37 * position + 1) % 280 for position in range(28)]
FLOAT_BOUND = 1e-4
BYTE_BOUND = 3e-2  # Quantised types round the activations to 8 bits; the reference does not.

ODD = Model(dim=66, hidden=170, layers=1, heads=3, kv_heads=1, vocab=287, tied=False)
SCALED = Model(
    head_size=16,
    epsilon=1e-3,
    rope_base=500.0,
    rope_factor=2.5,
    rope_divisors=np.float32([1, 1.5, 2, 3, 5, 8, 8, 8]),
)


@pytest.fixture
def check(logits_of):
    def compare(path, model, bound=FLOAT_BOUND):
        expected = reference.logits(model, IDS)
        for found in logits_of(path, IDS, model.vocab):
            assert reference.relative_error(found, expected) < bound

    return compare


@pytest.mark.parametrize(("version", "order"), [(0, "<"), (1, ">")])
def test_llama2c_with_odd_widths_and_an_untied_classifier(check, tmp_path, version, order):
    check(llama2c_file.write(tmp_path, ODD, version, order), ODD)


@pytest.mark.parametrize(("version", "order"), [(0, ">"), (1, "<")])
def test_llama2c_tied(check, tmp_path, version, order):
    check(llama2c_file.write(tmp_path, Model(), version, order), Model())


def test_32_heads_share_4_kv_heads(check, tmp_path):
    model = Model(dim=64, hidden=32, layers=1, heads=32, kv_heads=4)
    check(llama2c_file.write(tmp_path, model), model)


@pytest.mark.parametrize(
    ("hidden", "group", "order"),
    [
        (172, 64, "<"),
        (172, 64, ">"),
        (64, 4, "<"),
        pytest.param(1376, 64, "<", marks=pytest.mark.full),
    ],
)
def test_llama2c_v2_groups_may_straddle_rows(check, tmp_path, hidden, group, order):
    model = Model(dim=64, hidden=hidden, layers=1, tied=order == "<")
    path = llama2c_file.write(tmp_path, model, 2, order, group)
    check(path, llama2c_file.as_stored_in_v2(model, group), BYTE_BOUND)


@pytest.mark.parametrize(
    ("kind", "order"), [("F32", ">"), ("F16", "<"), ("BF16", ">"), ("Q8_0", "<"), ("Q8_0", ">")]
)
def test_gguf_with_its_own_head_size_and_both_scalings(check, tmp_path, kind, order):
    gguf = Gguf.of(SCALED, kind)
    stored = dataclasses.replace(SCALED, weights=gguf.weights())
    bound = BYTE_BOUND if kind == "Q8_0" else FLOAT_BOUND
    check(gguf.write(tmp_path / "m.gguf", order), stored, bound)


def test_gguf_v2_with_wide_counts_and_the_old_scaling_key(check, tmp_path):
    gguf = Gguf.of(ODD)
    gguf.version = 2
    gguf.keys |= {key: ("Q", value) for key, (code, value) in gguf.keys.items() if code == "I"}
    gguf.keys |= {"llama.rope.scale_linear": ("f", 4), "general.alignment": ("I", 4)}
    check(gguf.write(tmp_path / "m.gguf"), dataclasses.replace(ODD, rope_factor=4))


@pytest.mark.parametrize(("kind", "shards", "misalignment"), [("F32", 3, 1), ("F16", 1, 3)])
def test_folder_at_any_alignment(check, tmp_path, kind, shards, misalignment):
    model = dataclasses.replace(ODD, rope_factor=2.0)
    folder = folder_file.write(tmp_path, model, kind, shards, misalignment)
    check(folder, folder_file.as_stored(model, kind))


@pytest.mark.parametrize("key", ["rope_scaling", "rope_parameters"])
def test_folder_with_llama_3_scaling_and_its_conversion(ullm, check, tmp_path, key):
    model = Model(head_size=16, rope_base=500.0)
    wavelengths = 2 * np.pi * 500.0 ** (np.arange(0, 16, 2) / 16)
    smooth = np.clip((48 / wavelengths - 1) / (4 - 1), 0, 1)
    assert {0, 1} < set(smooth)
    model.rope_divisors = 1 / ((1 - smooth) / 8 + smooth)

    scaling = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    scaling["original_max_position_embeddings"] = 48
    settings = {key: scaling}
    if key == "rope_parameters":
        settings = {key: {**scaling, "rope_theta": 500}, "rope_theta": None}
    folder = folder_file.write(tmp_path / "model", model, "BF16", **settings)
    check(folder, folder_file.as_stored(model, "BF16"))
    ullm("convert", folder, tmp_path / "m.gguf")
    check(tmp_path / "m.gguf", folder_file.as_stored(model, "BF16"))
