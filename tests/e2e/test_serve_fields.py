"""The members of a request to `ullm serve` that clients send beyond the messages."""

import json
import math
import time

import pytest
from support.chain import CHATML, VOCAB, byte, write_chain
from support.serve import (
    CHAT,
    COMPLETIONS,
    GREETING,
    serving,
    user,
    write_greeter,
    write_speaker,
)

SYSTEM = {"role": "system", "content": "A prompt that is read only once. " * 6}


@pytest.fixture(scope="module")
def greeter(tmp_path_factory):
    return write_greeter(tmp_path_factory.mktemp("greeter"))


@pytest.fixture(scope="module")
def server(ullm, greeter):
    with serving(ullm, greeter) as server:
        yield server


@pytest.fixture(scope="module")
def storyteller(ullm, quantised):
    with serving(ullm, quantised, "--max-tokens", 12, "-t", 1.5, "-s", 5) as server:
        yield server


def message(reply):
    return reply["choices"][0]["message"]


def content(reply):
    return message(reply)["content"]


def cached(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def complete(server, **body):
    response = server.post(COMPLETIONS, **body)
    assert response.status == 200, response.text
    return response.json()


def test_minus_one_turns_a_member_off(server, storyteller):
    assert content(server.chat(user("Hi"), max_tokens=-1, n_predict=-1)) == GREETING
    assert content(server.chat(user("Hi"), n_predict=2)) == GREETING[:2]
    assert len({content(storyteller.chat(user("Once"), seed=-1)) for _ in range(4)}) > 1
    hot = {"temperature": 100, "top_p": 1, "min_p": 0}
    off, zero, default = (storyteller.chat(user("Once"), top_k=k, **hot) for k in (-1, 0, None))
    assert content(off) == content(zero) != content(default)


@pytest.mark.parametrize(
    "body",
    [
        {"json_schema": {"const": [7]}},
        {"guided_json": {"const": [7]}},
        {"guided_json": '{"const": [7]}'},
        {"response_format": {"type": "json_object", "schema": {"const": [7]}}},
    ],
)
def test_a_schema_in_another_servers_spelling_is_enforced(server, body):
    assert json.loads(content(server.chat(user("Hi"), **body))) == [7]
    assert json.loads(complete(server, prompt="z", **body)["choices"][0]["text"]) == [7]


def test_what_a_route_cannot_serve_is_refused(server):
    two = {"json_schema": {}, "response_format": {"type": "json_object"}}
    for body in (two, {"tools": [{}]}, {"messages": [user("Hi")]}, {"echo": True}):
        error = server.post(COMPLETIONS, prompt="z", **body).json()["error"]
        assert error["param"] == next(iter(body))


def test_a_prompt_may_spell_control_tokens(server):
    chat = server.chat(user("Hi"))
    text = complete(server, prompt="<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n")
    assert text["choices"][0]["text"] == GREETING
    assert text["usage"]["prompt_tokens"] - chat["usage"]["prompt_tokens"] in (0, 1)  # BOS


def test_a_last_message_of_the_assistants_is_continued(server):
    assert content(server.chat(user("Hi"), {"role": "assistant", "content": "<b"})) == GREETING[2:]


def test_a_message_may_be_sent_back_with_nulls(server):
    first = server.chat(user("Hi"))
    nulls = dict.fromkeys(["annotations", "tool_calls", "function_call", "audio", "name"])
    second = server.chat(user("Hi"), message(first) | nulls, user("Again"))
    assert cached(second) == first["usage"]["total_tokens"]


def test_penalties_and_bias(ullm, tmp_path):
    """After "z", the logit of "z" is 1.5 above the next, and 3 above any with two other bits."""
    with serving(ullm, write_chain(tmp_path, {byte("z"): byte("z")}, gain=0.75)) as server:

        def run(**body):
            body |= {"prompt": "z", "max_tokens": 6, "temperature": 0, "repeat_penalty": 1}
            text = complete(server, **body)["choices"][0]["text"]
            return len(text) - len(text.lstrip("z"))

        assert (run(), run(presence_penalty=1.4), run(presence_penalty=1.6)) == (6, 6, 1)
        assert (run(frequency_penalty=0.4), run(frequency_penalty=1)) == (4, 2)
        assert (run(logit_bias={byte("z"): -1.4}), run(logit_bias={byte("z"): -1.6})) == (6, 0)


def test_each_choice_takes_the_next_seed(storyteller):
    alone = [storyteller.chat(user("Once"), seed=seed) for seed in (8, 9, 10)]
    texts = [content(reply) for reply in alone]
    reply = storyteller.chat(user("Once"), seed=8, n=3)
    assert [(each["index"], each["message"]["content"]) for each in reply["choices"]] == [
        *enumerate(texts)
    ]
    assert len(set(texts)) > 1
    assert reply["usage"]["prompt_tokens"] == alone[0]["usage"]["prompt_tokens"]
    assert reply["usage"]["completion_tokens"] == sum(
        each["usage"]["completion_tokens"] for each in alone
    )
    streamed = [""] * 3
    for event in storyteller.post(CHAT, messages=[user("Once")], seed=8, n=3, stream=True).events():
        (choice,) = event["choices"]
        streamed[choice["index"]] += choice["delta"].get("content", "")
    assert streamed == texts


def test_log_probabilities_are_those_of_the_model(ullm, tmp_path):
    """A logit falls by twice the gain for each bit in which the id differs from that of "z"."""
    distances = sorted((token ^ byte("z")).bit_count() for token in range(VOCAB))
    total = math.log(sum(math.exp(-2 * bits) for bits in distances))
    expected = pytest.approx([-2 * bits - total for bits in distances[:3]], abs=1e-3)
    model = write_chain(tmp_path, {byte("z"): byte("z"), byte("\n"): byte("z")}, gain=1)
    with serving(ullm, model, "-t", 0, "--max-tokens", 2) as server:
        reply = server.chat(user("Hi"), logprobs=True, top_logprobs=3)
        text = complete(server, prompt="éz", logprobs=3)["choices"][0]["logprobs"]
    first, _ = reply["choices"][0]["logprobs"]["content"]
    assert (first["token"], first["bytes"]) == ("z", [ord("z")])
    assert [entry["logprob"] for entry in first["top_logprobs"]] == expected
    assert (text["tokens"], text["text_offset"]) == (["z", "z"], [2, 3])
    assert list(text["top_logprobs"][0].values()) == expected
    assert text["token_logprobs"][0] == first["logprob"] == first["top_logprobs"][0]["logprob"]


def test_log_probabilities_leave_the_text_alone_and_can_be_streamed(server, storyteller):
    asked = {"logprobs": True, "top_logprobs": 2}
    assert content(storyteller.chat(user("Once"), **asked)) == content(
        storyteller.chat(user("Once"))
    )
    whole = server.chat(user("Hi"), **asked)["choices"][0]["logprobs"]["content"]
    assert bytes(value for entry in whole for value in entry["bytes"]) == GREETING.encode()
    assert whole[-1]["token"] == "bytes:\\xa9"
    events = server.post(CHAT, messages=[user("Hi")], stream=True, **asked).events()
    parts = [event["choices"][0]["logprobs"] for event in events]
    assert [entry for part in parts if part for entry in part["content"]] == whole


def test_thinking_and_template_variables(ullm, tmp_path):
    closed = "{% if enable_thinking is false %}<think>\n\n</think>{% endif %}"
    template = "{{ extra }}" + CHATML + closed
    words = ["<think>", "Hmm", "</think>", "Yes"]
    with serving(ullm, write_speaker(tmp_path, *words, template=template)) as server:
        for body in (
            {"reasoning_effort": "low"},
            {"enable_thinking": True},
            {"chat_template_kwargs": {"enable_thinking": True}, "reasoning_effort": "none"},
        ):
            reply = message(server.chat(user("Hi"), **body))
            assert (reply["reasoning_content"], reply["content"]) == ("Hmm", "Yes")
        for body in ({}, {"reasoning_effort": "none"}):
            plain = server.chat(user("Hi"), **body)
            assert "reasoning_content" not in message(plain)
        longer = server.chat(user("Hi"), chat_template_kwargs={"extra": "123"})
        assert longer["usage"]["prompt_tokens"] == plain["usage"]["prompt_tokens"] + 3


def test_each_request_has_its_own_date(ullm, tmp_path):
    """The template puts the second first, so a later request shares at most a digit."""
    model = write_speaker(tmp_path, "Yes", template="{{ strftime_now('%S') }}" + CHATML)
    with serving(ullm, model) as server:
        server.chat(user("Hi"))
        time.sleep(1)
        assert cached(server.chat(user("Hi"))) <= 1


def test_the_default_system_prompt(ullm, greeter, server):
    def size(server, *messages):
        return server.chat(*messages, user("Hi"))["usage"]["prompt_tokens"]

    own = {"role": "system", "content": "Mine."}
    with serving(ullm, greeter, "--system", SYSTEM["content"]) as other:
        assert (size(other), size(other, own)) == (size(server, SYSTEM), size(server, own))
        assert complete(other, prompt="<")["choices"][0]["text"] == GREETING[1:]


def test_a_prompt_cache_keeps_the_system_prompt_across_restarts(ullm, quantised, tmp_path):
    path = tmp_path / "prompt.cache"
    flags = ["--prompt-cache", path, "--cache-memory", 0, "--max-tokens", 8, "-t", 1, "-s", 3]
    with serving(ullm, quantised, *flags) as server:
        cold = server.chat(SYSTEM, user("Who?"))
        saved = path.read_bytes()
        server.chat(SYSTEM, user("A secret"))
        server.chat({"role": "system", "content": "Short."}, user("Hi"))
    assert path.read_bytes() == saved and path.stat().st_mode & 0o777 == 0o600
    with serving(ullm, quantised, *flags) as server:
        server.chat(user("This takes the only cache."))
        warm = server.chat(SYSTEM, user("Who?"))
    unread = warm["usage"]["prompt_tokens"] - cached(warm)
    assert cached(cold) == 0 and 2 < unread < 20 and content(warm) == content(cold)

    path.write_text("Not a cache")
    ullm.refuses("serve", quantised, *flags, "--port", 0, "--template", "chatml", saying=[path])


def test_the_log_has_a_line_for_each_request_and_none_of_its_text(ullm, greeter):
    with serving(ullm, greeter) as server:
        server.chat(user("secret"))
        usage = server.chat(user("secret"), n=2)["usage"]
        server.post(CHAT, messages=[{"role": "secret"}])
    _, second, refusal = server.log
    prompt = usage["prompt_tokens"]
    assert second.startswith(f"POST '{CHAT}': prompt {prompt} tokens, {prompt - 1} cached, ")
    assert "; reply 12 tokens, " in second and second.endswith("/s; end_token")
    assert refusal == f"POST '{CHAT}': 400 Bad Request"
