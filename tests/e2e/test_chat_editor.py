"""The line editor of ullm chat, on a pseudo-terminal and an emulator's screen."""

import json
import random
import re
import shlex
import signal
import termios
from contextlib import contextmanager

import pytest
from support.chain import SPACE, byte, spelling, write_chain
from support.chat import contents, write_agreeable
from support.terminal import CTRL_C, CTRL_D
from support.terminal_screen import ScreenTerminal

UP, DOWN, RIGHT, LEFT = (f"\x1b[{letter}" for letter in "ABCD")
HOME, END, DELETE, BACKSPACE = "\x1b[H", "\x1b[F", "\x1b[3~", "\x7f"
BRACKETS_ON, BRACKETS_OFF = "\x1b[?2004h", "\x1b[?2004l"


def ctrl(letter):
    return chr(ord(letter) & 31)


def bracketed(text):
    return f"\x1b[200~{text}\x1b[201~"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    words = ["x" * 2**n for n in range(8)]  # These make a long line quick to read.
    return write_agreeable(tmp_path_factory.mktemp("editor"), context=4096, words=words)


@pytest.fixture
def chat(ullm, model, tmp_path):
    @contextmanager
    def start(*flags, model=model, **options):
        command = ullm.command("chat", model, "--session", "t.json", "--threads", 1, *flags)
        with ScreenTerminal(command, cwd=tmp_path, **options) as terminal:
            terminal.sent = lambda: contents(tmp_path / "t.json")[::2]
            terminal.expect("> |")
            yield terminal

    return start


EDITS = [
    (f"helo{LEFT}l", "hell|o"),
    (f"bc{HOME}a{END}d", "abcd|"),
    (f"bc{ctrl('a')}a{ctrl('f')}{ctrl('e')}{ctrl('b')}", "ab|c"),
    ("bc\x1bOHa\x1b[4~\x1bOD", "ab|c"),
    (f"abcd{LEFT * 3}{DELETE}{CTRL_D}{BACKSPACE}", "|d"),
    (f"one two-three{ctrl('w')}", "one |"),
    ("one two-three\x1b\x7f", "one two-|"),
    ("one two three\x1bb\x1b[1;5D\x1bd", "one | three"),
    (f"one two{HOME}\x1bf{ctrl('k')}{HOME}{ctrl('y')}", " two|one"),
    (f"one two{LEFT * 3}{ctrl('u')}", "|two"),
    (f"a b c{ctrl('w') * 2}{ctrl('y') * 2}", "a b cb c|"),
    (f"teh{ctrl('t')}", "the|"),
    (f"gone{CTRL_C}new", "new|"),
    (f"back{CTRL_C}{ctrl('y')}", "back|"),
    ("a\x1b[15~\x1bOP\x1b[1;2Q\x1bzb", "ab|"),
    (f"日本語{LEFT}{BACKSPACE}x", "日x|語"),
    (f"ae\u0301b{LEFT * 2}x", "ax|\xe9b"),
    (f"ae\u0301{BACKSPACE}c", "ac|"),
    ("a\tb", "a     b|"),
]


def test_editing_keys(chat):
    with chat() as terminal:
        for keys, shown in EDITS:
            terminal.type(keys)
            terminal.expect("", "> " + shown)
            terminal.type(CTRL_C)
            terminal.expect("", "> |")
        terminal.enter(f"helo{LEFT}l")
        terminal.expect("> hello", "OK", "", "> |")
        assert terminal.sent() == ["hello"]


def test_random_edits_match_a_plain_model_of_the_screen(chat):
    generator = random.Random(1)
    text, cursor = "", 0
    with chat(columns=11) as terminal:
        for _ in range(150):
            key = generator.choice(
                [LEFT, LEFT, RIGHT, BACKSPACE, DELETE, "a", "b", "c", "語", "語"]
            )
            if key in (LEFT, RIGHT):
                cursor = min(max(cursor + (1 if key == RIGHT else -1), 0), len(text))
            elif key == DELETE:
                text = text[:cursor] + text[cursor + 1 :]
            elif key == BACKSPACE:
                text, cursor = text[:cursor][:-1] + text[cursor:], max(cursor - 1, 0)
            else:
                text, cursor = text[:cursor] + key + text[cursor:], cursor + 1
            rows, column = ["> "], 2
            for i, letter in enumerate(text + " "):
                width = 2 if letter == "語" else 1
                if column + width > 11:
                    rows, column = [*rows, ""], 0
                rows[-1] += "|" * (i == cursor) + letter
                column += width
            terminal.type(key)
            terminal.expect("", *filter(str.strip, rows))


