"""`ullm serve` through OpenAI's own client. With --bin and --runner this tests any build."""

import enum
import json
import os
from contextlib import contextmanager
from typing import Literal

import openai
import pydantic
import pytest
from support.serve import GREETING, serving, user, write_greeter

KEY = "sesame"


@contextmanager
def client_of(ullm, model, *flags):
    with (
        serving(ullm, model, "--api-key", KEY, *flags) as server,
        openai.OpenAI(
            base_url=f"{server.url}/v1",
            api_key=KEY,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        ) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(ullm, tmp_path_factory):
    with client_of(ullm, write_greeter(tmp_path_factory.mktemp("greeter"))) as client:
        yield client


def conforms(response):
    """The client builds its objects without checking them, so this does."""
    return type(response).model_validate(response.to_dict(), strict=True)


def test_models(client):
    (model,) = client.models.list()
    assert conforms(client.models.retrieve(model.id)).id == "chain.gguf"


def test_two_turns(client):
    first = conforms(client.chat.completions.create(model="any", messages=[user("Hi")]))
    assert first.choices[0].message.content == GREETING
    messages = [user("Hi"), first.choices[0].message, user("Again")]
    second = client.chat.completions.create(model="any", messages=messages)
    assert second.usage.prompt_tokens_details.cached_tokens == first.usage.total_tokens


def test_a_stream_with_comments(client):
    request = {"messages": [user("long " * 40)], "stream_options": {"include_usage": True}}
    for chunk in client.chat.completions.create(model="any", stream=True, **request):
        conforms(chunk)
    with client.chat.completions.stream(model="any", **request) as stream:
        reply = stream.get_final_completion()
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (GREETING, "stop")
    assert reply.usage.completion_tokens == len(GREETING.encode())


def test_plain_completions(client):
    request = {"model": "any", "prompt": "z", "max_tokens": 4}
    assert conforms(client.completions.create(**request)).choices[0].text == "zzzz"
    chunks = client.completions.create(stream=True, **request)
    assert "".join(chunk.choices[0].text for chunk in chunks) == "zzzz"


def test_choices_with_log_probabilities(client):
    request = {"model": "any", "n": 2, "presence_penalty": 0.1, "logit_bias": {"9": -100}}
    chat = request | {"messages": [user("Hi")], "logprobs": True, "top_logprobs": 2}
    whole = conforms(client.chat.completions.create(**chat))
    with client.chat.completions.stream(**chat) as stream:
        streamed = stream.get_final_completion()
    assert [choice.message.content for choice in streamed.choices] == [GREETING] * 2
    assert streamed.choices[1].logprobs.content == whole.choices[1].logprobs.content
    text = conforms(client.completions.create(prompt="z", max_tokens=2, logprobs=0, **request))
    assert text.choices[1].logprobs.tokens == ["z", "z"]


def test_errors(client):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="any", messages=[user("Hi")], n=99)
    assert refusal.value.param == "n"
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Pet(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=8, description="What it answers to")
    kind: Literal["cat", "dog"]
    colour: Colour = pydantic.Field(description="Of its coat")
    weight: float = pydantic.Field(gt=0, le=90)


class Person(pydantic.BaseModel):
    age: int = pydantic.Field(ge=0, lt=130)
    married: bool
    pets: list[Pet] = pydantic.Field(min_length=1, max_length=2)
    place: tuple[int, int]
    height: float | None = None


@pytest.mark.parametrize("seed", range(3))
def test_pydantic_classes(client, seed):
    request = {"messages": [user("Hi")], "temperature": 100, "seed": seed}
    reply = client.chat.completions.parse(model="any", response_format=Person, **request)
    assert isinstance(reply.choices[0].message.parsed, Person)


class City(pydantic.BaseModel):
    name: str
    country: str


def test_smollm2_fills_in_a_class(ullm, smollm2):
    messages = [user("Give the capital of France and its country, as JSON.")]
    with client_of(ullm, smollm2, "-t", 0) as client:
        reply = client.chat.completions.parse(model="any", messages=messages, response_format=City)
    assert reply.choices[0].message.parsed == City(name="Paris", country="France")


QUESTION = "What is the weather in Paris?"
WEATHER = {
    "name": "get_weather",
    "description": "Get the current weather in a city.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    },
}


@pytest.fixture(scope="module")
def granite(ullm):
    model = os.environ.get("ULLM_TEST_GRANITE") or pytest.skip("ULLM_TEST_GRANITE is not set")
    with client_of(ullm, model, "-t", 0, "--max-tokens", 80) as client:
        yield client


@pytest.mark.full
@pytest.mark.parametrize("streams", [False, True])
def test_granite_calls_a_tool_and_uses_its_result(granite, streams):
    def ask(*messages):
        tools = [{"type": "function", "function": WEATHER}]
        request = {"model": "any", "messages": messages, "tools": tools}
        if not streams:
            return conforms(granite.chat.completions.create(**request))
        options = {"include_usage": True}
        with granite.chat.completions.stream(stream_options=options, **request) as stream:
            return stream.get_final_completion()

    first = ask(user(QUESTION))
    (call,) = first.choices[0].message.tool_calls
    assert first.choices[0].finish_reason == "tool_calls" and call.function.name == "get_weather"
    assert json.loads(call.function.arguments) == {"city": "Paris"}

    degrees = 17 + streams  # So that the second case finds nothing of the first in a cache.
    result = {"role": "tool", "tool_call_id": call.id, "content": f"{degrees} degrees and sunny"}
    second = ask(user(QUESTION), first.choices[0].message, result)
    cached = second.usage.prompt_tokens_details.cached_tokens
    print(f"{cached} of {second.usage.prompt_tokens} cached: {second.choices[0].message.content}")
    assert str(degrees) in second.choices[0].message.content
    assert cached >= first.usage.total_tokens


@pytest.mark.full
@pytest.mark.parametrize("streams", [False, True])
def test_granite_as_an_agent_of_pydantic_ai(granite, streams):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    direct = openai.DefaultAsyncHttpxClient(trust_env=False)
    client = openai.AsyncOpenAI(base_url=granite.base_url, api_key=KEY, http_client=direct)
    agent = Agent(OpenAIChatModel("any", provider=OpenAIProvider(openai_client=client)))
    cities = []

    @agent.tool_plain
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "23 degrees and cloudy"

    answer = (
        agent.run_stream_sync(QUESTION).get_output() if streams else agent.run_sync(QUESTION).output
    )
    assert cities == ["Paris"] and "23" in answer
