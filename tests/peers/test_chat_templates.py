"""Real chat templates, against what jinja2 renders from them."""

import ast
import json
import os
import random
import re
import urllib.request
import zipfile
from pathlib import Path

import pytest
from support.templates import Raised, ask, render
from support.tokenizer_peers import download, llama_cpp_source, smollm2


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def requests(say=lambda text: text):
    """Every kind of conversation. Each string that a user could supply goes through `say`."""
    properties = {
        say("city"): {
            "type": "string",
            "description": say('Its name, as in "Zürich" or it\'s <b>'),
        },
        "unit": {"type": "string", "description": say("The unit"), "enum": [say("C"), say("F")]},
        "days": {"type": "array", "description": say("From today"), "items": {"type": "integer"}},
        "hourly": {"type": "boolean", "description": say("By the hour"), "default": False},
    }
    schema = {"type": "object", "properties": properties, "required": [say("city")]}
    function = {"name": say("weather"), "description": say("The\nforecast"), "parameters": schema}
    tools = [{"type": "function", "function": function}]
    arguments = {say("city"): say('L\'Aquila "é"\n'), "days": [1, 2.5], "hourly": True}
    arguments |= {"near": {say("x"): None, "y": 1e-5}}
    ids = [say("call00001"), say("call00002")]
    called = {"name": say("weather"), "arguments": arguments}
    calls = [{"id": id, "type": "function", "function": called} for id in ids]
    results = [
        {"role": "tool", "content": say('{"c": 21}'), "name": say("weather"), "tool_call_id": id}
        for id in ids
    ]
    hello, bye = user(say("Who's there?")), user(say("Thanks!\n\nBye"))
    reply = assistant(say("Only me, 株式会社."))
    thought = assistant(say("Me."), reasoning_content=say("\nThey knock.\n"))
    talks = [
        [hello],
        [hello, reply, bye],
        [user(say("padded\u3000\n")), assistant(say("\n\nreply ")), user(say("\tagain  "))],
        [hello, thought, bye],
        [hello, assistant(f"<think>\n{say('They knock.')}\n</think>\n\n{say('Me.')}"), bye],
        [hello, assistant(say("It is "))],
        [hello, reply, bye, thought],
        [reply, bye],
        [hello, reply, system(say("Now in prose.")), bye],
    ]
    tool_talks = [
        [hello],
        [hello, assistant("", tool_calls=calls[:1]), results[0]],
        [hello, thought | {"tool_calls": calls}, *results, reply, bye],
    ]
    thinking = {"enable_thinking": True, "reasoning_effort": say("high")}
    for start in ([], [system(say("Answer in verse.\n\nBe brief. "))]):
        yield from ({"messages": start + talk} for talk in talks)
        yield from ({"messages": start + talk, "tools": tools} for talk in tool_talks)
        yield {"messages": [*start, hello, thought, bye], "variables": thinking}


def folded(messages):
    """With the system's messages at the head of the user's, and a turn before a greeting."""
    turns = [user("")]
    for message in messages:
        if message["role"] not in ("system", "user"):
            turns.append(message)
            continue
        before = turns.pop()["content"] if turns[-1]["role"] == "user" else ""
        turns.append(user("\n\n".join(filter(None, [before, message["content"]]))))
    return turns


def expected(template, request):
    """jinja2's text or None, for the first form of the conversation that the template takes."""
    messages = request["messages"]
    forms = [messages]
    if [m["role"] for m in messages[:2]] == ["system", "user"]:
        forms.append(messages[:1] + folded(messages[1:]))
    forms.append(folded(messages))
    wanted = [m["content"][:12] for m in messages if m["role"] == "system"]
    for form in forms:
        try:
            text = render(template, **request | {"messages": form})
        except Raised:
            continue
        except Exception:  # noqa: BLE001
            return None
        if form is forms[-1] or all(words in text for words in wanted):
            return text
    return None


def comparable(template):
    """Where a template ignores calls, we write them into the content: see test_tool_calls.py."""
    return [r for r in requests() if "tool_calls" in template or "tool_calls" not in str(r)]


def compare(ullm, template):
    """How many texts agree, and why we refuse one that jinja2 gives. Other differences fail."""
    agreed, why = 0, None
    asked = comparable(template)
    for request, answer in zip(asked, ask(ullm, template, asked), strict=True):
        text = expected(template, request)
        if "error" not in answer:
            assert answer["text"] == text, request
            agreed += 1
        elif text is not None:
            why = answer["error"]
            assert re.search(r"line \d+: .*'.+' .*not supported", why), request
    return agreed, why


