"""Each layout against what jinja2 renders from real templates."""

import ast
import functools
import json
import os
import re
import urllib.request
import zipfile
from datetime import UTC, datetime

import pytest
from support.program import Program
from support.tokenizer_peers import download, llama_cpp_source, smollm2

jinja2 = pytest.importorskip("jinja2")

NOW = datetime(2025, 3, 7, 23, 59, tzinfo=UTC)
SYSTEM = {"role": "system", "content": "Answer in verse.\n\nBe brief. "}
TIDY = ["Who's there?", "Only me, 株式会社.", "What is 12345 + 1?", "12346", "Thanks!\n\nBye"]
UNTIDY = ["padded\u3000\n", "\n\nreply ", "\tagain  "]

# Those that must be known. Any other must be right or unknown.
KNOWN = {
    "Bielik-11B-v3.0-Instruct": "chatml",
    "HuggingFaceTB-SmolLM3-3B": "smollm3",
    "LFM2-8B-A1B": "chatml",
    "Llama-3": "llama3",
    "Phi-3-mini": "phi3",
    "Phi-3-small": "phi3",
    "Qwen-Qwen2.5-7B-Instruct": "chatml",
    "Qwen-Qwen3-0.6B": "qwen3",
    "bofenghuang/vigogne-2-70b-chat": "llama2",
    "google-gemma-2-2b-it": "gemma",
    "ibm-granite-granite-3.3-2B-Instruct": "granite",
    "ibm-granite-granite-4.0": "granite",
    "meta-llama-Llama-3.1-8B-Instruct": "llama3",
    "meta-llama-Llama-3.2-3B-Instruct": "llama3",
    "microsoft-Phi-3.5-mini-instruct": "phi3",
    "mistralai-Mistral-Nemo-Instruct-2407": "mistral-tekken",
    "mistralai/Mistral-7B-Instruct-v0.2 (NOTE": "mistral",
    "mistralai/Mistral-7B-Instruct-v0.2 (mistralai": "mistral",
    "Mistral-Large-Instruct-2407": "mistral-v3",
    "mistralai/Mistral-Large-Instruct-2411": "mistral-v7",
    "openbmb-MiniCPM5-1B": "qwen3",
    "phi-4": "phi4",
    "teknium/OpenHermes-2.5-Mistral-7B": "chatml",
}


def conversations():
    for system in ([], [SYSTEM]):
        for talk in (TIDY, UNTIDY):
            roles = ["user", "assistant"] * len(talk)
            turns = [{"role": r, "content": c} for r, c in zip(roles, talk, strict=False)]
            yield from (system + turns[:count] for count in range(1, len(turns) + 1, 2))


@functools.cache
def compiled(template):
    """As transformers sets Jinja up. Its `generation` tag only marks text."""
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    template = re.sub(r"(\{%-? *)generation\b", r"\1if true", template)
    return environment.from_string(re.sub(r"(\{%-? *)endgeneration\b", r"\1endif", template))


def render(template, messages, think):
    return compiled(template).render(
        messages=messages,
        add_generation_prompt=True,
        enable_thinking=think,
        strftime_now=NOW.strftime,
        bos_token="<s>",
        eos_token="</s>",
    )


def has_system_role(template):
    """Some refuse a system message, or drop it. We put it where their successors do."""
    try:
        return "verse" in render(template, [SYSTEM, {"role": "user", "content": "Hi"}], False)
    except jinja2.UndefinedError:
        return False


def check(ullm, template):
    """The template's layout or None, after comparing every conversation."""
    probe = Program(ullm.runner, ullm.path.parents[1] / "tests/chat_probe")

    def ask(talks, think):
        base = {"template": template, "think": think, "time": int(NOW.timestamp())}
        return json.loads(probe(input=json.dumps([base | {"messages": m} for m in talks]).encode()))

    talks = list(conversations())
    if (first := ask(talks[:1], False)[0]) is None:
        return None
    talks = [m for m in talks if m[0] != SYSTEM or has_system_role(template)]
    for think in [False, True] if first["layout"] in ("qwen3", "smollm3") else [False]:
        for messages, answer in zip(talks, ask(talks, think), strict=True):
            assert answer["text"] == render(template, messages, think)
    return first["layout"]


def llama_cpp_templates():
    files = sorted((llama_cpp_source() / "models/templates").glob("*.jinja"))
    source = (llama_cpp_source() / "tests/test-chat-template.cpp").read_text()
    literals = re.findall(r'\.name= \*/ "(.*)",\s*/\* .template_str= \*/ (?:U8C\()?(".*")', source)
    return {f.stem: f.read_text() for f in files} | {n: ast.literal_eval(t) for n, t in literals}


def test_each_of_llama_cpps_templates_is_right_or_unknown(ullm):
    layouts, wrong = {}, {}
    for name, template in llama_cpp_templates().items():
        try:
            layouts[name] = check(ullm, template)
        except (AssertionError, jinja2.TemplateError) as difference:
            wrong[name] = str(difference)
    assert not wrong, "\n\n".join(f"{name}: {why[:600]}" for name, why in wrong.items())
    assert len(layouts) > 100
    for start, layout in KNOWN.items():
        assert {found for name, found in layouts.items() if name.startswith(start)} == {layout}, (
            start
        )


def test_zephyr(ullm):
    with zipfile.ZipFile(download("alignment-handbook", "0.3.0")) as wheel:
        source = wheel.read("alignment/data.py").decode()
    template = ast.literal_eval(re.search("DEFAULT_CHAT_TEMPLATE = (.*)", source)[1])
    assert check(ullm, template) == "zephyr"


def test_smollm2(ullm):
    config = json.loads((smollm2() / "tokenizer_config.json").read_text())
    assert check(ullm, config["chat_template"]) == "chatml"


@pytest.mark.parametrize(
    "repository, layout",
    [("HuggingFaceTB/SmolLM3-3B", "smollm3"), ("ibm-granite/granite-4.0-350m", "granite")],
)
def test_the_authors_own_template(ullm, repository, layout):
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    try:
        url = f"{hub}/{repository}/resolve/main/chat_template.jinja"
        with urllib.request.urlopen(url, timeout=60) as file:
            template = file.read().decode()
    except OSError as error:
        pytest.skip(f"{repository} cannot be downloaded: {error}")
    assert check(ullm, template) == layout
