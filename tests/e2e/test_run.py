"""ullm run, mostly on a model whose every next token is known."""

import json
import os
import platform
import re
import subprocess

import pytest
from support import sparse
from support.chain import BOS, EOS, TURN_END, byte, spelling, write_chain
from support.memory import capped
from support.model import Model
from support.terminal import Terminal, visible

GREEDY = ("-t", 0)


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """Says abcabc... in a context of 600."""
    return write_chain(tmp_path_factory.mktemp("run"), spelling(b"abc", byte("a")), context=600)


def continuation(ullm, folder, successors, *flags):
    return ullm("run", write_chain(folder, successors), *GREEDY, "-i", "a", *flags)


def test_the_last_line_of_status_has_the_engine_and_the_speeds(ullm, endless):
    done = ullm.run("run", endless, "-i", "ab", "-n", 9, "-s", 5, "--kernels=scalar", "--threads=2")
    assert done.stdout == b"abcabcabc\n"
    assert re.fullmatch(
        r"scalar kernels, 2 threads, seed 5; [\d.]+ tokens a pass; prompt: 3 at [\d.]+ tok/s; "
        r"generated: 7, achieved tok/s: [\d.]+\n",
        done.stderr.decode(),
    )


@pytest.mark.parametrize("template", ["{{ messages[0].content }}", None])
def test_a_chat_model_that_ends_at_once_points_to_chat(ullm, tmp_path, template):
    model = write_chain(tmp_path, spelling(b"bcd"), template=template)
    hint = f"ullm chat {model}".encode()
    assert ullm.run("run", model, *GREEDY, "-i", "a").stderr.count(hint) == bool(template)
    assert hint not in ullm.run("run", model, *GREEDY, "-i", "b").stderr


def test_a_large_16_bit_model_on_powerpc_points_to_convert(ullm, tmp_path, sample):
    shape = Model(dim=32, hidden=32, layers=1, heads=1, kv_heads=1, vocab=260_000, weights={})
    model = sparse.write_rows(tmp_path / "my model.gguf", shape, {}, {"token_embd": "F16"})
    hint = f"ullm convert '{model}' ".encode()
    is_powerpc = bool(ullm.runner) or platform.machine().startswith("ppc")
    assert ullm.run("chat", model, "--ctx", 64).stderr.count(hint) == is_powerpc
    assert b"convert" not in ullm.run("chat", sample).stderr


def test_fewer_threads_than_were_asked_for_get_a_notice(ullm, endless):
    limited = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    done = ullm.run("run", endless, "-i", "a", "-n", 3, "--threads", 2, env=limited)
    assert done.stdout == b"abc\n"
    assert b"could not start 2 threads; going on with 1" in done.stderr


def test_a_context_longer_than_the_models_gets_a_notice(ullm, endless):
    done = ullm.run("run", endless, "-i", "a", "-n", 3, "--ctx", 601)
    assert done.stdout == b"abc\n"
    assert b"trained on 600 tokens" in done.stderr


def test_the_original_spelling(ullm, tmp_path):
    model = write_chain(tmp_path, spelling(b"abc"))
    assert ullm("-c", model, "-t", model, "-p", "-a") == "-abc\n"


@pytest.mark.parametrize("end", [EOS, TURN_END, BOS])
def test_every_end_stops_unless_ignored(ullm, tmp_path, end):
    successors = spelling(b"ab", end) | {end: byte("a")}
    assert continuation(ullm, tmp_path, successors) == "ab\n"
    assert continuation(ullm, tmp_path, successors, "--ignore-eos", "--max-tokens", 4) == "abab\n"


def test_split_characters_are_whole_and_controls_are_not_written(ullm, tmp_path):
    successors = spelling("a株\x1b[\x07\r\t\n\x7f\x9b!".encode() + b"\xf0\x9f")
    assert continuation(ullm, tmp_path, successors) == "a株[\t\n!\ufffd\n"


def test_stop_strings(ullm, endless):
    assert ullm("run", endless, *GREEDY, "-i", "a", "--stop", "cx", "--stop", "ab") == "abc\n"


def test_the_repeat_penalty_breaks_a_loop(ullm, endless):
    text = ullm("run", endless, *GREEDY, "-i", "a", "--max-tokens", 3, "--repeat-penalty", 2)
    assert text.startswith("abc")
    assert not text.startswith("abca")