def llama_cpp_templates():
    files = sorted((llama_cpp_source() / "models/templates").glob("*.jinja"))
    source = (llama_cpp_source() / "tests/test-chat-template.cpp").read_text()
    literals = re.findall(r'\.name= \*/ "(.*)",\s*/\* .template_str= \*/ (?:U8C\()?(".*")', source)
    return {f.stem: f.read_text() for f in files} | {n: ast.literal_eval(t) for n, t in literals}


def some_of_llama_cpps():
    return dict(random.Random(1).sample(sorted(llama_cpp_templates().items()), 12))


def more_templates():
    folder = os.environ.get("ULLM_TEST_TEMPLATES") or pytest.skip("ULLM_TEST_TEMPLATES is not set")
    return {file.stem: file.read_text() for file in sorted(Path(folder).glob("*.jinja"))}


@pytest.mark.parametrize("source, share", [(llama_cpp_templates, 0.95), (more_templates, 1)])
def test_templates_give_jinja2s_text_or_are_refused_by_name(ullm, source, share):
    templates = source()
    results, wrong = {}, {}
    for name, template in templates.items():
        try:
            results[name] = compare(ullm, template)
        except AssertionError as difference:
            wrong[name] = str(difference)
    assert not wrong, "\n\n".join(f"{name}: {why[-900:]}" for name, why in wrong.items())
    refused = {name: why for name, (_, why) in results.items() if why}
    texts = sum(agreed for agreed, _ in results.values())
    print(f"{len(templates) - len(refused)} of {len(templates)} agree, in {texts} texts; {refused}")
    print("Neither renders", [name for name, result in results.items() if result == (0, None)])
    assert len(refused) <= (1 - share) * len(templates), refused
    assert texts > 20 * len(templates)


def assert_all_agree(ullm, template):
    assert compare(ullm, template) == (len(comparable(template)), None)


def test_smollm2(ullm):
    config = json.loads((smollm2() / "tokenizer_config.json").read_text())
    assert_all_agree(ullm, config["chat_template"])


def test_zephyr(ullm):
    with zipfile.ZipFile(download("alignment-handbook", "0.3.0")) as wheel:
        source = wheel.read("alignment/data.py").decode()
    assert_all_agree(ullm, ast.literal_eval(re.search("DEFAULT_CHAT_TEMPLATE = (.*)", source)[1]))


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM3-3B", "ibm-granite/granite-4.0-350m"])
def test_the_authors_own_template(ullm, name):
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    try:
        url = f"{hub}/{name}/resolve/main/chat_template.jinja"
        with urllib.request.urlopen(url, timeout=60) as file:
            template = file.read().decode()
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    assert_all_agree(ullm, template)


@pytest.mark.parametrize(
    "source",
    [some_of_llama_cpps, more_templates, pytest.param(llama_cpp_templates, marks=pytest.mark.full)],
)
def test_no_string_of_a_request_becomes_a_control_token(ullm, source):
    """Every tag is a control token here, and each string gets some that no template spells.

    Those must come out as text. The template's own tags, whole and in halves, must give the control
    tokens that the same conversation has with a bracket of each changed.
    """
    foreign = ["<|foreign|>", "[FOREIGN]", "<｜for▁eign｜>"]
    seen = 0
    for name, template in source().items():
        draw = random.Random(name)
        own = sorted(set(re.findall(r"<[^\s<>'\"{}]+>|\[/?[A-Z_]+\]", template)) | {"<s>", "</s>"})
        # A template may look for these in a message, and then rightly write other tokens.
        inert = [
            t
            for t in own
            if not re.search(rf"['\"]{re.escape(t)}['\"]\s*(\)|(not )?in )", template)
        ]
        spellings = {}

        def say(text, draw=draw, inert=inert, spellings=spellings):
            if text not in spellings:
                first, whole, last = draw.choices(inert + foreign, k=3)
                middle = draw.randint(0, len(text))
                spellings[text] = (
                    first[draw.randint(0, 3) :] + text[:middle] + whole + draw.choice(foreign)
                    + text[middle:] + last[: draw.randint(1, 20)]
                )  # fmt: skip
            return spellings[text]

        def harmless(text, say=say):
            return re.sub(r"[<\[\]>]", "!", say(text))

        pieces = [piece for piece in own + foreign if piece not in ("<s>", "</s>", "<unk>")]
        hostile = ask(ullm, template, list(requests(say)), pieces)
        plain = ask(ullm, template, list(requests(harmless)), pieces)
        for got, wanted in zip(hostile, plain, strict=True):
            if "changes the message to be continued" in got.get("error", ""):
                continue  # The template takes tags out of messages itself.
            assert got.get("controls") == wanted.get("controls"), (name, got)
            assert not set(got.get("controls", [])) & set(foreign), (name, got)
            seen += bool(got.get("controls")) and any(tag in got["text"] for tag in foreign)
    assert seen > 15 * len(source())
