"""Each architecture gives the reference's logits from a folder, from a GGUF laid out as llama.cpp's
converter does it, and from our conversion. tests/peers checks the same against transformers."""

import dataclasses
import json
from collections.abc import Callable

import numpy as np
import pytest
from support import folder_file, reference
from support.gguf_file import Gguf, Tensor
from support.model import Model

IDS = [(37 * position + 1) % 280 for position in range(24)]
WINDOW = 5


@dataclasses.dataclass
class Case:
    model: Model
    config: dict
    architecture: str
    keys: dict = dataclasses.field(default_factory=dict)  # Less the architecture's name.
    permuted: bool = True
    restyle: Callable = dict  # Turns a Llama folder's tensors into this one's.

    def write_folder(self, folder, **settings):
        stored = self.restyle(folder_file.tensors(self.model))
        return folder_file.write(folder, self.model, stored=stored, **self.config | settings)

    def gguf(self):
        weights = self.model.weights if self.permuted else self.model.weights_in_halves()
        gguf = Gguf.of(dataclasses.replace(self.model, weights=weights))
        keys = gguf.keys | {f"llama.{key}": value for key, value in self.keys.items()}
        gguf.keys = {k.replace("llama.", f"{self.architecture}."): v for k, v in keys.items()}
        gguf.keys["general.architecture"] = ("s", self.architecture)
        return gguf


def with_gains_less_1(tensors):
    return {n: Tensor.of(t.values() - 1) if "norm" in n else t for n, t in tensors.items()}


def with_shared_mlp(tensors):
    fused = {name: tensor for name, tensor in tensors.items() if ".mlp." not in name}
    for at in (name.split("mlp")[0] for name in tensors if "gate_proj" in name):
        gate, up, down = (tensors[f"{at}mlp.{n}_proj.weight"] for n in ("gate", "up", "down"))
        fused[f"{at}shared_mlp.input_linear.weight"] = Tensor.of(
            np.concatenate([gate.values(), up.values()])
        )
        fused[f"{at}shared_mlp.output_linear.weight"] = down
    return fused


def windows(*layers):
    return dict.fromkeys(layers, WINDOW)


GRANITE = Model(embedding_scale=12, attention_scale=0.5, residual_scale=0.25, logit_divisor=6)
GRANITE_CONFIG = {
    "embedding_multiplier": 12,
    "attention_multiplier": 0.5,
    "residual_multiplier": 0.25,
    "logits_scaling": 6,
}
GRANITE_KEYS = {
    "embedding_scale": ("f", 12),
    "attention.scale": ("f", 0.5),
    "residual_scale": ("f", 0.25),
    "logit_scale": ("f", 6),
}
GRANITE_4_CONFIG = GRANITE_CONFIG | {
    "model_type": "granitemoehybrid",
    "layer_types": ["attention"] * 2,
    "num_local_experts": 0,
    "intermediate_size": 7,
    "shared_intermediate_size": GRANITE.hidden,
}
GRANITE_4_KEYS = GRANITE_KEYS | {
    "attention.head_count_kv": ("i", [2, 2]),
    "expert_count": ("I", 0),
    "ssm.state_size": ("I", 256),
}
WINDOW_KEY = {"attention.sliding_window": ("I", WINDOW)}
GEMMA = Case(
    Model(
        layers=7,
        hidden=32,
        heads=2,
        kv_heads=1,
        head_size=8,
        head_norms=True,
        post_norms=True,
        gelu=True,
        embedding_scale=32**0.5,
        rope_base=1e6,
        rope_factor=8,
        local_rope_base=1e4,
        windows=windows(0, 1, 2, 3, 4, 6),
    ),
    {"model_type": "gemma3_text", "sliding_window": WINDOW, "query_pre_attn_scalar": 8},
    "gemma3",
    WINDOW_KEY,
    permuted=False,
    restyle=with_gains_less_1,
)
LFM2 = Case(Model(layers=4, head_norms=True, convolutions=(0, 1, 3), epsilon=1e-3), {}, "lfm2")
CASES = {
    "Mistral": Case(
        Model(windows=windows(0, 1), tied=False),
        {"model_type": "mistral", "sliding_window": WINDOW},
        "llama",
        WINDOW_KEY,
    ),
    "Qwen 2": Case(
        Model(biases=True), {"model_type": "qwen2", "sliding_window": 3}, "qwen2", permuted=False
    ),
    "Qwen 3, with windows": Case(
        Model(head_norms=True, head_size=16, windows=windows(1)),
        {
            "model_type": "qwen3",
            "use_sliding_window": True,
            "sliding_window": WINDOW,
            "max_window_layers": 1,
        },
        "qwen3",
        WINDOW_KEY | {"attention.sliding_window_pattern": ("?", [False, True])},
        permuted=False,
    ),
    "SmolLM3": Case(
        Model(layers=5, hidden=32, layers_without_rope=(3,)), {"model_type": "smollm3"}, "smollm3"
    ),
    "Granite 3": Case(GRANITE, GRANITE_CONFIG | {"model_type": "granite"}, "granite", GRANITE_KEYS),
    "Granite 4": Case(
        GRANITE,
        GRANITE_4_CONFIG | {"position_embedding_type": "rope"},
        "granite",
        GRANITE_4_KEYS,
        restyle=with_shared_mlp,
    ),
    "Granite 4, without RoPE": Case(
        dataclasses.replace(GRANITE, layers_without_rope=(0, 1)),
        GRANITE_4_CONFIG | {"position_embedding_type": "nope"},
        "granite",
        GRANITE_4_KEYS | {"rope.scaling.finetuned": ("?", False)},
        restyle=with_shared_mlp,
    ),
    "Gemma 3": GEMMA,
    "LFM2": LFM2,
}