@pytest.mark.parametrize(
    "flags",
    ["-t 1e-38", "-t 1e-60", "-t 1e4 -p 1e-4", "-p 0.9999999 --top-k 0", "-t 99 --top-k 1"]
    + ["-t 99 --min-p 1"],
)
def test_extreme_sampling_keeps_the_best_token(ullm, endless, flags):
    assert ullm("run", endless, "-i", "a", "-n", 5, "-s", 1, *flags.split()) == "abcab\n"


def test_a_flat_distribution_still_has_a_candidate(ullm, endless):
    done = ullm.run("run", endless, "-t", 1e6, "-p", 1e-4, "--max-tokens", 5, "--ignore-eos")
    assert done.returncode == 0
    assert b"generated: 5," in done.stderr


def test_nan_logits_are_an_error(ullm, tmp_path):
    model = write_chain(tmp_path, spelling(b"abc"), gain=float("nan"))
    ullm.refuses("run", model, "-i", "a", saying=[model, "NaN"])


def test_a_prompt_longer_than_the_context_is_refused(ullm, endless):
    ullm.refuses("run", endless, "-i", "a" * 600, saying=[601, 600])
    ullm.refuses("run", endless, "-i", "a" * 40, "--ctx", 32, saying=[41, 32, "--ctx", 600])


def test_a_prompt_that_uses_up_the_steps(ullm, endless):
    ullm.refuses("run", endless, "-i", "abcab", "-n", 5, saying=["--max-tokens", 6], status=2)
    assert len(ullm("run", endless, *GREEDY, "-i", "a" * 300)) == 300 + 256 + 1


@pytest.mark.parametrize("steps", [0, 1000])
def test_steps_past_the_context_stop_at_its_end(ullm, endless, steps):
    done = ullm.run("run", endless, *GREEDY, "-i", "a", "-n", steps, "--ctx", 9)
    assert (done.returncode, done.stdout) == (0, b"abcabcabc\n")
    assert b"end of the context" in done.stderr
    assert b"achieved tok/s" in done.stderr.splitlines()[-1]


PROMPT = "é one\ntwo\n\nx"


@pytest.mark.parametrize(
    "saved",
    [
        (PROMPT + "\n").encode(),
        (PROMPT + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
        (PROMPT + "\n").replace("\n", "\r").encode(),
        (PROMPT + "\n").replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + PROMPT).encode("utf-16-be"),
    ],
    ids=["newline", "windows", "classic", "utf16", "utf16be"],
)
def test_a_prompt_file_reads_the_same_however_it_was_saved(ullm, tmp_path, saved):
    silent = write_chain(tmp_path, {}, template=None)
    (tmp_path / "prompt.txt").write_bytes(saved)
    done = ullm.run("run", silent, *GREEDY, "-f", tmp_path / "prompt.txt")
    assert done.stdout.decode() == PROMPT + "\n"
    assert f"prompt: {len(PROMPT.encode()) + 1} at" in done.stderr.decode()
    assert len(done.stderr.splitlines()) == 1


def test_a_prompt_that_is_not_utf8_gets_a_warning(ullm, endless, tmp_path):
    (tmp_path / "old.txt").write_bytes("café a".encode("mac-roman"))
    done = ullm.run("run", endless, *GREEDY, "-f", tmp_path / "old.txt", "--max-tokens", 1)
    assert done.stdout.decode() == "caf\ufffd ab\n"
    assert b"old.txt is not UTF-8" in done.stderr


def test_an_empty_prompt_file_gets_a_warning(ullm, endless, tmp_path):
    (tmp_path / "empty.txt").write_text("\n")
    assert b"empty.txt is empty" in ullm.run("run", endless, "-f", tmp_path / "empty.txt").stderr


def test_a_long_prompt_shows_progress_only_on_a_terminal(ullm, endless):
    arguments = ("run", endless, *GREEDY, "-i", "a" * 70, "--max-tokens", 2)
    with Terminal(ullm.command(*arguments)) as terminal:
        status, shown = terminal.finish()
    assert status == 0
    assert "Reading 71 tokens" in shown
    assert visible(shown).splitlines()[0] == "a" * 70 + "bc"
    assert b"\r" not in ullm.run(*arguments).stderr


def check_output_failure(done):
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert b"standard output" in done.stderr


@pytest.mark.parametrize("command", ["run", "chat"])
def test_a_closed_or_full_output_is_a_failure(ullm, endless, command):
    arguments = (command, endless, "-i", "a")
    reader, writer = os.pipe()
    os.close(reader)
    check_output_failure(ullm.run(*arguments, stdout=writer))
    os.close(writer)
    with open("/dev/full", "wb") as full:
        check_output_failure(ullm.run(*arguments, stdout=full))
    check_output_failure(ullm.run(*arguments, preexec_fn=lambda: os.close(1)))


