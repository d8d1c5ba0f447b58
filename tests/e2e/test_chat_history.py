"""Saved conversations: --continue, --session and --no-history."""

import ctypes
import json
import os
import signal
import struct
import subprocess
from contextlib import contextmanager

import pytest
from support.chain import TURN_END, byte, spelling, write_chain
from support.chat import contents, piped, write_agreeable
from support.terminal_screen import ScreenTerminal


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_agreeable(tmp_path_factory.mktemp("history"))


@pytest.fixture
def state(tmp_path, monkeypatch):
    """The folder that ullm keeps its history in."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/ullm"


@pytest.fixture
def chat(ullm, model, state):
    @contextmanager
    def start(*flags, model=model):
        command = ullm.command("chat", model, "--threads", 1, *flags)
        with ScreenTerminal(command, XDG_STATE_HOME=str(state.parent)) as terminal:
            terminal.expect("> |")
            yield terminal

    return start


def cached_tokens(path):
    """After the header, each record begins with its kind, the token and its position."""
    data = path.read_bytes()[36:]
    size = next(n for n in range(28, len(data)) if data[n : n + 12 : 8] == b"\1\1")
    records = [struct.unpack_from("<3I", data, at) for at in range(0, len(data), size)]
    assert [(kind, at) for kind, _, at in records] == [(1, at) for at in range(len(records))]
    return [token for _, token, _ in records]


def conversations(folder):
    return sorted(contents(path) for path in folder.glob("*.json"))


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGHUP])
def test_continue_takes_up_a_chat_that_was_killed(chat, state, death):
    with chat("-y", "be brief") as terminal:
        terminal.enter("one")
        terminal.process.send_signal(death)
        terminal.finish()
    with chat("--continue") as terminal:
        terminal.expect("Continuing after 1 turn. The last reply:", "OK", "", "> |")
        terminal.enter("two")
    assert conversations(state) == [["be brief", "one", "OK", "two", "OK"]]
    assert {path.stat().st_mode & 0o777 for path in state.iterdir()} == {0o600}
    assert state.stat().st_mode & 0o777 == 0o700


def test_a_question_is_saved_before_its_reply(chat, state, tmp_path):
    endless = write_chain(tmp_path, spelling(b"\nab", byte("a")), context=1 << 20)
    with chat("--ctx", 1 << 20, "-t", 0, "--repeat-penalty", 1, model=endless) as terminal:
        terminal.type("one\r")
        terminal.read_until("abab")
    assert conversations(state) == [["one"]]


def test_reset_keeps_the_old_conversation_and_continue_takes_the_new(ullm, model, chat, state):
    with chat() as terminal:
        for line in ["old", "/reset", "new", "mistake", "/undo"]:
            terminal.enter(line)
    assert piped(ullm, model, "more", "--continue") == ("OK\n", "")
    assert conversations(state) == [["new", "OK", "more", "OK"], ["old", "OK"]]


def test_each_model_has_its_own_conversation(ullm, model, state, tmp_path):
    piped(ullm, model, "one", "--continue")
    other = write_agreeable(tmp_path, words=["another"])
    assert "no saved conversation" in piped(ullm, other, "two", "--continue")[1]
    piped(ullm, model, "three", "--continue")
    assert conversations(state) == [["one", "OK", "three", "OK"], ["two", "OK"]]


def test_a_pipe_and_no_history_save_nothing(ullm, model, chat, state):
    piped(ullm, model, "one")
    with chat("--no-history") as terminal:
        terminal.enter("two")
    assert not state.parent.exists()

    piped(ullm, model, "kept", "--continue")
    before = {path: path.read_bytes() for path in state.iterdir()}
    _, stats = piped(ullm, model, "secret\n/stats", "--continue", "--no-history")
    assert "turns     2" in stats
    assert {path: path.read_bytes() for path in state.iterdir()} == before


def test_only_old_caches_and_temporary_files_are_deleted(ullm, model, state):
    state.mkdir(parents=True)
    kept = {f"{n:03}.json": 2 for n in range(120)} | {"huge.json": 60_000_000, "film.part": 2}
    kept |= {"foreign.cache": 300_000_000, "new.cache": 200_000_000, "notes.txt": 2}
    files = kept | {"old.cache": 200_000_000, "a.json.1.part": 2}
    for age, (name, size) in enumerate(files.items()):
        (state / name).write_bytes(b"" if name == "foreign.cache" else b"ullm-kv\n")
        os.truncate(state / name, size)
        os.utime(state / name, (10**9 - age,) * 2)
    piped(ullm, model, "one", "--continue")
    assert {name for name in files if (state / name).exists()} == set(kept)


def test_an_unreadable_cache_does_not_stop_a_chat_being_saved(ullm, model, state):
    def obey_permissions():
        """Root does not, until it gives up CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH."""
        pr_capbset_drop = 24
        for capability in (1, 2):
            ctypes.CDLL(None).prctl(pr_capbset_drop, capability, 0, 0, 0)

    state.mkdir(parents=True)
    (state / "foreign.cache").write_text("text")
    (state / "foreign.cache").chmod(0)
    if not subprocess.call(["cat", state / "foreign.cache"], preexec_fn=obey_permissions):
        pytest.skip("this user can read any file")
    piped(ullm, model, "one", "--continue", "-t", 0, preexec_fn=obey_permissions)
    assert conversations(state) == [["one", "OK"]]


def test_two_models_of_one_name_and_size_find_their_own_conversations(ullm, state, tmp_path):
    models = []
    for reply in (b"\nAB", b"\nCD"):
        (folder := tmp_path / reply.decode().strip()).mkdir()
        models.append(write_chain(folder, spelling(reply, TURN_END)))
    assert len({(path.name, path.stat().st_size) for path in models}) == 1
    for line in ("one", "two"):
        for path in models:
            piped(ullm, path, line, "--continue", "-t", 0)
    assert conversations(state) == [["one", "AB", "two", "AB"], ["one", "CD", "two", "CD"]]


def test_undo_takes_a_message_out_of_every_file(chat, state):
    with chat() as terminal:
        for line in ["one", "my secret", "/undo"]:
            terminal.enter(line)
    assert all(b"secret" not in path.read_bytes() for path in state.iterdir())
    (cache,) = state.glob("*.cache")
    letters = bytes(token - 3 for token in cached_tokens(cache) if 3 <= token < 259)
    assert b"one" in letters and b"secret" not in letters


def test_a_setting_holds_in_a_continued_chat_unless_a_flag_overrides_it(ullm, model, state):
    piped(ullm, model, "/set max-tokens 5\n/set max-tokens 1\none", "--continue")
    assert piped(ullm, model, "two", "--continue")[0] == "O\n"
    assert piped(ullm, model, "three", "--continue", "--max-tokens", 9)[0] == "OK\n"


def test_a_history_that_cannot_be_written_gets_one_notice(chat, state):
    state.parent.write_text("a file, not a folder")
    with chat() as terminal:
        terminal.enter("one")
        terminal.enter("two")
        terminal.expect("> two", "OK", "", "> |")
        assert "".join(terminal.rows()).count("not being saved") == 1


def test_a_session_goes_on_from_run_to_run(ullm, model, state, tmp_path):
    session = tmp_path / "s.json"
    assert piped(ullm, model, "one", "--session", session, "-y", "be brief") == ("OK\n", "")
    assert piped(ullm, model, "two", "--session", session) == ("OK\n", "")
    assert contents(session) == ["be brief", "one", "OK", "two", "OK"]
    assert not state.exists()


def test_a_session_keeps_the_other_members_of_its_file(ullm, model, tmp_path):
    session = tmp_path / "s.json"
    session.write_text('{"title": "mine", "messages": []}')
    piped(ullm, model, "one", "--session", session)
    saved = json.loads(session.read_text())
    assert (saved["title"], len(saved["messages"])) == ("mine", 2)


def test_a_session_that_cannot_be_kept_is_refused(ullm, model, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("precious")
    for path in [notes, tmp_path, tmp_path / "missing/s.json"]:
        ullm.refuses("chat", model, "--session", path, input=b"one", saying=[path])
    assert notes.read_text() == "precious"


def test_two_chats_on_one_session_both_keep_their_turns(ullm, model, tmp_path):
    flags = ("--session", tmp_path / "s.json")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(ullm.command("chat", model, *flags), **pipes, bufsize=0) as first:
        first.stdin.write(b"one\n")
        assert first.stdout.readline() == b"OK\n"
        piped(ullm, model, "two", *flags)
        _, notice = first.communicate(b"three\n")
    assert b"another program changed" in notice
    assert conversations(tmp_path) == [["one", "OK", "three", "OK"], ["one", "OK", "two", "OK"]]


def test_two_chats_that_save_at_the_same_moment_both_keep_their_turns(ullm, model, tmp_path):
    command = ullm.command("chat", model, "--session", tmp_path / "s.json", "--threads", 1)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    chats = [subprocess.Popen(command, **pipes, bufsize=0) for _ in range(2)]
    for chat in chats:
        chat.stdin.write(b"/system\n")
        chat.stderr.readline()
    for chat, line in zip(chats, (b"one\n", b"two\n"), strict=True):
        chat.stdin.write(line)
    assert [chat.communicate()[0] for chat in chats] == [b"OK\n"] * 2
    assert conversations(tmp_path) == [["one", "OK"], ["two", "OK"]]


@pytest.mark.parametrize("command", ["/reset", "/load b.txt"])
def test_a_new_conversation_leaves_the_sessions_file_as_it_is(ullm, model, tmp_path, command):
    (tmp_path / "b.txt").write_text("[]")
    _, notice = piped(ullm, model, f"one\n{command}\ntwo", "--session", "a.json", cwd=tmp_path)
    assert contents(tmp_path / "a.json") == ["one", "OK"]
    assert contents(tmp_path / notice.split()[-1]) == ["two", "OK"]


def test_an_unanswered_message_in_a_session_is_kept(ullm, model, tmp_path):
    session = tmp_path / "s.json"
    session.write_text('[{"role": "user", "content": "one"}]')
    for line in ("two", "three"):
        piped(ullm, model, line, "--session", session)
    assert contents(session) == ["one", "two", "OK", "three", "OK"]


def test_new_files_are_private(ullm, model, tmp_path):
    flags = ("--session", "a.json", "--prompt-cache", "a.kv")
    piped(ullm, model, "one\n/save b.json", *flags, cwd=tmp_path, umask=0)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["a.json", "a.kv", "b.json"], 0o600)


def test_piped_text_and_an_instruction_are_one_message(ullm, model, tmp_path):
    session = tmp_path / "s.json"
    flags = ("-i", "Summarise", "--session", session)
    assert piped(ullm, model, "Dear Sir,\r\n/quit\r\n", *flags) == ("OK\n", "")
    assert contents(session) == ["Dear Sir,\n/quit\n\nSummarise", "OK"]
