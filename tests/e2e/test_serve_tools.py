"""Tool calls as they go over the wire. tests/peers has a real model and real clients."""

import json

import pytest
from support.serve import CHAT, serving, user, write_greeter, write_speaker

# The prompt ends in ">" after a result, so that the model then answers.
TEMPLATE = """{% if tools %}<|im_start|>system
{{ tools | tojson }} Call them in <tool_call></tool_call>.<|im_end|>{% endif %}
{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}{% for call in m.tool_calls %}{{ '' if loop.first else '\\n' }}<tool_call>
{{ call.function | tojson }}
</tool_call>{% endfor %}<|im_end|>{% endfor %}
<|im_start|>assistant{{ '>' if messages[-1].role == 'tool' else '\\n' }}"""
WORDS = [
    "<tool_call>\n",
    '{"name": "weather", ',
    '"arguments": {"city": "Os',
    'lo"}}\n</tool_call>',
    '\n<tool_call>\n{"name": "time", ',
    '"arguments": {}}\n</tool_call>',
]
CITY = {"properties": {"city": {"enum": ["Oslo", "Rome"]}}, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": CITY}},
    {"type": "function", "function": {"name": "time"}},
]
WEATHER, TIME = ("weather", {"city": "Oslo"}), ("time", {})


@pytest.fixture(scope="module")
def server(ullm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("caller")
    with serving(ullm, write_speaker(folder, *WORDS, template=TEMPLATE, then=["Cold."])) as server:
        yield server


def calls(message):
    functions = [call["function"] for call in message.get("tool_calls", [])]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def test_calls_and_their_results(server):
    first = server.chat(user("Hi"), tools=TOOLS)
    (choice,) = first["choices"]
    message = choice["message"]
    assert (choice["finish_reason"], message["content"]) == ("tool_calls", None)
    assert calls(message) == [WEATHER, TIME]
    ids = {call["id"] for call in message["tool_calls"]}
    results = [{"role": "tool", "tool_call_id": each, "content": "-3"} for each in ids]
    second = server.chat(user("Hi"), message, *results, tools=TOOLS)
    assert len(ids) == 2 and second["choices"][0]["message"]["content"] == "Cold."
    assert second["choices"][0]["finish_reason"] == "stop"
    cached = second["usage"]["prompt_tokens_details"]["cached_tokens"]
    assert cached >= first["usage"]["prompt_tokens"]


def test_a_stream_names_each_call_once(server):
    body = {"messages": [user("Hi")], "tools": TOOLS, "seed": 1}
    *events, last = server.post(CHAT, stream=True, **body).events()
    joined = []
    for event in events:
        for piece in event["choices"][0]["delta"].get("tool_calls", []):
            if piece.pop("index") == len(joined):
                joined.append(piece)
            else:
                assert list(piece) == ["function"] and list(piece["function"]) == ["arguments"]
                joined[-1]["function"]["arguments"] += piece["function"]["arguments"]
    assert last["choices"][0]["finish_reason"] == "tool_calls"
    assert joined == server.post(CHAT, **body).json()["choices"][0]["message"]["tool_calls"]


def test_every_tool_choice(server):
    def ask(*more, **body):
        reply = server.chat(user("Hi"), *more, tools=TOOLS, max_tokens=80, **body)
        return calls(reply["choices"][0]["message"])

    time = {"type": "function", "function": {"name": "time"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [time]}}
    result = {"role": "tool", "content": "-3"}
    assert ask(tool_choice="none") == ask(result, tool_choice="auto") == []
    assert ask(result, tool_choice="required") != []
    assert ask(parallel_tool_calls=False) == [WEATHER]
    for choice in (time, allowed):
        assert {name for name, _ in ask(tool_choice=choice)} == {"time"}

    unknown = {"type": "function", "function": {"name": "tide"}}
    error = server.post(CHAT, messages=[user("Hi")], tools=TOOLS, tool_choice=unknown).json()
    assert error["error"]["param"] == "tool_choice" and "tide" in error["error"]["message"]


def test_a_model_without_tools_says_so(ullm, tmp_path):
    with serving(ullm, write_greeter(tmp_path)) as server:
        response = server.post(CHAT, messages=[user("Hi")], tools=TOOLS, stream=True)
    assert response.status == 400 and "tools" in response.json()["error"]["message"]
