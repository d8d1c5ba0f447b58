"""Valid inputs for the targets in fuzz_targets.cpp to start from."""

import json

from support.serve import CHAT, COMPLETIONS, post_bytes, user

NODE = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 1, "maxLength": 8, "title": "Name"},
        "next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]},
    },
    "required": ["name"],
    "additionalProperties": False,
}
SCHEMAS = {
    "recursive": {"allOf": [{"$ref": "#/$defs/node"}], "$defs": {"node": NODE}},
    "numbers": {"type": ["integer", "number"], "exclusiveMinimum": -12.5, "maximum": 300},
    "array": {"prefixItems": [{"const": [1]}], "items": {"enum": ["é", 2]}, "minItems": 2},
    "dictionary": {"additionalProperties": {"type": "boolean"}},
}


def json_schema_seeds():
    return [(name, json.dumps(schema).encode()) for name, schema in SCHEMAS.items()]


def http_request_seeds():
    chat = {
        "messages": [{"role": "developer", "content": None}, user([{"type": "text", "text": "a"}])],
        "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMAS["array"]}},
        "stream_options": {"include_usage": True},
        "logit_bias": {"5": -1},
        "logprobs": True,
    }
    completion = {"prompt": ["a"], "stop": ["b"], "max_tokens": 5, "seed": 7, "top_p": 0.5, "n": 1}
    return {
        "chat": post_bytes(CHAT, chat),
        "completion": post_bytes(COMPLETIONS, completion),
        "markdown": b"GET /?a=%23+H%0A1.+**a+_b_**%0A++-+`c`%0A```%0A%3C%0A``` HTTP/1.0\r\n\r\n",
        "page": b"GET /?chat=12ab HTTP/1.0\r\nAuthorization: Basic YTpr\r\n\r\n",
        "form": b"POST / HTTP/1.1\r\nHost: localhost:80\r\nOrigin: http://localhost:80\r\n"
        b"Authorization: Bearer k\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"9;a=b\r\nmessage=%\r\n10\r\n3Cb+%C3%A9%0D%0A\r\n0\r\nA: b\r\n\r\n",
    }.items()
