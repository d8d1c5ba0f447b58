"""Our byte-level BPE against the tokenizers library."""

import bz2
import json
import os
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from support.gguf_file import Gguf
from support.program import ROOT
from support.tokenizer_peers import (
    CACHE,
    as_plain_text,
    ask,
    assert_same_ids,
    byte_level_peer,
    llama_cpp_source,
    pre_tokenizer,
    published_cases,
    published_vocabulary,
    seeded_strings,
    smollm2,
)

tokenizers = pytest.importorskip("tokenizers")


def test_smollm2(ullm):
    peer = tokenizers.Tokenizer.from_file(str(smollm2() / "tokenizer.json"))
    assert_same_ids(ullm, smollm2(), seeded_strings(5000, 5), as_plain_text(peer))


@pytest.mark.parametrize("name", ["gpt-2", "llama-bpe", "qwen2", "refact"])
def test_published_vocabularies(ullm, tmp_path, name):
    peer, texts, cases = byte_level_peer(name), seeded_strings(5000, 6), published_cases(name)
    peer.save(str(tmp_path / "tokenizer.json"))
    for path in [published_vocabulary(name), tmp_path / "tokenizer.json"]:
        assert_same_ids(ullm, path, list(cases), cases.get)
        answers = assert_same_ids(ullm, path, texts, as_plain_text(peer))
        if name in ("gpt-2", "llama-bpe"):  # The others normalise, or lack some bytes.
            assert [answer["text"] for answer in answers] == texts


@pytest.mark.full
@pytest.mark.parametrize(
    "name",
    [
        "ibm-granite/granite-4.0-350m",
        "ibm-granite/granite-3.3-2b-instruct",
        "HuggingFaceTB/SmolLM3-3B",
    ],
)
def test_tokenizers_on_the_hub(ullm, name):
    hub = pytest.importorskip("huggingface_hub")
    try:
        path = hub.hf_hub_download(name, "tokenizer.json", cache_dir=CACHE / "hub")
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    encode = as_plain_text(tokenizers.Tokenizer.from_file(path))
    assert_same_ids(ullm, path, seeded_strings(5000, 10) + list(published_cases("gpt-2")), encode)


@pytest.mark.full
def test_a_gguf_with_no_label_is_split_as_llama_cpp_splits_it(ullm, tmp_path):
    folder = os.environ.get("ULLM_TEST_LLAMA_CPP") or pytest.skip("ULLM_TEST_LLAMA_CPP is not set")
    file, path = Gguf.read(published_vocabulary("gpt-2")), tmp_path / "unlabelled.gguf"
    del file.keys["tokenizer.ggml.pre"]
    file.write(path)
    text = "".join(seeded_strings(500, 11)).replace("\0", "") + " 1234567 12½345 ."
    (tmp_path / "text").write_bytes(text.encode())
    command = [Path(folder) / "llama-tokenize", "-m", path, "-f", tmp_path / "text", "--ids"]
    done = subprocess.run([*command, "--no-escape"], capture_output=True, check=True)
    assert_same_ids(ullm, path, [text], lambda _: json.loads(done.stdout))


@pytest.fixture
def unicode_data():
    folder = Path("/usr/share/unicode")
    if not (folder / "PropList.txt").exists():
        pytest.skip("Debian's unicode-data is not installed")
    title = (folder / "PropList.txt").read_text().split("\n")[0]
    version = title.removeprefix("# PropList-").removesuffix(".txt")
    if version not in (ROOT / "ullm/text/unicode/classes.inc").read_text():
        pytest.skip(f"our tables are not those of Unicode {version}")
    return folder


def test_the_unicode_tables_are_the_generators(unicode_data, tmp_path):
    command = [sys.executable, ROOT / "tools/unicode_tables.py", unicode_data, tmp_path]
    subprocess.run(command, check=True)
    kept = {path.name: path.read_text() for path in ROOT.glob("ullm/text/unicode/*.inc")}
    assert kept == {path.name: path.read_text() for path in tmp_path.iterdir()}


def test_unicodes_own_cases_for_nfc(ullm, unicode_data):
    """Of a line's five texts, the 2nd is the NFC of the first three, the 4th of the rest."""
    texts, normal = [], []
    with bz2.open(unicode_data / "NormalizationTest.txt.bz2", "rt", encoding="utf-8") as lines:
        for line in filter(lambda line: line[0] not in "#@", lines):
            row = ["".join(chr(int(c, 16)) for c in text.split()) for text in line.split(";")[:5]]
            texts.append("|".join(row))
            normal.append("|".join([row[1]] * 3 + [row[3]] * 2))
    assert [answer["text"] for answer in ask(ullm, published_vocabulary("qwen2"), texts)] == normal


def test_llama_3s_known_ids(ullm):
    for text, ids in [("\n\n", "271"), (" Việt", "101798"), ("3333", "8765 18")]:
        found = ullm("tokenize", published_vocabulary("llama-bpe"), "-i", text)
        assert found == f"128000 {ids}\n"


@pytest.mark.parametrize("splitter", ["gpt-2", "smollm", "llama-bpe", "qwen2"])
def test_added_tokens_and_a_vocabulary_trained_on_odd_text(ullm, tmp_path, splitter):
    peer = tokenizers.Tokenizer(tokenizers.models.BPE())
    peer.pre_tokenizer = pre_tokenizer(splitter)
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=5000, show_progress=False)
    peer.train_from_iterator(seeded_strings(2000, 7), trainer)
    peer.add_special_tokens(["<|im_end|>"])
    peer.add_tokens(["<tag>", "<tag>x", "    ", "株式", "ing"])
    peer.add_tokens(
        [tokenizers.AddedToken("tion", lstrip=True), tokenizers.AddedToken("'re", rstrip=True)]
    )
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
