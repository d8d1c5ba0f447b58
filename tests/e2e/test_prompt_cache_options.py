"""--prompt-cache in run and chat, and the caches that --session and --continue keep."""

import json
import os

import pytest
from support.chat import piped

DOCUMENT = "The old man sat by the fire and told the children a long story about the sea. " * 2
CHAT = ("--template", "chatml", "--max-tokens", 6, "-t", 0, "--ctx", 256, "--json")


def run(ullm, model, prompt, *flags):
    done = ullm.run("run", model, "-i", prompt, "--max-tokens", 12, "-s", 3, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr.decode()


def chat(ullm, model, text, *flags, **options):
    out, _ = piped(ullm, model, text, *CHAT, *flags, **options)
    return [json.loads(line) for line in out.splitlines()]


def test_run_reads_only_what_follows_the_shared_prefix(ullm, quantised, tmp_path):
    cache = ("--prompt-cache", tmp_path / "c")
    shared = len(ullm("tokenize", quantised, "-i", DOCUMENT.strip()).split())
    assert run(ullm, quantised, DOCUMENT + "Then", *cache)[0]["cached_tokens"] == 0
    reply, status = run(ullm, quantised, DOCUMENT + "but", *cache, "--ctx", 200)
    assert reply["cached_tokens"] == shared
    assert f"cached: {shared};" in status
    assert reply["text"] == run(ullm, quantised, DOCUMENT + "but")[0]["text"]


@pytest.mark.parametrize("fault", ["stale", "cut"])
def test_a_bad_cache_is_rebuilt_with_a_notice(ullm, quantised, tmp_path, fault):
    path = tmp_path / "c"
    run(
        ullm,
        quantised,
        DOCUMENT,
        "--prompt-cache",
        path,
        "--kv",
        "q8" if fault == "stale" else "f32",
    )
    if fault == "cut":
        os.truncate(path, path.stat().st_size // 2)
    plain, _ = run(ullm, quantised, DOCUMENT, "--kv", "f32")
    for is_first in [True, False]:
        reply, status = run(ullm, quantised, DOCUMENT, "--prompt-cache", path, "--kv", "f32")
        assert ("will be rebuilt" in status) == is_first
        assert reply["text"] == plain["text"]
    assert reply["cached_tokens"] == reply["prompt_tokens"] - 1


@pytest.mark.parametrize("command", [("run",), ("chat", "--template", "chatml")])
def test_a_path_that_cannot_hold_a_cache_is_refused(ullm, quantised, tmp_path, command):
    notes = tmp_path / "notes.txt"
    notes.write_text("precious")
    for path in [notes, tmp_path / "missing/c"]:
        ullm.refuses(*command, quantised, "-i", "The", "--prompt-cache", path, saying=[path])
    assert notes.read_text() == "precious"


def test_a_document_is_read_once_for_two_questions(ullm, quantised, tmp_path):
    flags = ("-f", "-", "--prompt-cache", tmp_path / "c")
    chat(ullm, quantised, DOCUMENT, *flags, "-i", "Who?")
    [reply] = chat(ullm, quantised, DOCUMENT, *flags, "-i", "Say why")
    assert reply["cached_tokens"] > len(ullm("tokenize", quantised, "-i", DOCUMENT).split())
    assert reply["text"] == chat(ullm, quantised, DOCUMENT, "-f", "-", "-i", "Say why")[0]["text"]


@pytest.mark.parametrize("flags", [("--session", "s.json"), ("--continue",)])
def test_a_resumed_chat_is_as_one_that_never_stopped(ullm, quantised, tmp_path, flags):
    options = {"cwd": tmp_path, "env": os.environ | {"XDG_STATE_HOME": str(tmp_path)}}
    lines = [DOCUMENT, "Who?", "Why?"]
    resumed = [chat(ullm, quantised, line, *flags, **options)[0] for line in lines]
    for again, once in zip(resumed, chat(ullm, quantised, "\n".join(lines)), strict=True):
        assert (again["text"], again["cached_tokens"]) == (once["text"], once["cached_tokens"])


def test_a_session_leaves_another_file_with_its_caches_name_alone(ullm, quantised, tmp_path):
    (tmp_path / "s.cache").write_text("precious")
    _, notices = piped(ullm, quantised, "one\ntwo", *CHAT, "--session", tmp_path / "s")
    assert notices.count("without a prompt cache") == 1
    assert (tmp_path / "s.cache").read_text() == "precious"
