"""Folders with every mix of the flags that fine-tunes set, against transformers."""

import itertools
import json
import random

import pytest
from support import folder_file
from support.model import Model
from support.tokenizer_peers import (
    assert_same_ids,
    converted_sentencepiece,
    ids_of,
    seeded_strings,
    train_sentencepiece,
)

pytestmark = pytest.mark.full

PIECES = 900
MARKERS = ["<|im_start|>", "<|im_end|>"]
WORD = "<tag>"  # An added token that is not special, so users' text may become it.
SPECIALS = [*MARKERS, "<s>", "</s>", "<unk>"]
CHOICES = {
    "files": ["model", "json", "both"],
    "tokenizer_class": ["LlamaTokenizer", None],
    "legacy": [True, False, None],
    "special": [True, False],
    "lstrip": [True, False],
    "rstrip": [True, False],
}
MIXES = [dict(zip(CHOICES, mix, strict=True)) for mix in itertools.product(*CHOICES.values())]


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "tokenizer.model"
    options = {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True}
    return train_sentencepiece(path, byte_fallback=True, **options)


def write_tokenizer_json(folder, model_file, added, draw):
    tokenizers = pytest.importorskip("tokenizers")
    peer = converted_sentencepiece(model_file, draw.choice(["prepend", "first", "always", "never"]))
    peer.add_tokens([tokenizers.AddedToken(**token) for token in added])
    if draw.random() < 0.5:
        template = {"single": "<s> $A", "special_tokens": [("<s>", 1)]}
        peer.post_processor = tokenizers.processors.TemplateProcessing(**template)
    peer.save(str(folder / "tokenizer.json"))


def write_folder(folder, model_file, mix, draw):
    """The flags that are not in `mix` are drawn."""
    model = Model(vocab=PIECES + 3, layers=1)
    model_type = draw.choice(["llama", "llama", "mistral"])
    folder_file.write(folder, model, model_type=model_type)
    (folder / "tokenizer.json").unlink()

    strips = {"lstrip": mix["lstrip"], "rstrip": mix["rstrip"]}
    added = [
        {"content": m, "special": mix["special"], "normalized": False, **strips} for m in MARKERS
    ]
    added += [{"content": WORD, "special": False, "normalized": draw.random() < 0.5, **strips}]
    if mix["files"] != "json":
        (folder / "tokenizer.model").write_bytes(model_file.read_bytes())
    if mix["files"] != "model":
        write_tokenizer_json(folder, model_file, added, draw)

    settings = {
        "tokenizer_class": mix["tokenizer_class"],
        "legacy": mix["legacy"],
        "add_bos_token": draw.choice([True, False]),
        "add_prefix_space": draw.choice([None, True, False]),
        "bos_token": "<s>",
        "eos_token": "</s>",
        "chat_template": draw.choice(["", "{{ bos_token }}"]) + folder_file.CHATML,
    }
    if mix["files"] == "model" and not (mix["tokenizer_class"] and model_type == "llama"):
        del settings["add_prefix_space"]  # transformers 5 ignores it here, and we do not.
    if draw.random() < 0.7:
        settings["added_tokens_decoder"] = dict(enumerate(added, PIECES))
    else:
        ids = {token["content"]: id for id, token in enumerate(added, PIECES)}
        (folder / "added_tokens.json").write_text(json.dumps(ids))
        names = {"additional_special_tokens": MARKERS if mix["special"] else []}
        (folder / "special_tokens_map.json").write_text(json.dumps(names))
    settings = {key: value for key, value in settings.items() if value is not None}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


@pytest.mark.parametrize("seed", range(len(MIXES)))
def test_texts_and_conversations(ullm, tmp_path, model_file, seed):
    transformers = pytest.importorskip("transformers")
    draw, folder, converted = random.Random(seed), tmp_path / "folder", tmp_path / "model.gguf"
    write_folder(folder, model_file, MIXES[seed], draw)
    ullm("convert", folder, converted)
    peer = transformers.AutoTokenizer.from_pretrained(folder)

    texts = [text for text in seeded_strings(60, seed) if not any(s in text for s in SPECIALS)]
    spaces = ["", " ", "\n", "  "]
    texts += [f"{a}{b}{WORD}{c}the " for a in ("", "in") for b in spaces for c in spaces]
    roles = ["system", "user", "assistant", "user", "assistant", "user"]
    messages = [{"role": role, "content": draw.choice(texts) or "a"} for role in roles]
    (tmp_path / "chat.json").write_text(json.dumps(messages))
    chat = peer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    for path in [folder, converted]:
        assert_same_ids(ullm, path, texts, lambda text: peer.encode(text, add_special_tokens=False))
        assert ids_of(ullm, path, "-i", "the") == peer.encode("the")
        assert ids_of(ullm, path, "--chat", "-f", tmp_path / "chat.json") == chat
