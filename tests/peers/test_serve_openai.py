"""`ullm serve` through OpenAI's own client. With --bin and --runner this tests any build."""

import enum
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


def test_errors(client):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="any", messages=[user("Hi")], n=2)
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
