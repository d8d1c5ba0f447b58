"""The OpenAI routes of `ullm serve`. tests/peers/test_serve_openai.py uses the real client."""

import json

import pytest
from support.serve import CHAT, COMPLETIONS, GREETING, JSON, serving, user, write_greeter


@pytest.fixture(scope="module")
def greeter(tmp_path_factory):
    return write_greeter(tmp_path_factory.mktemp("greeter"))


@pytest.fixture(scope="module")
def server(ullm, greeter):
    with serving(ullm, greeter) as server:
        yield server


@pytest.fixture(scope="module")
def storyteller(ullm, quantised):
    with serving(ullm, quantised, "--max-tokens", 24) as server:
        yield server


def content(reply):
    return reply["choices"][0]["message"]["content"]


def cached(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_health_and_models(server):
    assert server.get("/health").json() == {"status": "ok"}
    (model,) = server.get("/v1/models").json()["data"]
    assert model["id"] == "chain.gguf"
    assert server.get("/v1/models/chain.gguf").json() == model


def test_a_reply(server):
    reply = server.chat(user("Hi"), model="any", unknown=1, n=1, tools=[], stop=None, seed=None)
    assert reply["object"] == "chat.completion"
    assert reply["choices"][0]["message"] == {
        "role": "assistant",
        "content": GREETING,
        "refusal": None,
    }
    assert reply["choices"][0]["finish_reason"] == "stop"
    # A token for each byte, and three markers.
    prompt, completion = len("user\nHi\nassistant\n") + 3, len(GREETING.encode())
    assert reply["usage"]["completion_tokens"] == completion
    assert reply["usage"]["prompt_tokens"] in (prompt, prompt + 1)
    assert reply["usage"]["total_tokens"] == reply["usage"]["prompt_tokens"] + completion


def test_a_stream_has_comments_while_the_prompt_is_read(server):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    response = server.post(CHAT, messages=[user("long " * 40)], **options)
    assert response.headers.get_content_type() == "text/event-stream"
    assert response.text.count("\n: read ") >= 2
    first, *middle, last, usage = response.events()
    assert first["choices"][0]["delta"]["role"] == "assistant"
    pieces = [event["choices"][0]["delta"]["content"] for event in middle]
    assert "".join(pieces) == GREETING and len(pieces) > 1
    assert last["choices"][0]["finish_reason"] == "stop"
    assert all(event["usage"] is None for event in (first, *middle, last))
    assert usage["choices"] == [] and usage["usage"]["completion_tokens"] == 6


@pytest.mark.parametrize(
    "body, text, reason",
    [
        ({"max_tokens": 2}, "<b", "length"),
        ({"max_completion_tokens": 3}, "<b>", "length"),
        ({"stop": ">&"}, "<b", "stop"),
        ({"stop": ["x", "é", ""]}, "<b>&", "stop"),
    ],
)
def test_a_reply_can_be_cut(server, body, text, reason):
    reply = server.chat(user("Hi"), **body)
    assert (content(reply), reply["choices"][0]["finish_reason"]) == (text, reason)


def test_a_plain_completion(server):
    reply = server.post(COMPLETIONS, prompt="z", max_tokens=3).json()
    assert (reply["object"], reply["choices"][0]["text"]) == ("text_completion", "zzz")
    events = server.post(COMPLETIONS, prompt=["<"], stream=True).events()
    assert "".join(event["choices"][0]["text"] for event in events) == GREETING[1:]
    full = server.post(COMPLETIONS, prompt="z" * 500).json()
    assert full["choices"][0]["finish_reason"] == "length"


def test_messages_in_other_forms_give_the_same_prompt(server):
    plain = server.chat({"role": "system", "content": "S"}, user("a\nb\n\nc"))
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    other = server.chat({"role": "developer", "content": "S"}, user(parts), user("c"))
    assert (
        cached(other) == plain["usage"]["prompt_tokens"] - 1 == other["usage"]["prompt_tokens"] - 1
    )
    opening = {"role": "assistant", "content": None}
    assert content(server.chat(opening, user("Hi"))) == GREETING


@pytest.mark.parametrize(
    "member, value, saying",
    [
        ("n", 17, "at most 16"),
        ("tools", [{"type": "function"}], "name"),
        ("tool_choice", "required", "'tool_choice'"),
        ("logprobs", 21, "'logprobs'"),
        ("top_logprobs", 2, "needs 'logprobs'"),
        ("presence_penalty", 2.5, "'presence_penalty'"),
        ("logit_bias", {"1": 101}, "100"),
        ("logit_bias", {"cat": 1}, "'cat'"),
        ("logit_bias", {"262": 1}, "'262'"),
        ("grammar", 'root ::= "a"', "'grammar'"),
        ("guided_regex", "a", "'guided_regex'"),
        ("mirostat", 2, "'mirostat'"),
        ("web_search_options", {}, "'web_search_options'"),
        ("prompt", "a", "'prompt'"),
        ("reasoning_effort", "high", "thinking"),
        ("add_generation_prompt", False, "'add_generation_prompt'"),
        ("continue_final_message", True, "'continue_final_message'"),
        ("temperature", -1, "'temperature'"),
        ("top_p", "high", "'top_p'"),
        ("max_tokens", 0, "'max_tokens'"),
        ("seed", 1.5, "'seed'"),
        ("stop", {"a": "b"}, "'stop'"),
        ("stop", ["a"] * 17, "16"),
        ("truncation", "middle", "'truncation'"),
        ("stream", "yes", "'stream'"),
        ("messages", None, "'messages'"),
        ("messages", ["Hi"], "role"),
        ("messages", [{"role": "function", "content": "1"}], "'function'"),
        ("messages", [{"role": "system", "content": "b"}], "must have"),
        ("messages", [user([{"type": "image_url"}])], "'image_url'"),
        ("response_format", {"type": "xml"}, "'xml'"),
        ("response_format", {"type": "json_schema"}, "schema"),
        (
            "response_format",
            {"type": "json_schema", "json_schema": {"schema": {"contains": {"const": 1}}}},
            "'contains'",
        ),
    ],
)
def test_a_member_is_refused_by_name(server, member, value, saying):
    response = server.post(CHAT, **{"messages": [user("Hi")], member: value})
    error = response.json()["error"]
    assert (response.status, error["param"]) == (400, member)
    assert saying in error["message"] and error["type"] == "invalid_request_error"


@pytest.mark.parametrize(
    "body, saying",
    [("", "empty"), ("{", "JSON"), ("[]", "object"), ("[" * 100_000, "limit of 64")],
    ids=range(4),
)
def test_a_bad_body_is_refused(server, body, saying):
    response = server.request("POST", CHAT, body, JSON)
    assert response.status == 400 and saying in response.json()["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_messages_that_outgrow_the_context_are_refused(server, stream):
    old = [user("a" * 300), {"role": "assistant", "content": "b" * 300}]
    for messages in ([user("a" * 900_000)], [*old, user("Hi")]):
        response = server.post(CHAT, messages=messages, stream=stream)
        assert response.status == 400
        assert response.json()["error"]["code"] == "context_length_exceeded"


def test_truncation_drops_old_turns(server):
    old = [user("a" * 300), {"role": "assistant", "content": "b" * 300}]
    cut, alone = server.chat(*old, user("Hi"), truncation="auto"), server.chat(user("Hi"))
    assert content(cut) == GREETING
    assert cut["usage"]["prompt_tokens"] == alone["usage"]["prompt_tokens"]


def test_a_system_message_stays_where_it_is(server):
    start, system = [user("Where?"), {"role": "assistant", "content": "Here."}], {"role": "system"}
    server.chat(*start, user("Hi"))
    reply = server.chat(*start, system | {"content": "Be brief."}, user("Hi"))
    assert cached(reply) > len("user\nWhere?\nassistant\nHere.\n")


def test_a_seed_gives_the_text_of_chat(ullm, quantised, storyteller):
    def text(**body):
        return content(storyteller.chat(user("Once upon a time"), temperature=1, **body))

    flags = ["--max-tokens", 24, "--threads", 1, "-t", 1, "-s", 7]
    assert (
        text(seed=7).strip() == ullm("chat", quantised, *flags, input=b"Once upon a time\n").strip()
    )
    assert text(seed=0) == text(seed=0) != text(seed=7)
    assert len({text() for _ in range(4)}) > 1


@pytest.mark.parametrize("draft", ["none", "model"])
def test_guesses_do_not_change_the_text(ullm, quantised, storyteller, draft):
    flags = ["--max-tokens", 24, "--draft", quantised if draft == "model" else draft]
    with serving(ullm, quantised, *flags) as server:
        for body in ({}, {"response_format": {"type": "json_object"}}):
            ours, usual = (
                each.chat(user("Once"), seed=5, **body) for each in (server, storyteller)
            )
            assert content(ours) == content(usual)


def take_turns(server, people):
    """How many tokens of the last turn were read again, for each turn after the first."""
    system = {"role": "system", "content": "A prompt that everybody shares. " * 4}
    chats, totals, again = [[system] for _ in range(people)], [0] * people, []
    for turn in range(3):
        for person, chat in enumerate(chats):
            chat.append(user(f"{person} says {turn}"))
            reply = server.chat(*chat)
            chat.append(reply["choices"][0]["message"])
            if turn > 0:
                again.append(totals[person] - cached(reply))
            totals[person] = reply["usage"]["total_tokens"]
    return again


def test_people_who_take_turns_pay_only_for_their_new_message(server):
    assert take_turns(server, 3) == [0] * 6


def test_the_caches_keep_to_their_budget(ullm, greeter):
    with serving(ullm, greeter, "--cache-memory", 0) as server:
        assert min(take_turns(server, 2)) > 0


def test_a_new_conversation_copies_a_shared_start_and_gets_the_same_text(ullm, quantised):
    system = {"role": "system", "content": "Once upon a time there was a king. " * 3}
    flags, replies = ["--max-tokens", 16, "-t", 1, "-s", 3], []
    for questions in (["Who?"], ["Where?", "Who?"]):
        with serving(ullm, quantised, *flags) as server:
            replies.append([server.chat(system, user(text)) for text in questions][-1])
    alone, second = replies
    assert cached(alone) == 0 and cached(second) > second["usage"]["prompt_tokens"] / 2
    assert content(alone) == content(second)


@pytest.mark.parametrize("limit", [2, 5, 24])
def test_json_parses_even_at_the_token_limit(storyteller, limit):
    body = {"response_format": {"type": "json_object"}, "max_tokens": limit, "temperature": 2}
    for seed in range(1, 4):
        assert isinstance(
            json.loads(content(storyteller.chat(user("Hi"), seed=seed, **body))), dict
        )


def test_json_follows_its_schema(server):
    members = {"z": {"enum": ["é", "ü"]}, "a": {"items": {"type": "boolean"}, "minItems": 2}}
    schema = {"properties": members, "required": ["a", "z"]}
    wanted = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    value = json.loads(content(server.chat(user("Hi"), response_format=wanted, max_tokens=60)))
    assert list(value) == ["z", "a"] and value["z"] in "éü"
    assert len(value["a"]) >= 2 and all(isinstance(item, bool) for item in value["a"])


def test_a_wrong_command_line_is_refused(ullm, greeter, server):
    for origin in ("localhost:3000", "http://localhost/app", "null"):
        ullm.refuses("serve", greeter, "--allow-origin", origin, saying=[origin], status=2)
    ullm.refuses("serve", greeter, "--host", "127.0.1", saying=["--host", "IPv4"], status=2)
    ullm.refuses("serve", greeter, "--port", 65536, saying=["--port"], status=2)
    ullm.refuses("serve", greeter, "--api-key", "", saying=["--api-key"], status=2)
    ullm.refuses("serve", greeter, "--port", server.port, saying=[server.port, "in use"])