def test_a_line_taller_than_the_window_scrolls_and_is_sent_whole(chat):
    with chat(columns=20, rows=3) as terminal:
        terminal.type("x" * 12_000)
        terminal.expect("x" * 20, "x" * 20, "xx|")
        terminal.type(HOME + "a")
        terminal.expect("> a|" + "x" * 17, "x" * 20, "x" * 20)
        terminal.enter(END + "z")
        assert terminal.sent() == ["a" + "x" * 12_000 + "z"]


def test_a_resized_window_is_redrawn(chat):
    with chat(columns=12) as terminal:
        terminal.type("abcdefghijklmno" + LEFT)
        terminal.expect("", "> abcdefghij", "klmn|o")
        terminal.resize(30, 24)
        terminal.expect("", "> abcdefghijklmn|o")
        terminal.resize(8, 24)
        terminal.expect("", "> abcdef", "ghijklmn", "|o")


@pytest.mark.parametrize("wrap", [bracketed, str])
@pytest.mark.parametrize("newline", ["\r", "\n", "\r\n"])
def test_a_paste_is_one_message(chat, wrap, newline):
    with chat() as terminal:
        terminal.type(wrap(newline.join(["one", "", "\t\x1b[31mtwo", "/quit"])))
        terminal.expect("> one", "", "        two", "  /quit|")
        terminal.enter(UP + "!")
        assert terminal.sent() == ["one\n\n\ttwo!\n/quit"]


def test_a_bracketed_paste_waits_for_return(chat):
    with chat() as terminal:
        terminal.type(bracketed("one\r"))
        terminal.expect("> one", "  |")
        terminal.enter("two\x1b\rthree")
        assert terminal.sent() == ["one\ntwo\nthree"]


def test_backslashes_and_fences_continue_a_message_and_ctrl_c_drops_it(chat):
    with chat() as terminal:
        for opening, ending in [("a\\", "b"), ('"""c', 'd"""'), ('"""dropped', None)]:
            terminal.type(opening + "\r")
            terminal.expect(". |")
            terminal.type(ending + "\r" if ending else CTRL_C)
            terminal.expect("> |")
        assert terminal.sent() == ["a\nb", "c\nd"]


def test_history_and_search_reach_an_earlier_run(chat, tmp_path):
    with chat(XDG_STATE_HOME=str(tmp_path)) as terminal:
        for line in ["red apple", bracketed("two\nrows"), "red wine", "red wine"]:
            terminal.enter(line)
    with chat(XDG_STATE_HOME=str(tmp_path)) as terminal:
        for keys, *rows in [
            ("new" + UP, "> red wine|"),
            (UP, "> two", "  rows|"),
            (DOWN * 3, "> new|"),
            (ctrl("r") + "red", "search 'red': red wine|"),
            (ctrl("r"), "search 'red': red apple|"),
            (ctrl("g"), "> new|"),
            (ctrl("r") + "app" + HOME, "> |red apple"),
        ]:
            terminal.type(keys)
            terminal.expect("", *rows)


def test_tab_completes_commands_settings_and_paths(chat, tmp_path):
    (tmp_path / "my notes").mkdir()
    for name in ["één.txt", "éèn.txt"]:
        (tmp_path / "my notes" / name).write_text("text")
    with chat() as terminal:
        for keys, *rows in [
            ("/set te\t", "> /set temperature |"),
            (CTRL_C + "/re\t", "/retry  /reset  /read", "> /re|"),
            ("a\tm\t", r"> /read my\ notes/|"),
            ("\t", r"> /read my\ notes/é|"),
            ("\t", "éèn.txt  één.txt", r"> /read my\ notes/é|"),
        ]:
            terminal.type(keys)
            terminal.expect(*rows)
        terminal.enter("é\t")
        terminal.enter("why")
        assert terminal.sent() == ["text\n\nwhy"]


