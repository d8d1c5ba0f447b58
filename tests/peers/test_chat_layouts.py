"""Each layout against what jinja2 renders from a real template of its kind."""

import ast
import json
import re
import zipfile
from datetime import UTC, datetime

import pytest
from support.tokenizer_peers import (
    ask,
    byte_level_peer,
    download,
    llama_cpp_source,
    published_vocabulary,
    smollm2,
)

jinja2 = pytest.importorskip("jinja2")
tokenizers = pytest.importorskip("tokenizers")
sentencepiece = pytest.importorskip("sentencepiece")

NOW = datetime(2025, 3, 7, 23, 59, tzinfo=UTC)
SYSTEM = [{"role": "system", "content": "Answer in verse.\n\nBe brief."}]
TIDY = ["Who's there?", "Only me, 株式会社.", "What is 12345 + 1?", "12346", "Thanks!\n\nBye"]
UNTIDY = [" padded\u3000\n", "\n\nreply ", "\tagain  "]


def conversations(*talks, systems=([], SYSTEM)):
    for system in systems:
        for talk in talks:
            roles = ["user", "assistant"] * len(talk)
            turns = [{"role": r, "content": c} for r, c in zip(roles, talk, strict=False)]
            yield from (system + turns[:count] for count in range(1, len(turns) + 1, 2))


def render(template, messages, **tokens):
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(template).render(
        messages=messages, add_generation_prompt=True, strftime_now=NOW.strftime, **tokens
    )


def check(ullm, vocabulary, template, layout, talks, expected):
    talks = list(talks)
    questions = [{"template": template, "messages": m, "time": int(NOW.timestamp())} for m in talks]
    for messages, answer in zip(talks, ask(ullm, vocabulary, questions), strict=True):
        assert answer["layout"] == layout
        assert answer["ids"] == expected(messages), messages
        if len(messages) > 2:
            tail = answer["close"] + answer["last_turn"]
            assert answer["ids"][-len(tail) :] == tail


def template_file(name):
    return (llama_cpp_source() / f"models/templates/{name}.jinja").read_text()


def template_in_test(name):
    source = (llama_cpp_source() / "tests/test-chat-template.cpp").read_text()
    literal = re.search(rf'"{name}",\s*/\* .template_str= \*/ (".*"),\n', source)[1]
    return ast.literal_eval(literal)


@pytest.fixture(scope="module")
def llama_2(data):
    """Renders and encodes, with a space after each control token as in training."""
    peer = sentencepiece.SentencePieceProcessor(model_file=str(data("llama2-tokenizer.model")))

    def encode(template, messages):
        text = render(template, messages, bos_token="<s>", eos_token="</s>")
        parts = re.split("(</?s>)", "<s>" + text.removeprefix("<s>"))
        special = {"<s>": [1], "</s>": [2]}
        return [id for part in parts for id in special.get(part) or peer.encode(part)]

    return data("llama2-tokenizer.model"), encode


def test_llama_2(ullm, llama_2):
    path, encode = llama_2
    # The first of these needs a system message. The second has a default one, and trims, but is
    # too old to give later turns their BOS.
    for name, talks in [
        ("TheBloke/FusionNet_34Bx2_MoE-AWQ", conversations(TIDY, systems=[SYSTEM])),
        ("bofenghuang/vigogne-2-70b-chat", conversations(TIDY[:1], UNTIDY[:1])),
    ]:
        template = template_in_test(name)
        check(ullm, path, template, "llama2", talks, lambda m, t=template: encode(t, m))


def test_zephyr(ullm, llama_2):
    path, encode = llama_2
    with zipfile.ZipFile(download("alignment-handbook", "0.3.0")) as wheel:
        source = wheel.read("alignment/data.py").decode()
    template = ast.literal_eval(re.search("DEFAULT_CHAT_TEMPLATE = (.*)", source)[1])
    talks = conversations(TIDY, UNTIDY)
    check(ullm, path, template, "zephyr", talks, lambda m: encode(template, m))


@pytest.mark.parametrize("name", ["its own", "Qwen-Qwen2.5-7B-Instruct"])
def test_chatml_on_smollm2(ullm, name):
    peer = tokenizers.Tokenizer.from_file(str(smollm2() / "tokenizer.json"))
    config = json.loads((smollm2() / "tokenizer_config.json").read_text())
    template = config["chat_template"] if name == "its own" else template_file(name)

    def expected(messages):
        return peer.encode(render(template, messages)).ids

    given = None if name == "its own" else template
    check(ullm, smollm2(), given, "chatml", conversations(TIDY, UNTIDY), expected)


@pytest.mark.parametrize("name", ["3", "3.1-8B", "3.2-3B"])
def test_llama_3(ullm, name):
    if name == "3":
        template = template_in_test("Llama-3")
    else:
        template = template_file(f"meta-llama-Llama-{name}-Instruct")

    def expected(messages):
        text = render(template, messages, bos_token="<|begin_of_text|>")
        return byte_level_peer("llama-bpe").encode(text).ids

    path = published_vocabulary("llama-bpe")
    check(ullm, path, template, "llama3", conversations(TIDY, UNTIDY), expected)


def test_other_families_are_not_mistaken_for_ours(ullm, sample):
    templates = [template_in_test(name) for name in ["phi-4", "Phi-3-mini", "GLMEdge"]]
    names = ["google-gemma-2-2b-it", "mistralai-Mistral-Nemo-Instruct-2407"]
    templates += map(template_file, [*names, "microsoft-Phi-3.5-mini-instruct"])
    answers = ask(ullm, sample, [{"template": template} for template in templates])
    assert answers == [{"layout": None}] * len(templates)
