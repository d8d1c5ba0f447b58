"""Schemas that people wrote, from JSONSchemaBench, and JSON from a model that picks at random.

ULLM_TEST_SCHEMA_BENCH names a clone of https://github.com/guidance-ai/jsonschemabench.
"""

import json
import os
import random
import time
from pathlib import Path

import jsonschema
import pytest
from support.chain import write_chain
from support.serve import CHAT, serving, user
from test_json_schema import RANDOM, WORDS

SETS = ["Glaiveai2K", "Snowplow", "Kubernetes", "Github_trivial", "Github_easy", "Github_medium"]


@pytest.mark.full
def test_a_sample_is_accepted_quickly_and_obeyed(ullm, tmp_path):
    clone = os.environ.get("ULLM_TEST_SCHEMA_BENCH") or pytest.skip(
        "ULLM_TEST_SCHEMA_BENCH is not set"
    )
    chance = random.Random(1)
    paths = [
        p for name in SETS for p in chance.sample(sorted(Path(clone, "data", name).iterdir()), 50)
    ]
    model = write_chain(tmp_path, {}, gain=0.01, words=sorted(set(WORDS)), context=4096)
    accepted, slowest = 0, 0
    with serving(ullm, model) as server:
        for path in paths:
            schema = json.loads(path.read_text())
            wanted = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
            body = {"messages": [user("Hi")], "response_format": wanted} | RANDOM
            start = time.monotonic()
            response = server.post(CHAT, max_tokens=1, **body)
            slowest = max(slowest, time.monotonic() - start)
            if response.status == 400:
                print(path.name, response.json()["error"]["message"])
                continue
            accepted += 1
            draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
            validator = draft(schema, format_checker=jsonschema.FormatChecker())
            for seed in range(3):
                response = server.post(CHAT, max_tokens=1500, seed=seed, **body)
                assert response.status == 200, (path, response.text)
                text = response.json()["choices"][0]["message"]["content"]
                assert validator.is_valid(json.loads(text)), (path, text)
    print(f"{accepted} of {len(paths)} accepted; the slowest took {slowest:.2f} s")
    assert accepted >= 0.88 * len(paths) and slowest < 1
