"""ullm chat, through a pipe and at a dumb terminal. test_chat_editor.py has the line editor."""

import json
import os
import re
import signal
from contextlib import contextmanager

import pytest
from support.chain import EOS, SPACE, TURN_END, VOCAB, byte, spelling, write_chain
from support.chat import contents, piped, write_agreeable
from support.gguf_file import Gguf
from support.model import Model
from support.terminal import CTRL_C, CTRL_D, Terminal, visible

PROMPT = "\n> "


@pytest.fixture(scope="module")
def agreeable(tmp_path_factory):
    return write_agreeable(tmp_path_factory.mktemp("chat"))


@contextmanager
def at_terminal(ullm, model, *flags):
    with Terminal(ullm.command("chat", model, *flags), TERM="dumb") as terminal:
        terminal.banner = terminal.read_until(PROMPT)
        yield terminal


def enter(terminal, line):
    terminal.type(line + "\n")
    return visible(terminal.read_until(PROMPT))


def test_each_piped_line_gets_one_bare_reply(ullm, agreeable):
    assert piped(ullm, agreeable, "") == ("", "")
    assert piped(ullm, agreeable, "one\\\n\n/usr/bin\nlast") == ("OK\n" * 3, "")


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\r\n", "utf-16")]
)
def test_piped_files_in_other_encodings(ullm, agreeable, tmp_path, ending, encoding):
    lines = ["café", "two", f"/save {tmp_path}/t.json", ""]
    piped(ullm, agreeable, ending.join(lines).encode(encoding))
    assert contents(tmp_path / "t.json") == ["café", "OK", "two", "OK"]


def test_a_12_kb_line_is_used_whole_or_refused(ullm, agreeable, tmp_path):
    line = "0123456789ab" * 1024
    ullm.refuses("chat", agreeable, input=line.encode(), saying=[len(line) + 19, 512])
    # This piece makes the line quick to read.
    model = write_chain(tmp_path, spelling(b"\nOK"), words=["x" * 2**n for n in range(8)])
    line = "x" * 12288 + "!"
    out, stats = piped(ullm, model, f"{line}\n/stats\n/save {tmp_path}/t.json\n")
    assert out == "OK\n"
    assert f"read {12288 // 128 + 1 + 19} tokens" in stats
    assert contents(tmp_path / "t.json") == [line, "OK"]


@pytest.mark.parametrize("end", [EOS, TURN_END])
def test_a_second_turn_reads_only_what_is_new(ullm, tmp_path, end):
    model = write_chain(tmp_path, spelling(b"\nOK", end))
    out, stats = piped(ullm, model, "one\n<|im_end|>\n/stats\n")
    assert out == "OK\nOK\n"
    # Each marker is one token, and so is every other byte, those of the user's "marker" too.
    turn = "[user\n{}]\n[assistant\nOK]"
    whole = turn.format("one") + "\n" + turn.format("<|im_end|>") + "\n[user\n"
    assert f"context   {len(whole)} of 512" in stats
    assert f"read {len(turn.format('<|im_end|>')) - 1} tokens" in stats


def test_system_reset_retry_save_and_load(ullm, agreeable, tmp_path):
    first, second = tmp_path / "a b.json", tmp_path / "second.json"
    script = f"zero\n/reset\none\n/retry\n/system be kind\n/save '{first}'\n"
    assert piped(ullm, agreeable, script, "-y", "be brief") == ("OK\n" * 3, "")
    assert json.loads(first.read_text()) == [
        {"role": "system", "content": "be kind"},
        {"role": "user", "content": "one", "ullm_retries": 1},
        {"role": "assistant", "content": "OK"},
    ]
    script = f"/load {first}\n/system\ntwo\n/save {second}\n/quit\nunread\n"
    assert piped(ullm, agreeable, script) == ("OK\n", "be kind\n")
    assert contents(second) == ["be kind", "one", "OK", "two", "OK"]


