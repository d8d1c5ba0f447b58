"""Tool calls under real chat templates, from a model that picks its tokens at random."""

import json

import jsonschema
import pytest
from pydantic import BaseModel, Field
from support.chain import SPACE, byte, write_chain
from support.serve import CHAT, serving, user
from support.tokenizer_peers import llama_cpp_source
from test_json_schema import RANDOM

TEMPLATES = [
    "Qwen-Qwen2.5-7B-Instruct",
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use",
    "meta-llama-Llama-3.2-3B-Instruct",
    "mistralai-Mistral-Nemo-Instruct-2407",
    "ibm-granite-granite-3.3-2B-Instruct",
    "LFM2-8B-A1B",
    "LFM2.5-Instruct",
]


class Place(BaseModel):
    city: str = Field(max_length=8)
    code: str | None = Field(pattern=r"^[A-Z'\"]{2}\d$")


class Forecast(BaseModel):
    places: list[Place] = Field(min_length=1, max_length=2, description="Where")
    hourly: bool = Field(description="By the hour")
    step: float = Field(gt=0, lt=0.001, description="In degrees")


def tool(parameters):
    function = {"name": "weather", "description": "The forecast", "parameters": parameters}
    return {"tools": [{"type": "function", "function": function}], "tool_choice": "required"}


def model_with(name, folder, **options):
    template = (llama_cpp_source() / f"models/templates/{name}.jinja").read_text()
    return write_chain(folder, {}, context=4096, template=template, **options)


@pytest.mark.parametrize("name", TEMPLATES)
def test_calls_keep_to_their_schema_and_go_back(ullm, tmp_path, name):
    schema = Forecast.model_json_schema()
    with serving(ullm, model_with(name, tmp_path, gain=0.01)) as server:
        for seed in range(5):
            options = tool(schema) | RANDOM | {"seed": seed, "max_tokens": 600}
            message = server.chat(user("Hi"), **options)["choices"][0]["message"]
            assert message["content"] is None and message["tool_calls"]
            for call in message["tool_calls"]:
                jsonschema.validate(json.loads(call["function"]["arguments"]), schema)
            ids = [call["id"] for call in message["tool_calls"]]
            results = [{"role": "tool", "tool_call_id": id, "content": "21"} for id in ids]
            server.chat(user("Hi"), message, *results, **options | {"max_tokens": 1})


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_template_writes_a_call_as_the_model_had_to(ullm, tmp_path, name):
    days = {"type": "integer", "const": 3, "description": "How many"}
    options = tool({"type": "object", "properties": {"days": days}, "required": ["days"]})
    # No blank is written that the grammar does not need, and no <think>.
    options["logit_bias"] = {byte(" "): -100, SPACE: -90, byte("\n"): -100, byte("<"): -20}
    options["logit_bias"][byte("t")] = -20
    options |= {"temperature": 0, "parallel_tool_calls": False}
    with serving(ullm, model_with(name, tmp_path, gain=0.01)) as server:
        first = server.chat(user("Hi"), **options)
        message = first["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "21"}
        second = server.chat(user("Hi"), message, result, **options)["usage"]
    # Mistral's template puts an id before the last two brackets.
    assert second["prompt_tokens_details"]["cached_tokens"] >= first["usage"]["total_tokens"] - 2


@pytest.mark.parametrize(
    "name, words", [("google-gemma-2-2b-it", "has no tools"), ("Qwen3-Coder", "cannot read")]
)
def test_other_templates_are_refused(ullm, tmp_path, name, words):
    with serving(ullm, model_with(name, tmp_path)) as server:
        response = server.post(CHAT, messages=[user("Hi")], **tool({"type": "object"}))
    assert response.status == 400 and words in response.text