def test_a_model_that_shrinks_is_a_clear_error(ullm, tmp_path):
    model = write_chain(tmp_path, spelling(b"\nOK")).rename(tmp_path / "a\x1bb.gguf")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(ullm.command("chat", model, *GREEDY), **pipes) as chat:
        chat.stdin.write(b"one\n")
        chat.stdin.flush()
        assert chat.stdout.readline() == b"OK\n"
        os.truncate(model, 0)
        _, errors = chat.communicate(b"two\n")
    assert chat.returncode == 1
    assert f"{tmp_path}/ab.gguf: the file shrank" in errors.decode()


def test_a_huge_context_costs_nothing_until_it_is_used(ullm, tmp_path):
    model = write_chain(tmp_path, spelling(b"\nOK"), context=131072)
    stats = ullm.run("chat", model, input=b"/stats\n").stderr.decode()
    assert 1024 <= int(re.search(r"0 of (\d+) tokens", stats)[1]) <= 8192
    stats = ullm.run("chat", model, "--ctx", 131072, input=b"/stats\n").stderr.decode()
    assert "0 of 131072 tokens" in stats


def test_a_stop_string_may_hold_control_characters(ullm, tmp_path):
    assert continuation(ullm, tmp_path, spelling(b"ab\r\nc"), "--stop", "\r\n") == "ab\n"


def test_no_echo_and_a_prompt_on_standard_input(ullm, endless):
    flags = (*GREEDY, "--max-tokens", 4, "-f", "-")
    assert ullm("run", endless, *flags, input=b"xa\n") == "xabcab\n"
    assert ullm("run", endless, *flags, "--no-echo", input=b"xa\n") == "bcab\n"


def test_json_counts_the_passes_that_guesses_save(ullm, endless):
    def run(*flags):
        return json.loads(
            ullm("run", endless, *GREEDY, "-i", "abcabca", "-n", 37, "--json", *flags)
        )

    plain = run("--draft", "none")
    assert plain == {
        "text": "bca" * 10,
        "stop_reason": "max_tokens",
        "prompt_tokens": 8,
        "cached_tokens": 0,
        "generated_tokens": 30,
        "passes": 29,
        "guessed": 0,
    }
    for flags in [(), ("--draft", endless), ("--draft-tokens", 1)]:
        guessing = run(*flags)
        assert guessing["text"] == plain["text"]
        assert guessing["guessed"] > 0
        assert guessing["passes"] + guessing["guessed"] == 29
    assert guessing["passes"] >= 15


def test_with_a_schema_the_output_is_only_the_json(ullm, sample, tmp_path):
    schema = tmp_path / "schema.json"
    schema.write_text('{"enum": [{"a": 1}]}')
    assert json.loads(ullm("run", sample, "-i", "The", "--json-schema", schema)) == {"a": 1}
    assert json.loads(ullm("chat", sample, "-i", "The", "--json-schema", schema)) == {"a": 1}
    schema.write_text('{"type": "array", "contains": {}}')
    ullm.refuses("run", sample, "--json-schema", schema, saying=[schema, "contains"])


def test_rich_text_gets_a_warning(ullm, endless, tmp_path):
    (tmp_path / "a.rtf").write_text(r"{\rtf1\ansi Hello}")
    done = ullm.run("run", endless, "-f", tmp_path / "a.rtf")
    assert done.returncode == 0
    assert b"Make Plain Text" in done.stderr


@pytest.mark.parametrize("command", ["run", "chat"])
def test_a_model_given_as_the_prompt_is_named(ullm, endless, sample, command):
    ullm.refuses(command, endless, "-f", sample, saying=[sample, "prompt", "GGUF model"])


@pytest.mark.parametrize(
    ("line", "saying"),
    [("run -f -", "the prompt"), ("chat -f -", "the prompt"), ("chat", "the message")],
)
def test_endless_input_is_refused_without_being_read(ullm, endless, line, saying):
    command, *flags = line.split()
    options = {"input": None, "saying": [saying, "holds 600"], **(capped(ullm) or {})}
    with subprocess.Popen(["sh", "-c", r"yes word | tr '\n' ' '"], stdout=subprocess.PIPE) as words:
        ullm.refuses(command, endless, "--threads", 1, *flags, stdin=words.stdout, **options)