def test_save_replaces_nothing_but_a_transcript(ullm, agreeable, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("precious")
    ullm.refuses("chat", agreeable, input=f"/save {notes}".encode(), saying=[notes, "transcript"])
    assert notes.read_text() == "precious"
    piped(ullm, agreeable, f"/save {tmp_path}/t.json\none\n/save {tmp_path}/t.json")
    assert contents(tmp_path / "t.json") == ["one", "OK"]


def test_a_model_without_a_template_continues_the_text(ullm, tmp_path):
    model = write_chain(tmp_path, spelling(b"abc"), template=None)
    out, notice = piped(ullm, model, "a\nb\n")
    assert out == "bc\nc\n"
    assert "no chat template" in notice


def test_a_template_that_loses_the_message_is_refused_unless_overridden(ullm, tmp_path):
    model = write_chain(tmp_path, spelling(b"\nOK"), template="### Instruction: {{ x }}")
    ullm.refuses("chat", model, saying=[model, "--template"])
    assert piped(ullm, model, "hi", "--template", "zephyr") == ("OK\n", "")


def test_llama2cs_spelling_keeps_llama_2s_layout_and_its_sampling(ullm, tmp_path):
    model = write_chain(tmp_path, spelling(b"]OK"))
    done = ullm.run(model, "-m", "chat", "-y", "sys", "-n", 0, input=b"hi\n/stats")
    assert done.stdout == b"OK\n"
    layout = "B[INST] <<SYS>>\nsys\n<</SYS>>\n\nhi [/INST]"
    assert f"read {len(layout)} tokens" in done.stderr.decode()
    assert b"-t 1 --top-k 0 -p 0.9 --min-p 0 --repeat-penalty 1\n" in done.stderr


def test_after_old_turns_go_a_reply_is_what_a_fresh_chat_would_give(ullm, tmp_path):
    model = Gguf.of(Model(dim=16, hidden=16, context=200, tied=False)).write(tmp_path / "m.gguf")
    flags = ("--template", "chatml", "-y", "Hi", "--max-tokens", 8, "-t", 0)
    saved = tmp_path / "t.json"
    out, status = piped(ullm, model, f"The man\nA dog\nShe was\n/save {saved}", *flags)
    forgotten = sum(map(int, re.findall(r"forgets (\d+) old turn", status)))
    assert forgotten > 0

    system, *turns = json.loads(saved.read_text())
    saved.write_text(json.dumps([system, *turns[2 * forgotten :]]))
    again, _ = piped(ullm, model, f"/load {saved}\n/retry", *flags)
    assert again.strip()
    assert out.endswith(again)


@pytest.mark.parametrize("key", [CTRL_C, CTRL_D])
def test_either_key_leaves_at_the_prompt(ullm, agreeable, key):
    with at_terminal(ullm, agreeable) as terminal:
        assert "/help" in terminal.banner
        assert enter(terminal, "hello") == "OK"
        terminal.type(key)
        assert terminal.finish() == (0, "\n")


def test_ctrl_c_leaves_whichever_thread_it_reaches(ullm, agreeable):
    with at_terminal(ullm, agreeable, "--threads", 2) as terminal:
        assert enter(terminal, "hello") == "OK"
        # Linux offers a signal first to the thread that it names. This one is not the reader.
        pid = terminal.process.pid
        os.kill(max({*map(int, os.listdir(f"/proc/{pid}/task"))} - {pid}), signal.SIGINT)
        assert terminal.finish() == (0, "\n")


def test_ctrl_c_stops_a_reply_and_keeps_the_conversation(ullm, tmp_path):
    successors = spelling(b"\nab", SPACE) | {SPACE: byte("a")}
    model = write_chain(tmp_path, successors, context=1 << 20)
    with at_terminal(ullm, model, "--ctx", 1 << 20, "-t", 0, "--repeat-penalty", 1) as terminal:
        for message in ["one", "two"]:
            terminal.type(message + "\n")
            shown = terminal.read_until("\n")
            terminal.type(CTRL_C)
            shown = visible(shown + "\n" + terminal.read_until(PROMPT))
            assert shown.endswith("\nStopped.")
            assert shown.splitlines()[0] == " ".join(["ab"] * 26), "wrapped between words"
        enter(terminal, f"/save {tmp_path}/t.json")
    first, reply, second, _ = contents(tmp_path / "t.json")
    assert (first, second) == ("one", "two")
    assert reply.startswith("ab ab ")


def test_ctrl_c_stops_a_long_prompt(ullm, tmp_path):
    # With two layers, attention makes this prompt take minutes.
    model = write_chain(tmp_path, spelling(b"\nOK"), context=1 << 20, layers=2)
    (tmp_path / "t.json").write_text(json.dumps([{"role": "user", "content": "xy" * 100_000}]))
    with at_terminal(ullm, model, "--ctx", 1 << 20) as terminal:
        assert "/retry" in enter(terminal, f"/load {tmp_path}/t.json")
        terminal.type("/retry\n")
        terminal.read_until("Reading ")
        terminal.type(CTRL_C)
        assert "Stopped before the reply" in terminal.read_until(PROMPT)
        assert "Took back" in enter(terminal, "/undo")
        assert enter(terminal, "short") == "OK"


def test_a_full_context_and_mistakes_do_not_end_the_chat(ullm, agreeable):
    with at_terminal(ullm, agreeable, "--ctx", 80, "-y", "be brief") as terminal:
        assert enter(terminal, "one") == "OK"
        assert enter(terminal, "two") == "OK"
        notice, reply = enter(terminal, "three").splitlines()
        assert "the context is full" in notice
        assert reply == "OK"
        assert "context holds 80" in enter(terminal, "x" * 80)
        assert "did you mean /retry" in enter(terminal, "/rety")
        assert "missing.json" in enter(terminal, "/load missing.json")
        assert enter(terminal, "/system") == "be brief"
        assert enter(terminal, "four").endswith("OK")
        for command in ["/help", "/stats"]:
            assert 30 < max(map(len, enter(terminal, command).splitlines())) < 80


def test_several_lines_make_one_message(ullm, agreeable, tmp_path):
    with at_terminal(ullm, agreeable) as terminal:
        assert enter(terminal, "one\\\ntwo").endswith("OK")
        assert enter(terminal, '"""\nif x:\n\n    y \\\n"""').endswith("OK")
        assert enter(terminal, '"""alone"""') == "OK"
        enter(terminal, f"/save {tmp_path}/t.json")
    assert contents(tmp_path / "t.json")[::2] == ["one\ntwo", "if x:\n\n    y \\", "alone"]


def test_a_line_that_the_terminal_cut_is_not_sent(ullm, agreeable):
    with at_terminal(ullm, agreeable) as terminal:
        assert "nothing was sent" in enter(terminal, "x" * 12288)
        assert enter(terminal, "short") == "OK"


@pytest.mark.parametrize(
    ("settings", "coloured"),
    [
        ({"NO_COLOR": ""}, True),
        ({"NO_COLOR": "1"}, False),
        ({"NO_COLOR": "", "TERM": "dumb"}, False),
    ],
)
def test_colour(ullm, agreeable, settings, coloured):
    with Terminal(ullm.command("chat", agreeable), **settings) as terminal:
        terminal.type("hello\n" + CTRL_D)
        status, shown = terminal.finish()
    assert status == 0
    assert bool(re.search("\x1b\\[[0-9;]*m", shown)) == coloured


def test_fences_join_piped_lines(ullm, agreeable, tmp_path):
    script = f'"""\n/one\n\n  two\n"""\n"""Quoted""" text\n/save {tmp_path}/t.json'
    assert piped(ullm, agreeable, script) == ("OK\n" * 2, "")
    assert contents(tmp_path / "t.json")[::2] == ["/one\n\n  two", '"""Quoted""" text']


def test_a_piped_fence_that_is_never_closed_leaves_each_line_a_message(ullm, agreeable):
    out, notice = piped(ullm, agreeable, '"""\none\ntwo')
    assert out == "OK\n" * 3
    assert "never closed" in notice


def test_a_piped_reply_that_is_cut_says_so(ullm, agreeable):
    out, notice = piped(ullm, agreeable, "hi", "--max-tokens", 1)
    assert out == "O\n"
    assert "--max-tokens 1" in notice


def test_undo_takes_back_one_turn(ullm, agreeable, tmp_path):
    piped(ullm, agreeable, f"one\ntwo\n/undo\nthree\n/save {tmp_path}/t.json")
    assert contents(tmp_path / "t.json") == ["one", "OK", "three", "OK"]
    ullm.refuses("chat", agreeable, input=b"/undo", saying=["no turn"], status=2)


@pytest.mark.parametrize(
    "setting",
    ["temperature 0.25", "temp 0.25", "t 0.25", "parameter temperature 0.25", "temp=0.25"],
)
def test_set_changes_one_setting(ullm, agreeable, setting):
    _, shown = piped(ullm, agreeable, f"/set {setting}\n/set\n/stats", "--top-k", 7, "-s", 9)
    assert re.search(r"temperature +0.25\n +top-k +7\n.*seed +9\n", shown, re.DOTALL)
    assert "-t 0.25 --top-k 7" in shown


def test_set_applies_to_the_next_reply(ullm, agreeable):
    out, _ = piped(ullm, agreeable, "a\n/set max_tokens 1\nb\n/set stop O\nc")
    assert out == "OK\nO\n\n"


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("/set top-p 2", ["0 to 1"]),
        ("/set heat 2", ["'heat'", "temperature"]),
        ("/resend", ["/help"]),
        ("/re", ["/retry or /reset or /read"]),
    ],
)
def test_a_mistaken_command_is_named(ullm, agreeable, line, saying):
    ullm.refuses("chat", agreeable, input=line.encode(), saying=saying, status=2)


