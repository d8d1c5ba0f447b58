"""Our byte-level BPE against the tokenizers library."""

import os
import shutil
import subprocess
import unicodedata

import pytest
from support.program import ROOT
from support.tokenizer_peers import (
    assert_same_ids,
    byte_level_peer,
    llama_cpp_source,
    pre_tokenizer,
    published_vocabulary,
    seeded_strings,
    smollm2,
)

tokenizers = pytest.importorskip("tokenizers")


def as_plain_text(peer):
    """Encodes as we must encode a user's text: with no special tokens in it."""
    peer = tokenizers.Tokenizer.from_str(peer.to_str())
    peer.encode_special_tokens = True
    return lambda text: peer.encode(text, add_special_tokens=False).ids


def test_smollm2(ullm):
    peer = tokenizers.Tokenizer.from_file(str(smollm2() / "tokenizer.json"))
    assert_same_ids(ullm, smollm2(), seeded_strings(5000, 5), as_plain_text(peer))


@pytest.mark.parametrize("name", ["gpt-2", "llama-bpe"])
def test_published_vocabularies(ullm, tmp_path, name):
    byte_level_peer(name).save(str(tmp_path / "tokenizer.json"))
    encode, texts = as_plain_text(byte_level_peer(name)), seeded_strings(5000, 6)
    for path in [published_vocabulary(name), tmp_path / "tokenizer.json"]:
        assert [answer["text"] for answer in assert_same_ids(ullm, path, texts, encode)] == texts


def test_llama_3s_known_ids(ullm):
    for text, ids in [("\n\n", "271"), (" Việt", "101798"), ("3333", "8765 18")]:
        found = ullm("tokenize", published_vocabulary("llama-bpe"), "-i", text)
        assert found == f"128000 {ids}\n"


@pytest.mark.parametrize("splitter", ["gpt-2", "smollm", "llama-bpe"])
def test_added_tokens_and_a_vocabulary_trained_on_odd_text(ullm, tmp_path, splitter):
    peer = tokenizers.Tokenizer(tokenizers.models.BPE())
    peer.pre_tokenizer = pre_tokenizer(splitter)
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=5000, show_progress=False)
    peer.train_from_iterator(seeded_strings(2000, 7), trainer)
    peer.add_special_tokens(["<|im_end|>"])
    peer.add_tokens(["<tag>", "<tag>x", "    ", "株式", "ing"])
    peer.save(str(tmp_path / "tokenizer.json"))
    assert_same_ids(ullm, tmp_path / "tokenizer.json", seeded_strings(3000, 8), as_plain_text(peer))


def test_the_class_of_every_character(ullm, tmp_path):
    """Merges join "a", "1" and "!" to any byte, so each shows whether a word goes on."""
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    merges = [(first, second) for first in "a1!" for second in sorted(alphabet)]
    vocab = {text: id for id, text in enumerate([*alphabet, *map("".join, merges)])}
    peer = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges))
    peer.pre_tokenizer = pre_tokenizer("gpt-2")
    peer.save(str(tmp_path / "tokenizer.json"))

    # Libraries differ in their version of Unicode, so this keeps to what 14.0 and 15.0 have.
    if int(unicodedata.unidata_version.split(".")[0]) > 15:
        pytest.skip("this Python's Unicode is newer than our table")
    known = [c for c in map(chr, range(0x20100)) if unicodedata.category(c) not in ("Cn", "Cs")]
    parts = [f"a{c}1{c}!{c}" for c in known]
    texts = ["".join(parts[at : at + 100]) for at in range(0, len(parts), 100)]
    assert_same_ids(ullm, tmp_path / "tokenizer.json", texts, as_plain_text(peer))


def test_published_cases_on_the_g5():
    suite = ROOT / "build/ppc64/tests/text_test"
    if not suite.exists() or not shutil.which("qemu-ppc64"):
        pytest.skip("the ppc64 tests are not built")
    command = ["qemu-ppc64", "-cpu", "970", suite, "--gtest_filter=PublishedCases.*"]
    environment = os.environ | {"ULLM_TEST_DATA": str(llama_cpp_source() / "models")}
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    assert b"[  PASSED  ] 3 tests" in done.stdout, done.stdout.decode(errors="replace")
