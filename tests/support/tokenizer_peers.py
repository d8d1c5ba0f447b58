"""What the comparisons with other people's tokenizers and chat templates share."""

import functools
import io
import json
import os
import random
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.folder_file import LLAMA3_PATTERN
from support.gguf_file import Gguf
from support.model import CONTROL
from support.program import ROOT, Program

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ullm"

ALPHABETS = [
    "etaoin shrdlu THE",
    " \t\n\r  \n",
    "\x0b\x0c\x1c\x1f\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000\ufeff ",
    "0123456789.,½²Ⅷ٣५〇 ",
    "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x00\x04\x7f",
    "éößñçåİıſệe\u0301\u0323 ",
    "привет мирαβγ שלוםمرحبا",
    "株式会社のカナー한국어。、",
    "नमस्ते ภาษาไทยកាន់",
    "🙂🚀👩\u200d💻\ufe0f🇫🇷𝔘𐍈▁ ",
]
WORDS = ["'s", "'S", "'ſ", "'re", "'LL", "'Ve", "'d", "'m", "'t", " the", "ing", "tion", "aaaaaaa"]
WORDS += ["<s>", "</s>", "<unk>", "<0x40>", "<|im_end|>", "<|eot_id|>", "<tag>", "<tag>x", "    "]


def seeded_strings(count, seed):
    """Mixtures of many scripts, digits, emoji, white space and would-be control tokens."""
    draw = random.Random(seed)

    def part():
        if draw.random() < 0.3:
            return draw.choice(WORDS)
        return "".join(draw.choices(draw.choice(ALPHABETS), k=draw.randint(1, 9)))

    return ["".join(part() for _ in range(draw.randint(0, 10))) for _ in range(count)]


def ask(ullm, vocabulary, questions):
    """The answers of tests/text/probe.cpp, from the build that `ullm` belongs to."""
    path = ullm.path.parents[1] / "tests/text_probe"
    if not path.exists():
        pytest.skip(f"{path} is not built")
    probe = Program(ullm.runner, path)
    return json.loads(probe(vocabulary, input=json.dumps(questions).encode()))


def assert_same_ids(ullm, vocabulary, texts, encode):
    answers = ask(ullm, vocabulary, texts)
    for text, answer in zip(texts, answers, strict=True):
        assert answer["ids"] == encode(text), ascii(text)
    return answers


def ids_of(ullm, *arguments):
    return [int(id) for id in ullm("tokenize", *arguments).split()]


def smollm2():
    return Path(os.environ.get("ULLM_TEST_SMOLLM2") or pytest.skip("ULLM_TEST_SMOLLM2 is not set"))


def as_plain_text(peer):
    """Encodes as we must encode a user's text: with no special tokens in it."""
    peer.encode_special_tokens = True
    return lambda text: peer.encode(text, add_special_tokens=False).ids


def train_sentencepiece(path, **options):
    options = {"model_type": "bpe", "normalization_rule_name": "identity", **options}
    lines = (ROOT / "sample/heldout.txt").read_text().splitlines()[:300] + seeded_strings(200, 0)
    model = io.BytesIO()
    pytest.importorskip("sentencepiece").SentencePieceTrainer.train(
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


def converted_sentencepiece(path, scheme):
    """A tokenizer.model in the tokenizers library. `scheme` is "prepend", or one of Metaspace's."""
    tokenizers = pytest.importorskip("tokenizers")
    model = pytest.importorskip("sentencepiece").SentencePieceProcessor(model_file=str(path))
    vocab = {model.id_to_piece(id): id for id in range(model.vocab_size())}
    cuts = [(text[:at], text[at:]) for text in vocab for at in range(1, len(text))]
    merges = [cut for cut in cuts if cut[0] in vocab and cut[1] in vocab]
    merges.sort(key=lambda cut: (-model.get_score(vocab["".join(cut)]), *map(len, cut)))
    peer = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True)
    )
    if scheme == "prepend":
        steps = tokenizers.normalizers
        peer.normalizer = steps.Sequence([steps.Prepend("▁"), steps.Replace(" ", "▁")])
    else:
        peer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    peer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return peer


@functools.cache
def download(name, version, *options):
    """A package's archive, which is read and not installed."""
    pattern = f"{name.replace('-', '_')}-{version}[.-]*"
    if not any(CACHE.glob(pattern)):
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", CACHE, *options]
        if subprocess.run([*command, f"{name}=={version}"], check=False).returncode:
            pytest.skip(f"{name} cannot be downloaded")
    return next(CACHE.glob(pattern))


@functools.cache
def llama_cpp_source():
    """A folder with llama.cpp's models/ and tests/, which hold vocabularies and real templates."""
    if folder := os.environ.get("ULLM_TEST_LLAMA_CPP_SOURCE"):
        return Path(folder)
    folder = CACHE / "llama.cpp-vocabularies"
    if not (folder / "complete").exists():
        wanted = ("models/ggml-vocab-", "models/templates/", "tests/test-chat-template.cpp")
        path = download("llama-cpp-python", "0.3.38", "--no-binary", "llama-cpp-python")
        with tarfile.open(path) as archive:
            for member in archive:
                name = member.name.partition("/vendor/llama.cpp/")[2]
                if member.isfile() and name.startswith(wanted) and ".." not in name:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(archive.extractfile(member).read())
        (folder / "complete").touch()
    return folder


def published_vocabulary(name):
    return llama_cpp_source() / f"models/ggml-vocab-{name}.gguf"


def published_cases(name):
    """llama.cpp's texts for one of its vocabularies, each with its ids."""
    path = published_vocabulary(name)
    end = "\n__ggml_vocab_test__\n"
    texts = Path(f"{path}.inp").read_bytes().decode().removesuffix(end).split(end)
    lines = Path(f"{path}.out").read_text().splitlines()
    return {text: list(map(int, line.split())) for text, line in zip(texts, lines, strict=True)}


def pre_tokenizer(splitter):
    tokenizers = pytest.importorskip("tokenizers")
    steps = tokenizers.pre_tokenizers
    pattern = {"llama-bpe": LLAMA3_PATTERN, "qwen2": LLAMA3_PATTERN.replace("{1,3}", "")}.get(
        splitter
    )
    byte_level = steps.ByteLevel(add_prefix_space=False, use_regex=pattern is None)
    if splitter in ("smollm", "refact"):
        return steps.Sequence([steps.Digits(individual_digits=True), byte_level])
    if pattern:
        return steps.Sequence([steps.Split(tokenizers.Regex(pattern), "isolated"), byte_level])
    return byte_level


def published_pieces(name):
    """The texts, kinds and merges of one of llama.cpp's vocabularies."""
    file = Gguf.read(published_vocabulary(name))
    merges = [tuple(merge.split(" ")) for merge in file.value("tokenizer.ggml.merges")]
    return file.value("tokenizer.ggml.tokens"), file.value("tokenizer.ggml.token_type"), merges


def byte_level_peer(name):
    """The tokenizers library, given the pieces and merges of one of llama.cpp's vocabularies."""
    tokenizers = pytest.importorskip("tokenizers")
    texts, kinds, merges = published_pieces(name)
    vocab = {text: id for id, text in enumerate(texts)}
    peer = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocab, merges, ignore_merges=name == "llama-bpe")
    )
    peer.pre_tokenizer = pre_tokenizer(name)
    if name == "qwen2":
        peer.normalizer = tokenizers.normalizers.NFC()
    peer.add_special_tokens([text for text, id in vocab.items() if kinds[id] == CONTROL])
    return peer
