"""JSON from a model that picks its tokens at random, checked by the jsonschema library."""

import itertools
import json
import random
import re
from collections import Counter

import jsonschema
from support.chain import write_chain
from support.serve import CHAT, serving, user

NAMES = ["a", "ab", "name", "", "é", 'q"', "back\\slash", "\x7f\n", "🙂", "type", "$ref"]
VALUES = [*NAMES, 0, 1, 12, -1.5, 1e-7, True, False, None, [], [1, "a"], {"a": None}]

# Tokens that span the parts of JSON, or split its escapes and characters.
MARKS = ['"', ",", "▁", ":", "{", "}", "[", "]", "1", "\\"]
WORDS = ["".join(marks) for marks in itertools.product(MARKS, repeat=2)]
WORDS += [f'{start}"{end}' for start in "aé." for end in ["", ",", "}", "]", ":", ",▁", '▁"']]
WORDS += ["true", "null", "fal", "\\u", "\\ud83d", "\\ude42", "00", "0.", "e-", "é", "🙂", "name"]
RANDOM = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}


def maybe(chance, **keywords):
    return {key: value for key, value in keywords.items() if chance.random() < 0.5}


def scalar(chance):
    least = chance.randrange(4)
    low = chance.choice([-1000, -17, -1, 0, 3, 99, 12345]) + chance.choice([0, 0, 0.25, 0.1])
    span = chance.choice([2, 10, 1000])
    bounds = {
        chance.choice(["minimum", "exclusiveMinimum"]): low,
        chance.choice(["maximum", "exclusiveMaximum"]): low + span,
    }
    return chance.choice(
        [
            {"type": "string"} | maybe(chance, minLength=least, maxLength=least + span),
            {"type": "integer"} | maybe(chance, **bounds),
            {"type": "number"} | maybe(chance, **bounds),
            {"type": chance.sample(["null", "boolean", "string", "number", "array", "object"], 2)},
            {"enum": chance.sample(VALUES, chance.randint(1, 5))},
            {"enum": ["a", *chance.sample(VALUES[1:], 4)], "type": "string"},
            {"const": chance.choice(VALUES), "description": "ignored"},
            {},
        ]
    )


def schema_of(chance, depth, references):
    def inner():
        return schema_of(chance, depth - 1, references)

    kind = chance.randrange(7) if depth > 0 else 0
    if kind == 0:
        return scalar(chance)
    if kind == 1:
        least = chance.randrange(3)
        counts = maybe(chance, minItems=least, maxItems=least + chance.randrange(3))
        return {"type": "array"} | counts | maybe(chance, items=inner(), prefixItems=[inner()])
    if kind == 2:
        return {"anyOf": [inner() for _ in range(chance.randint(1, 3))]}
    if kind == 3:
        return {"anyOf": [{"$ref": chance.choice(references)}, {"type": "null"}]}
    if kind == 4:
        return {"type": "object", "additionalProperties": inner()} | maybe(chance, required=["a"])
    names = chance.sample(NAMES, chance.randint(1, 4))
    return {
        "type": "object",
        "properties": {name: inner() for name in names},
        "required": chance.sample(names, chance.randint(0, len(names))),
    } | maybe(chance, additionalProperties=False)


def random_schema(seed):
    """A reference is always inside an array or an object, where a validator can follow it."""
    chance = random.Random(seed)
    references = ["#/$defs/pair"]
    pair = {"type": "object", "properties": {"x": schema_of(chance, 2, [*references, "#"])}}
    return schema_of(chance, 3, references) | {"$defs": {"pair": pair}}


def test_random_schemas(ullm, tmp_path):
    model = write_chain(tmp_path, {}, gain=0.01, words=sorted(set(WORDS)))
    reasons, texts = Counter(), set()
    with serving(ullm, model) as server:
        for seed in range(400):
            schema = random_schema(seed)
            wanted = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
            # The second has no limit but the context.
            for limit in (200, None):
                body = {"response_format": wanted, "seed": seed, "max_tokens": limit} | RANDOM
                response = server.post(CHAT, messages=[user("Hi")], **body)
                assert response.status == 200, (schema, response.text)
                (choice,) = response.json()["choices"]
                text = choice["message"]["content"]
                assert jsonschema.Draft202012Validator(schema).is_valid(json.loads(text)), (
                    seed,
                    text,
                )
                reasons[choice["finish_reason"]] += 1
                texts.add(text)
    assert reasons["stop"] > 400 and reasons["length"] > 5 and len(texts) > 250, reasons