def test_ctrl_c_stops_a_reply_and_later_keys_wait_for_the_prompt(chat, tmp_path):
    endless = write_chain(tmp_path, spelling(b"\nab", SPACE) | {SPACE: byte("a")}, context=1 << 20)
    with chat("--ctx", 1 << 20, "-t", 0, "--repeat-penalty", 1, model=endless) as terminal:
        terminal.type("one\r")
        terminal.read_until("ab ab")
        terminal.type(f"dropped{CTRL_C}kept")
        terminal.expect("Stopped.", "", "> kept|")


@pytest.mark.parametrize("way", [CTRL_C, CTRL_D, "/quit\r", signal.SIGTERM, signal.SIGHUP])
def test_the_terminal_is_restored_on_the_way_out(chat, way):
    with chat() as terminal:
        assert not terminal.modes()[3] & termios.ICANON
        if isinstance(way, str):
            terminal.type(way)
        else:
            terminal.process.send_signal(way)
        status, shown = terminal.finish()
        assert (status == 0) == isinstance(way, str)
        assert shown.rindex(BRACKETS_OFF) > shown.rindex(BRACKETS_ON)
        assert terminal.modes() == terminal.first_modes


def test_ctrl_z_restores_the_terminal_and_fg_redraws_the_line(ullm, model):
    script = f"{shlex.join(ullm.command('chat', model))}; echo stopped; read x; fg >/dev/null"
    with ScreenTerminal(["sh", "-mc", script]) as terminal:
        terminal.expect("> |")
        terminal.type("half" + LEFT)
        terminal.expect("> hal|f")
        terminal.type(ctrl("z"))
        terminal.read_until("stopped\n")
        assert terminal.modes() == terminal.first_modes
        terminal.type("\n")
        terminal.expect("> hal|f")
        terminal.type("!")
        terminal.expect("> hal!|f")


def test_the_shell_keeps_its_modes_while_chat_is_in_the_background(ullm, model):
    chat = shlex.join(ullm.command("chat", model))
    script = f"{chat}; bg >/dev/null; sleep 0.5; echo behind; read x; fg >/dev/null"
    with ScreenTerminal(["bash", "-mc", script]) as terminal:
        terminal.expect("> |")
        terminal.type("half")
        terminal.expect("> half|")
        terminal.type(ctrl("z"))
        shown = terminal.read_until("behind\n")
        assert terminal.modes() == terminal.first_modes
        assert shown.rfind(BRACKETS_OFF) > shown.rfind(BRACKETS_ON)
        terminal.type("\n")
        terminal.expect("> half|")
        terminal.type(LEFT + "!")
        terminal.expect("> hal!|f")


@pytest.mark.parametrize("wrap", [str, bracketed])
def test_terminal_apps_escaped_bytes_are_one_character(chat, wrap):
    escaped = re.sub(rb"[\x80-\xff]", lambda byte: b"\x16" + byte[0], wrap("café 語").encode())
    with chat() as terminal:
        for i in range(len(escaped)):
            terminal.type(escaped[i : i + 1])
        terminal.expect("> café 語|")
        terminal.enter("!")
        assert terminal.sent() == ["café 語!"]


def test_a_line_that_tiger_would_cut_gets_a_notice(ullm, chat):
    with chat(TERM="dumb") as terminal:
        terminal.type("x" * 300 + "\r")
        is_tiger = any("macosx" in word for word in ullm.runner)
        terminal.read_until("cut a line at 254 bytes" if is_tiger else "OK")


def test_a_loaded_conversation_is_read_while_the_prompt_waits(chat, tmp_path):
    turn = [{"role": "user", "content": "ab" * 50}, {"role": "assistant", "content": "OK"}]
    (tmp_path / "t.json").write_text(json.dumps(turn))
    with chat("--json", "-y", "cd" * 50) as terminal:
        # A slice is read after each redraw, however slow the machine is.
        for _ in range(70):
            terminal.type("a")
            terminal.expect("> a|")
            terminal.type(BACKSPACE)
            terminal.expect("> |")
        terminal.type("hi\r")
        reply = json.loads(re.search("{.*", terminal.read_until("}"))[0] + "}")
    assert reply["prompt_tokens"] - reply["cached_tokens"] == len("hi]\n[assistant\n")