def test_llama_cpps_regen_answers_again(ullm, agreeable, tmp_path):
    assert piped(ullm, agreeable, f"one\n/regen\n/save {tmp_path}/t.json")[0] == "OK\n" * 2
    assert contents(tmp_path / "t.json") == ["one", "OK"]


@pytest.mark.parametrize("typed", [r"{}/Jo\'s\ notes\ \(2\).txt ", r"'{}/Jo'\''s notes (2).txt'"])
def test_read_takes_a_dropped_file(ullm, agreeable, tmp_path, typed):
    (tmp_path / "Jo's notes (2).txt").write_bytes(b"a\r\nb\r\n")
    piped(ullm, agreeable, f"/read {typed.format(tmp_path)}\nwhy\nnext\n/save {tmp_path}/t.json")
    assert contents(tmp_path / "t.json")[::2] == ["a\nb\n\nwhy", "next"]


@pytest.mark.parametrize(
    ("flags", "text", "message"),
    [
        (["-f", "doc", "-i", "why"], "", "a\nb\n\nwhy"),
        (["-f", "doc"], "why\n", "a\nb\n\nwhy"),
        (["-f", "doc", "-f", "-", "-i", "why"], "c\nd\n", "a\nb\n\nc\nd\n\nwhy"),
        (["-f", "-"], "c\nd\n", "c\nd"),
    ],
)
def test_a_document_goes_first_in_one_message(ullm, agreeable, tmp_path, flags, text, message):
    (tmp_path / "doc").write_text("a\nb\n")
    assert piped(ullm, agreeable, text, *flags, "--session", "t.json", cwd=tmp_path) == ("OK\n", "")
    assert contents(tmp_path / "t.json") == [message, "OK"]