ATOMS = ["a", "b", "é", ".", "[a-c]", "[^a]", "[^\\w.]", "\\d", "\\w", "\\W", "\\S", "\\.", '"']
FORMATS = ["date", "email", "ipv4", "ipv6", "uuid"]


def pattern_of(chance, depth=2):
    def term():
        inner = depth > 0 and chance.random() < 0.3
        atom = f"({pattern_of(chance, depth - 1)})" if inner else chance.choice(ATOMS)
        return atom + chance.choice(["", "", "?", "{2}", "{1,3}"] + ([] if inner else ["*", "+"]))

    ways = [
        "".join(term() for _ in range(chance.randint(1, 3))) for _ in range(chance.randint(1, 2))
    ]
    ends = [chance.choice(["", anchor, anchor]) if depth == 2 else "" for anchor in "^$"]
    return ends[0] + "|".join(ways) + ends[1]


def combined(chance, depth):
    """Keywords that meet on one value, so that many of these schemas have no value."""

    def inner():
        return combined(chance, depth - 1)

    def members():
        return {name: inner() for name in chance.sample("abc", 2)}

    low = chance.choice([-3, 0, 2e-7, 5, 3e20])
    kinds = [
        lambda: (
            {"type": "string", "pattern": pattern_of(chance)}
            | maybe(chance, minLength=3, maxLength=6)
        ),
        lambda: {"type": "string", "format": chance.choice(FORMATS)},
        lambda: {"type": "number"} | maybe(chance, exclusiveMinimum=low, maximum=low * 2 + 1e-6),
        lambda: (
            {"type": "integer", "multipleOf": chance.choice([2, 7, 50])} | maybe(chance, minimum=9)
        ),
        lambda: (
            {"enum": chance.sample(VALUES, 6)} | maybe(chance, pattern="a", minimum=1, minItems=1)
        ),
        lambda: (
            {"properties": members()}
            | maybe(chance, required=[chance.choice("abc")], minProperties=1, maxProperties=1)
        ),
        lambda: (
            {"type": "object", "patternProperties": {"^a": inner(), "b": inner()}}
            | maybe(
                chance, additionalProperties=False, propertyNames={"maxLength": 2}, minProperties=1
            )
        ),
        lambda: {"type": "array", "items": inner(), "maxItems": 2},
        lambda: (
            {chance.choice(["oneOf", "allOf", "anyOf"]): [inner(), inner()]}
            | (inner() if chance.random() < 0.3 else {})
        ),
        lambda: {
            "type": "object",
            "properties": members(),
            "oneOf": [{"required": [name]} | maybe(chance, properties=members()) for name in "ab"],
        },
        lambda: inner() | {"not": inner()},
    ]
    return chance.choice(kinds[5:] if depth == 2 else kinds if depth > 0 else kinds[:5])()


def test_combined_keywords(ullm, tmp_path):
    model = write_chain(tmp_path, {}, gain=0.01, words=sorted(set(WORDS)))
    accepted = 0
    with serving(ullm, model) as server:
        for seed in range(300):
            schema = combined(random.Random(seed), 2)
            wanted = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
            body = {"response_format": wanted, "seed": seed, "max_tokens": 200} | RANDOM
            response = server.post(CHAT, messages=[user("Hi")], **body)
            if response.status == 400:
                assert re.search("no value|'oneOf' or 'not'|too large", response.text), schema
                continue
            accepted += 1
            text = response.json()["choices"][0]["message"]["content"]
            # A value that the schema lists is written whatever its format.
            checker = None if "enum" in str(schema) else jsonschema.FormatChecker()
            jsonschema.validate(json.loads(text), schema, format_checker=checker)
    assert accepted > 220
