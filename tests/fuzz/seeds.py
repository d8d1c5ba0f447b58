"""Writes a few small, sound inputs for each fuzz target: python -m fuzz.seeds FOLDER, in tests/."""

import json
import struct
import sys
from pathlib import Path

import numpy as np
from server.fuzz_seeds import http_request_seeds, json_schema_seeds
from support import folder_file, llama2c_file
from support.acceleration import pack_tables, with_tables
from support.folder_file import LLAMA3_PATTERN
from support.gguf_file import TYPES, Gguf, Tensor, block_dtype
from support.model import BYTE, CONTROL, NORMAL, SPACE_MARK, UNKNOWN, UNUSED, Model
from support.protobuf import field, sentencepiece

ORDERS = {"little": "<", "big": ">"}
USER_DEFINED = 4
PIECES = [
    ("<unk>", UNKNOWN),
    ("<s>", CONTROL),
    ("</s>", CONTROL),
    ("<0x0A>", BYTE),
    ("<tool>", USER_DEFINED),
    ("ba", UNUSED),
    *((text, NORMAL) for text in [SPACE_MARK, "a", "b", "ab", SPACE_MARK + "ab", "ö"]),
]
CONTROLS = ["<|im_start|>", "<|im_end|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
BYTE_LEVEL = [*CONTROLS, "Ġ", "Ċ", "a", "b", "1", "ab", "Ġab"]
MERGES = ["a b", "Ġ ab"]
TEMPLATES = {
    "chatml": "{% if messages[0]['role'] != 'system' %}"
    "{{ '<|im_start|>system\\nBe a b<|im_end|>\\n' }}{% endif %}" + folder_file.CHATML,
    "llama2": "{{ '[INST] <<SYS>>\\n' + message['content'] + ' [/INST]' }}",
    "llama3": '{%- set date_string = "26 Jul 2024" %}{{ strftime_now("%d %b %Y") }}'
    "{{ '<|start_header_id|>system<|end_header_id|>\\n\\n' }}"
    '{{ "Cutting Knowledge Date: December 2023\\n" }}{{ "Today Date: " + date_string }}<|eot_id|>',
    "zephyr": "{{ '<|user|>\\n' + message['content'] + eos_token }}{{ '<|assistant|>' }}",
}


def tiny(**changes):
    shape = {"dim": 4, "hidden": 6, "layers": 1, "heads": 2, "kv_heads": 1, "context": 8}
    return Model(**shape | {"vocab": len(PIECES)} | changes)


def files(*parts):
    """Several files as one input, in the order of the target's table."""
    texts = (json.dumps(part) if isinstance(part, dict) else part for part in parts)
    return b"\f".join(text.encode() if isinstance(text, str) else text for text in texts)


def llama2c_seeds():
    for name, order in ORDERS.items():
        for version in range(3):
            model = tiny(tied=order == "<")
            yield f"v{version}-{name}", llama2c_file.checkpoint(model, version, order, group=4)
    yield "v2-wide", llama2c_file.checkpoint(tiny(dim=16, hidden=36), 2, group=32)


def tokenizer_bin_seeds():
    texts = (text.replace(SPACE_MARK, " ").encode() for text, _ in PIECES)
    tokens = [(-rank, text) for rank, text in enumerate(texts)]
    for name, order in ORDERS.items():
        yield name, llama2c_file.pack_tokenizer(6, tokens, order)


def tokenizer_model_seeds():
    pieces = [(text, -float(rank), kind) for rank, (text, kind) in enumerate(PIECES)]
    trainer = field(24, 0) + field(41, 1) + field(42, 2)
    normalizer = field(1, b"identity") + field(2, b"") + field(3, 1) + field(5, 1)
    yield "plain", sentencepiece(pieces, trainer, normalizer)
    yield "collapsing", sentencepiece(pieces, normalizer=field(4, 1))


def gguf_of(model, **vocabulary):
    gguf = Gguf.of(model)
    gguf.keys |= {f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()}
    return gguf


def gguf_seeds():
    model = tiny(dim=32, hidden=2, heads=1, head_size=2, vocab=32)
    tables = pack_tables(model.weights["token_embd"], 16, struct.pack("<IIH", 0x9E3645DF, 1, 16))
    yield "accelerated", with_tables(Gguf.of(model, "F16"), tables).pack()

    texts, kinds = map(list, zip(*PIECES, strict=True))
    for (name, order), layout in zip(ORDERS.items(), ["llama2", "zephyr"], strict=True):
        model = tiny(tied=False, head_size=4, rope_factor=2, rope_divisors=np.ones(2, "f4"))
        gguf = gguf_of(model, tokens=("s", texts), token_type=("i", kinds))
        gguf.keys["tokenizer.chat_template"] = "s", TEMPLATES[layout]
        gguf.keys["general.alignment"] = "I", 8
        yield f"sentencepiece-{name}", gguf.pack(order)

    for splitter, layout in [("smollm", "chatml"), ("llama-bpe", "llama3")]:
        gguf = gguf_of(
            tiny(),
            tokens=("s", BYTE_LEVEL),
            token_type=("i", [CONTROL if text in CONTROLS else NORMAL for text in BYTE_LEVEL]),
            merges=("s", MERGES),
            pre=("s", splitter),
            add_bos_token=("?", True),
            eot_token_id=("I", 4),
        )
        gguf.keys["tokenizer.ggml.model"] = "s", "gpt2"
        gguf.keys["tokenizer.chat_template"] = "s", TEMPLATES[layout]
        yield splitter, gguf.pack()

    yield "lfm2", Gguf.of(tiny(layers=2, head_norms=True, convolutions=(0,), vocab=4)).pack()

    # Only ffn_down has rows long enough for a block, which keeps these small.
    for index, (kind, info) in enumerate(TYPES.items()):
        hidden = max(info.values, 32)
        gguf = Gguf.of(tiny(dim=2, heads=1, hidden=hidden, vocab=4), "F16")
        size = 2 * hidden // info.values * block_dtype(kind).itemsize
        blocks = bytes(n * 7 % 48 for n in range(size))  # Small and finite, read as any type.
        gguf.tensors["blk.0.ffn_down.weight"] = Tensor((2, hidden), kind, blocks)
        yield kind, gguf.pack("<>"[index % 2])


def safetensors_seeds():
    for kind, model in {"F32": tiny(), "F16": tiny(tied=False), "BF16": tiny(head_size=4)}.items():
        weights = folder_file.safetensors(folder_file.tensors(model, kind), misalignment=len(kind))
        yield kind, files(folder_file.config(model), weights)


def tokenizer_json(texts, splitter, merges=MERGES, **model):
    first = {"SpecialToken": {"id": texts[1]}}
    return {
        "added_tokens": [{"id": n, "content": texts[n], "special": n < 4} for n in range(5)],
        "pre_tokenizer": splitter,
        "post_processor": {"type": "TemplateProcessing", "single": [first]},
        "model": {"type": "BPE", "vocab": {t: n for n, t in enumerate(texts)}, "merges": merges}
        | model,
    }


def json_seeds():
    def sequence(*steps):
        return {"type": "Sequence", "pretokenizers": steps}

    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    digits = {"type": "Digits", "individual_digits": True}
    smollm = tokenizer_json(BYTE_LEVEL, sequence(digits, byte_level))
    added = {"12": {"content": "<x>", "lstrip": False, "special": False}}
    settings = {"eos_token": {"content": "<|im_end|>"}, "added_tokens_decoder": added}
    yield "smollm", files(smollm, settings | {"chat_template": TEMPLATES["chatml"]})
    yield "utf16", json.dumps(smollm).encode("utf-16")

    split = {"type": "Split", "pattern": {"Regex": LLAMA3_PATTERN}, "behavior": "Isolated"}
    splitter = sequence(split, byte_level | {"use_regex": False})
    llama3 = tokenizer_json(BYTE_LEVEL, splitter, [m.split() for m in MERGES], ignore_merges=True)
    yield "llama3", files(llama3, "", "", "", TEMPLATES["llama3"], {"eos_token_id": [1, 4]})

    texts = [text for text, _ in PIECES]
    metaspace = {"type": "Metaspace", "replacement": SPACE_MARK, "split": False}
    llama2 = tokenizer_json(texts, metaspace, ["a b"], byte_fallback=True, unk_token="<unk>")
    named = [{"name": "default", "template": TEMPLATES["llama2"]}]
    settings = {"add_bos_token": True, "add_prefix_space": False, "chat_template": named}
    yield "llama2", files(llama2, settings, {"bos_token": "<s>"}, {"<pad>": 13})
    mark = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
    normalizer = {"normalizers": [{"type": "Prepend", "prepend": SPACE_MARK}, mark]}
    yield "normalizer", files(llama2 | {"pre_tokenizer": None, "normalizer": normalizer})

    model = tiny()
    scaling = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    config = folder_file.config(model) | {"rope_scaling": scaling, "sliding_window": 8}
    index = {"weight_map": {"model.norm.weight": "shard.safetensors"}}
    weights = folder_file.safetensors(folder_file.tensors(model, "F16"))
    yield "folder", files(tokenizer_json(BYTE_LEVEL, byte_level), *[""] * 5, config, index, weights)


def transcript_seeds():
    roles = ["system", "user", "assistant", "user", "assistant", "user"]
    texts = ["Be brief.", "Hi", "ö\n\U0001f600", "<|im_end|>", "", '"\\']
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    yield "list", json.dumps(messages).encode()
    yield "request", json.dumps({"seed": 1.5, "messages": messages[1:3]}).encode("utf-8-sig")
    yield "utf16", json.dumps(messages[:2], indent=1, ensure_ascii=False).encode("utf-16")


def text_seeds():
    text = "It's  3333 aaaaa ab\r\n\r\n\tö 株式 \U0001f600 <s><0x40><tool><|im_end|> WE'LL  \n"
    for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
        yield encoding, text.encode(encoding)
    yield "broken", SPACE_MARK.encode() + b"\xe6\xad \xc0\x80\xed\xa0\x80\x1b[2J"


def template_seeds():
    yield "chatml", TEMPLATES["chatml"].encode()
    statements = r"""{# Every statement. #}
{%- macro show(v, depth=0) %}
  {%- if v is mapping %}{% for k, i in v|dictsort %}{{ k ~ show(i, depth=depth + 1) }}{% endfor %}
  {%- elif v is string %}{{ v|trim|upper }}{% else %}{{ v }}{% endif -%}
{% endmacro %}
{% set ns = namespace(text='', count=0) %}
{% for m in messages if m.role != 'nobody' %}
  {% if loop.first and m.role == 'system' %}{{ raise_exception('No') }}{% endif %}
  {% if m.role == 'tool' %}{% continue %}{% elif ns.count >= 9 %}{% break %}{% endif %}
  {% set ns.count = ns.count + loop.index0 % 2 %}
  {% set turn %}{% generation %}[{{ m['role'] }}] {{ m.content }}{% endgeneration %}{% endset %}
  {% set ns.text = ns.text ~ turn ~ (eos_token if not loop.last) %}
{% endfor %}
{% filter trim %}{{ show(x) }}{% endfilter %}{{ ns.text }}"""
    yield "statements", statements.encode()
    expressions = r"""{% set c = messages[0].content %}
{{ c.split('a', 1)[-1].strip(' \n') + c[1:-1:2] + c[::-1].title() + c.replace('a', "\u00e9") }}
{{ tools|tojson(indent=2, sort_keys=true) }}{{ x|string|safe + c|indent(2) }}{{ x.items()|list }}
{{ messages|selectattr('role', 'in', ('user', 'tool'))|map(attribute='content')|unique|join(',') }}
{{ [3, -1.5, 7 // 2 * 4]|sort(reverse=true)|first }}{{ range(messages|length)|reverse|min }}
{{ {'a': none}.get('b', c)|default('') }}{{ '12'|int / 5 }}{{ strftime_now('%d %b %Y') }}
{{ c.startswith('a') or 'b' not in c and c is not none }}{{ messages[-1].content }}"""
    yield "expressions", expressions.encode()


def cache_seeds():
    """For the model in UseCache. docs/cache.md has the format; the hashes are left zero."""

    def record(kind, a, b, layers=0):
        rows = struct.pack("<f4B", 0.01, 1, 100, 128, 255) * 2 * layers
        return struct.pack("<IIIQ", kind, a, b, 0) + rows + bytes(8)

    def tokens(positions, kind=1):
        return b"".join(record(kind, p % 16, p, layers=3 - kind) for p in positions)

    header = b"ullm-kv\n" + record(0, 1, 1)
    yield "plain", header + tokens(range(5))
    yield "discarded", header + tokens(range(6)) + record(3, 2, 2) + tokens(range(6, 9))
    yield "windowed", header + tokens(range(40), kind=2) + tokens(range(40, 50))
    yield "too-long", header + tokens(range(210))


def pattern_seeds():
    patterns = {
        "classes": r"^[α-ω\d-]+[^a-z\s]\x41é.?\W$",
        "groups": r"(?:ab|c{2,3}?)*(?<name>d|)e{2,}",
        "lookahead": r"^(?!\.)(?=.*b)[a-z.]+$",
    }
    return [(name, pattern.encode()) for name, pattern in patterns.items()]


def tool_call_seeds():
    kinds = [{"properties": {"k": {"const": k}, "n": {"multipleOf": 3}}} for k in "ab"]
    properties = {"a": {"type": "string"}, "b c": True, "d": {"oneOf": kinds}}
    tools = [{"name": "f", "parameters": {"properties": properties}}, {"name": "g"}]
    replies = {
        "tags": 'So\n<tool_call>\n{"name": "f", "arguments": {"a": "}\\""}}\n</tool_call>',
        "bare": '{"name": "f", "parameters": {"d": {"k": "a", "n": 12}}}',
        "list": '[TOOL_CALLS][{"name": "g", "arguments": {}}, {"name": "f", "arguments": {}}]',
        "python": "<|tool_call_start|>[f(a='\\'\"', 'b c'=[True, None]), g()]<|tool_call_end|>",
    }
    listed = json.dumps([{"type": "function", "function": tool} for tool in tools])
    return [(name, f"{listed}\f{reply}".encode()) for name, reply in replies.items()]


SEEDS = {
    "llama2c": llama2c_seeds,
    "tokenizer_bin": tokenizer_bin_seeds,
    "tokenizer_model": tokenizer_model_seeds,
    "gguf": gguf_seeds,
    "safetensors": safetensors_seeds,
    "json": json_seeds,
    "transcript": transcript_seeds,
    "template": template_seeds,
    "text": text_seeds,
    "cache": cache_seeds,
    "http_request": http_request_seeds,
    "json_schema": json_schema_seeds,
    "pattern": pattern_seeds,
    "tool_calls": tool_call_seeds,
}

if __name__ == "__main__":
    for target, seeds in SEEDS.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in seeds():
            (folder / name).write_bytes(data)