def test_json_gives_a_line_for_each_reply(ullm, agreeable):
    first, second = map(json.loads, piped(ullm, agreeable, "a\nb", "--json")[0].splitlines())
    assert first == {
        "text": "OK",
        "stop_reason": "end_token",
        "prompt_tokens": len("[user\na]\n[assistant\n"),
        "cached_tokens": 0,
        "generated_tokens": 2,
        "passes": 2,
        "guessed": 0,
    }
    assert second["cached_tokens"] == first["prompt_tokens"] + 2


def test_control_characters_of_a_reply_are_not_written(ullm, tmp_path):
    model = write_chain(tmp_path, spelling(b"\nO\x1b\rK"))
    assert piped(ullm, model, "hi") == ("OK\n", "")


def test_a_file_waits_for_a_message_that_fits(ullm, agreeable, tmp_path):
    (tmp_path / "doc").write_text("d" * 400)
    with at_terminal(ullm, agreeable) as terminal:
        enter(terminal, f"/read {tmp_path}/doc")
        assert "/undo" in enter(terminal, "x" * 200)
        assert enter(terminal, "why") == "OK"
        for line in [
            "/retry",
            f"/read {tmp_path}/doc",
            "/undo",
            "next",
            f"/save {tmp_path}/t.json",
        ]:
            enter(terminal, line)
    assert contents(tmp_path / "t.json")[::2] == ["d" * 400 + "\n\nwhy", "next"]


def test_thinking_goes_to_standard_error_and_is_not_kept(ullm, tmp_path):
    opening, closing = VOCAB, VOCAB + 1
    successors = spelling(b"hm", closing) | spelling(b"OK")
    successors |= {byte("\n"): opening, opening: byte("h"), closing: byte("O")}
    model = write_chain(tmp_path, successors, words=["<think>", "</think>"])
    script = f"hi\n/save {tmp_path}/t.json"
    assert piped(ullm, model, script, "--template", "qwen3", "--think") == ("OK\n", "hm\n")
    assert contents(tmp_path / "t.json") == ["hi", "OK"]

    (tmp_path / "opens.jinja").write_text("{{ messages[-1].content }}<think>")
    assert piped(ullm, model, "hi", "--template", tmp_path / "opens.jinja") == ("OK\n", "hm\n")
