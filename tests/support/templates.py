"""Chat templates in jinja2, set up as transformers sets it up, and in tests/chat/probe.cpp."""

import functools
import json
from datetime import UTC, datetime

import pytest

from support.program import Program

jinja2 = pytest.importorskip("jinja2")
sandbox = pytest.importorskip("jinja2.sandbox")
extensions = pytest.importorskip("jinja2.ext")

NOW = datetime(2025, 3, 7, 23, 59, 5, tzinfo=UTC)
END = "CONTINUE_FINAL_MESSAGE_TAG "


class Raised(Exception):
    """From raise_exception()."""


class Generation(extensions.Extension):  # type: ignore[name-defined]
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser):
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(["name:endgeneration"], drop_needle=True))


def raise_exception(message):
    raise Raised(message)


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@functools.cache
def compiled(template):
    environment = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, extensions.loopcontrols]
    )
    environment.filters["tojson"] = tojson
    environment.globals |= {"raise_exception": raise_exception, "strftime_now": NOW.strftime}
    return environment.from_string(template)


def render(template, messages, tools=None, variables=None):
    """A last message of the assistant's is continued."""
    messages = [
        m | {"thinking": m["reasoning_content"]} if "reasoning_content" in m else m
        for m in messages
    ]
    last = messages[-1]
    continues = last["role"] == "assistant"
    if continues:
        messages[-1] = last | {"content": last["content"] + END}
    given = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "documents": None}
    given |= {"enable_thinking": False, "tools": tools, **(variables or {})}
    text = compiled(template).render(given, messages=messages, add_generation_prompt=not continues)
    if not continues:
        return text
    if last["content"].strip() not in text:
        raise ValueError("the last message is not in the text")
    at = text.rindex(END.strip())
    return text[:at] if text.startswith(END, at) else text[:at].rstrip()


def ask(ullm, template, requests, pieces=()):
    probe = Program(ullm.runner, ullm.path.parents[1] / "tests/chat_probe")
    question = {"template": template, "requests": requests, "pieces": list(pieces)}
    return json.loads(probe(input=json.dumps(question | {"date": int(NOW.timestamp())}).encode()))
