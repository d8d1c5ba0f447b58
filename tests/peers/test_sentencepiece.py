"""Our SentencePiece BPE against the sentencepiece library."""

import io
import json

import pytest
from support.program import ROOT
from support.tokenizer_peers import assert_same_ids, published_vocabulary, seeded_strings

sentencepiece = pytest.importorskip("sentencepiece")


def train(path, **options):
    options = {"model_type": "bpe", "normalization_rule_name": "identity", **options}
    lines = (ROOT / "sample/heldout.txt").read_text().splitlines()[:300] + seeded_strings(200, 0)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=900,
        character_coverage=0.98,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    return path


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
    path = train(tmp_path / "tokenizer.model", **options)
    assert_same_ids(ullm, path, seeded_strings(2000, 2), load(path).encode)


def test_unused_pieces(ullm, tmp_path):
    path = train(tmp_path / "tokenizer.model", byte_fallback=True)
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
    path = train(tmp_path / "tokenizer.model", **options)
    ullm.refuses("tokenize", path, "-i", "a", saying=[path, name])


def test_llama_2_as_a_tokenizer_json(ullm, data, tmp_path):
    tokenizers = pytest.importorskip("tokenizers")
    peer = load(data("llama2-tokenizer.model"))
    vocab = {peer.id_to_piece(id): id for id in range(peer.vocab_size())}
    cuts = [(text[:at], text[at:]) for text in vocab for at in range(1, len(text))]
    merges = [cut for cut in cuts if cut[0] in vocab and cut[1] in vocab]
    merges.sort(key=lambda cut: (-peer.get_score(vocab["".join(cut)]), *map(len, cut)))
    converted = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True)
    )
    steps = tokenizers.normalizers
    converted.normalizer = steps.Sequence([steps.Prepend("▁"), steps.Replace(" ", "▁")])
    converted.add_special_tokens(["<unk>", "<s>", "</s>"])
    converted.encode_special_tokens = True
    path = tmp_path / "tokenizer.json"
    converted.save(str(path))
    assert_same_ids(ullm, path, seeded_strings(3000, 4), lambda text: converted.encode(text).ids)

    newer = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    file = json.loads(path.read_text()) | {"normalizer": None, "pre_tokenizer": newer}
    path.write_text(json.dumps(file))
    assert_same_ids(ullm, path, ["Lets try ö & 株式会社", " a  b"], peer.encode)