@pytest.fixture
def check(logits_of):
    def compare(path, model):
        expected = reference.logits(model, IDS)
        for found in logits_of(path, IDS, model.vocab):
            assert reference.relative_error(found, expected) < 1e-4

    return compare


@pytest.mark.parametrize("name", CASES)
def test_folder_and_its_conversion(ullm, check, tmp_path, name):
    case = CASES[name]
    check(case.write_folder(tmp_path), case.model)
    ullm("convert", tmp_path, tmp_path / "m.gguf")
    check(tmp_path / "m.gguf", case.model)

    ours, theirs = Gguf.read(tmp_path / "m.gguf"), case.gguf()
    assert ours.value("general.architecture") == case.architecture
    assert ours.tensors.keys() == theirs.tensors.keys()
    for tensor_name, tensor in theirs.tensors.items():
        np.testing.assert_allclose(ours.tensors[tensor_name].values(), tensor.values(), 1e-6)


@pytest.mark.parametrize("name", CASES)
def test_big_endian_gguf(check, tmp_path, name):
    check(CASES[name].gguf().write(tmp_path / "m.gguf", ">"), CASES[name].model)


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_multimodal_gemma_runs_as_text(check, tmp_path, prefix):
    stored = with_gains_less_1(folder_file.tensors(GEMMA.model))
    stored = {prefix + name.removeprefix("model."): tensor for name, tensor in stored.items()}
    stored["vision_tower.vision_model.post_layernorm.bias"] = Tensor.of(np.ones(4, "f4"))
    folder_file.write(tmp_path, GEMMA.model, stored=stored)
    text = folder_file.config(GEMMA.model) | GEMMA.config
    del text["rope_theta"], text["tie_word_embeddings"]  # The published files rely on defaults.
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": text}))
    check(tmp_path, GEMMA.model)


def test_gemma_with_settings_of_its_own_survives_conversion(ullm, check, tmp_path):
    changes = {"attention_scale": 0.5, "local_rope_base": 50, "windows": windows(0, 2, 4, 6)}
    settings = {"query_pre_attn_scalar": 4, "rope_local_base_freq": 50, "sliding_window_pattern": 2}
    ullm("convert", GEMMA.write_folder(tmp_path, **settings), tmp_path / "m.gguf")
    for path in (tmp_path, tmp_path / "m.gguf"):
        check(path, dataclasses.replace(GEMMA.model, **changes))


def test_rope_layers_that_gguf_cannot_describe_run_but_do_not_convert(ullm, check, tmp_path):
    model = Model(layers_without_rope=(0,))
    check(folder_file.write(tmp_path, model, model_type="smollm3", no_rope_layers=[0, 1]), model)
    ullm.refuses("convert", tmp_path, tmp_path / "m.gguf", saying=["RoPE of its layer 0"])


def test_info_describes_the_layers(ullm, tmp_path):
    found = json.loads(ullm("info", GEMMA.write_folder(tmp_path), "--json"))
    assert (found["architecture"], found["rope"]["local_base"]) == ("gemma3", 1e4)
    assert found["window"] == {"tokens": WINDOW, "layers": 6}
    assert found["parameters"] == sum(values.size for values in GEMMA.model.weights.values())
    text = ullm("info", tmp_path)
    assert "Family      gemma3" in text and "a window of 5 tokens in 6 of the layers" in text
    assert "none in 1 of the layers" in ullm("info", CASES["SmolLM3"].write_folder(tmp_path))


def test_mistral_has_a_window_unless_it_says_otherwise(ullm, tmp_path):
    def window(**settings):
        folder_file.write(tmp_path, Model(), model_type="mistral", **settings)
        return json.loads(ullm("info", tmp_path, "--json"))["window"]

    assert window() == {"tokens": 4096, "layers": 2}
    assert window(sliding_window=None) is None


@pytest.mark.parametrize(
    "settings",
    [
        {"layer_types": ["conv", "conv", "full_attention", "conv"], "full_attn_idxs": [0]},
        {"block_auto_adjust_ff_dim": True, "block_ff_dim": 70, "block_multiple_of": 32},
        {"block_auto_adjust_ff_dim": True, "block_ff_dim": 97, "block_ffn_dim_multiplier": None},
        {"tie_embedding": True, "tie_word_embeddings": False},
    ],
)
def test_lfm2_settings_that_outrank_others(check, tmp_path, settings):
    check(LFM2.write_folder(tmp_path, **settings), LFM2.model)


def test_lfm2_gguf_may_give_its_nominal_hidden_width(ullm, check, tmp_path):
    gguf = LFM2.gguf()
    gguf.keys["lfm2.feed_forward_length"] = ("I", 96)
    check(gguf.write(tmp_path / "m.gguf"), LFM2.model)
    assert json.loads(ullm("info", tmp_path / "m.gguf", "--json"))["convolution_layers"] == 3


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"conv_bias": True}, "conv_bias"),
        ({"conv_L_cache": 4}, "convolutions over 4 tokens"),
        ({"head_dim": 16}, "head size"),
        ({"layer_types": ["conv", "hyena", "conv", "conv"]}, "hyena"),
        ({"full_attn_idxs": [1, 2]}, "layers.1.self_attn.q_proj"),
    ],
)
def test_an_lfm2_that_we_would_run_wrongly_is_refused(ullm, tmp_path, settings, saying):
    ullm.refuses("info", LFM2.write_folder(tmp_path, **settings), saying=[saying])
