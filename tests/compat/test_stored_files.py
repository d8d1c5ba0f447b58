"""What release 8259f7a wrote still opens. The folder of that name holds files that it made:

ullm convert RANDOM.gguf model.gguf --type q8_0 --endian big
ullm run sample.gguf -i "It was a fine day, and" --max-tokens 4 --kv q8 --prompt-cache run.cache
ullm chat sample.gguf -y "Be brief and kind." --ctx 56 --max-tokens 8 --kv q8 --session chat.json
"""

import json
import shutil
from pathlib import Path

import pytest
from support.chat import contents, piped
from support.gguf_file import Gguf


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "8259f7a", tmp_path / "stored")


def test_its_gguf_gives_its_text_and_every_weight(ullm, stored):
    flags = ("-i", "abc", "-t", 0, "--max-tokens", 6, "--no-echo")
    assert ullm("run", stored / "model.gguf", *flags) == "y\ufffd\\\ufffd@\ufffd\n"
    ullm("convert", stored / "model.gguf", stored / "copy.gguf", "--endian", "big")
    assert Gguf.read(stored / "copy.gguf").tensors == Gguf.read(stored / "model.gguf").tensors


def test_its_prompt_cache_is_used_and_brought_up_to_date(ullm, sample, stored):
    flags = ("-i", "It was a fine day, and she", "--max-tokens", 3, "-t", 0, "--kv", "q8", "--json")
    for _ in range(2):
        done = ullm.run("run", sample, *flags, "--prompt-cache", stored / "run.cache")
        reply = json.loads(done.stdout)
        assert (reply["text"], reply["cached_tokens"]) == (" was not a", 9)
        assert b"rebuilt" not in done.stderr


def test_its_chat_goes_on_from_the_tokens_before_the_caches_gap(ullm, sample, stored):
    session = stored / "chat.json"
    before = contents(session)
    flags = ("--ctx", 56, "--max-tokens", 2, "--kv", "q8", "--json", "--session", session)
    output, notices = piped(ullm, sample, "More", *flags)
    assert json.loads(output)["cached_tokens"] == 11 and "rebuilt" not in notices
    assert contents(session)[:-1] == [*before, "More"]


def test_its_saved_conversations_are_continued(ullm, sample, stored, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(stored))
    (stored / "ullm").mkdir()
    saved = stored / f"ullm/sample.gguf-{sample.stat().st_size}-1790000000-42.json"
    reply = {"role": "assistant", "content": " the", "ullm_tokens": [5, 6]}
    saved.write_text(json.dumps([{"role": "user", "content": "It was"}, reply]))
    piped(ullm, sample, "More", "--continue", "--max-tokens", 1)
    assert contents(saved)[:3] == ["It was", " the", "More"]
