"""Our SentencePiece BPE against the sentencepiece and tokenizers libraries."""

import pytest
from support.gguf_file import Gguf
from support.model import BYTE, CONTROL, NORMAL
from support.tokenizer_peers import (
    as_plain_text,
    assert_same_ids,
    converted_sentencepiece,
    published_cases,
    published_pieces,
    published_vocabulary,
    seeded_strings,
    train_sentencepiece,
)

sentencepiece = pytest.importorskip("sentencepiece")


def load(path):
    return sentencepiece.SentencePieceProcessor(model_file=str(path))


@pytest.mark.parametrize("name", ["llama2-tokenizer.model", "llama2-tokenizer.bin", "gguf"])
def test_llama_2(ullm, data, name):
    peer = load(data("llama2-tokenizer.model"))
    path = published_vocabulary("llama-spm") if name == "gguf" else data(name)
    for answer in assert_same_ids(ullm, path, seeded_strings(3000, 1), peer.encode):
        assert answer["text"] == peer.decode(answer["ids"])


@pytest.mark.parametrize(
    "options",
    [
        {"byte_fallback": True},
        {"byte_fallback": True, "remove_extra_whitespaces": False, "split_by_whitespace": False},
        {"byte_fallback": False, "add_dummy_prefix": False},
        {
            "user_defined_symbols": ["<tag>", "<tag>x", "in", "▁▁"],
            "control_symbols": ["<|im_end|>"],
        },
        {"bos_id": -1, "eos_id": 0, "unk_id": 5},
    ],
    ids=str,
)
def test_trained_models(ullm, tmp_path, options):
    path = train_sentencepiece(tmp_path / "tokenizer.model", **options)
    assert_same_ids(ullm, path, seeded_strings(2000, 2), load(path).encode)


def test_unused_pieces(ullm, tmp_path):
    path = train_sentencepiece(tmp_path / "tokenizer.model", byte_fallback=True)
    model, edited, id = path.read_bytes(), b"", 0
    while model[0] == 0x0A:  # A piece, whose length takes one byte.
        piece, model = model[2 : 2 + model[1]], model[2 + model[1] :]
        piece += b"\x18\x05" if id > 258 and id % 3 == 0 else b""
        edited, id = edited + bytes([0x0A, len(piece)]) + piece, id + 1
    path.write_bytes(edited + model)
    peer = load(path)
    assert peer.is_unused(300)
    assert_same_ids(ullm, path, seeded_strings(2000, 3), peer.encode)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"model_type": "unigram", "hard_vocab_limit": False}, "unigram"),
        ({"normalization_rule_name": "nmt_nfkc"}, "nmt_nfkc"),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
    ],
)
def test_other_kinds_are_refused_by_name(ullm, tmp_path, options, name):
    path = train_sentencepiece(tmp_path / "tokenizer.model", **options)
    ullm.refuses("tokenize", path, "-i", "a", saying=[path, name])


@pytest.mark.parametrize("scheme", ["prepend", "first"])
def test_llama_2_as_a_tokenizer_json(ullm, data, tmp_path, scheme):
    peer = converted_sentencepiece(data("llama2-tokenizer.model"), scheme)
    peer.save(str(tmp_path / "tokenizer.json"))
    assert_same_ids(ullm, tmp_path / "tokenizer.json", seeded_strings(3000, 4), as_plain_text(peer))


@pytest.mark.full
def test_gemma(ullm, tmp_path):
    """llama.cpp publishes Gemma 4's vocabulary. Here it is put in the two forms of Gemma 3's."""
    tokenizers = pytest.importorskip("tokenizers")
    texts, kinds, merges = published_pieces("gemma-4")
    vocab = {text: id for id, text in enumerate(texts)}
    model = tokenizers.models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True)
    peer = tokenizers.Tokenizer(model)
    peer.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    peer.pre_tokenizer = tokenizers.pre_tokenizers.Split(" ", "merged_with_previous")
    peer.add_special_tokens([text for text in texts if kinds[vocab[text]] == CONTROL])
    peer.save(str(tmp_path / "tokenizer.json"))

    # A GGUF has scores in place of merges.
    ranks = {"".join(merge): rank for rank, merge in reversed(list(enumerate(merges)))}
    keys = {
        "general.architecture": ("s", "gemma3"),
        "tokenizer.ggml.model": ("s", "llama"),
        "tokenizer.ggml.tokens": ("s", texts),
        "tokenizer.ggml.scores": ("f", [-ranks.get(text, len(merges)) for text in texts]),
        "tokenizer.ggml.token_type": ("i", [k if k in (BYTE, CONTROL) else NORMAL for k in kinds]),
        "tokenizer.ggml.add_space_prefix": ("?", False),
    }
    Gguf(keys, {}).write(tmp_path / "gemma.gguf")
    cases = published_cases("gemma-4")
    for path in [tmp_path / "tokenizer.json", tmp_path / "gemma.gguf"]:
        assert_same_ids(ullm, path, seeded_strings(5000, 9), as_plain_text(peer))
        assert_same_ids(ullm, path, list(cases), cases.get)
