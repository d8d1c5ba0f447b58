"""Help, mistakes and the older spellings."""

import re

import pytest
from support.chain import write_chain
from support.program import ROOT


def commands(ullm):
    return re.findall(r"^  (\w+)  +[A-Z]", ullm("--help"), re.MULTILINE)


def test_version(ullm):
    assert re.fullmatch(
        r"ullm \d+\.\d+\.\d+ \(([0-9a-f]{7,}(-dirty)?|unknown)\)\n", ullm("--version")
    )


def test_the_man_page_is_up_to_date(ullm):
    page = ullm("--man")
    assert r"\-t, \-\-temperature T" in page
    assert page == (ROOT / "tools/ullm/ullm.1").read_text(), "run: ullm --man > tools/ullm/ullm.1"


def test_help_fits_80_columns_and_the_manuals_name_all_of_it(ullm):
    usage = (ROOT / "docs/usage.md").read_text()
    page = (ROOT / "tools/ullm/ullm.1").read_text()
    names = commands(ullm)
    assert {"run", "chat", "perplexity"} <= set(names)
    for name in names:
        text = ullm(name, "--help")
        assert max(map(len, text.splitlines())) <= 80
        assert f"ullm {name}" in usage
        assert f"ullm {name}" in page
        for flag in re.findall(r"--[a-z-]+", text):
            assert flag in usage


def test_no_command_shows_help_and_fails(ullm):
    done = ullm.run()
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"Commands:" in done.stderr


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("run M -t nan", ["-t", "0.8", "'nan'"]),
        ("run M -t inf", ["'inf'"]),
        ("run M -t 0,8", ["0.8", "'0,8'"]),
        ("run M -t -1", ["0 or more"]),
        ("run M --top-p=1.5", ["--top-p", "0 to 1"]),
        ("run M -n ten", ["-n", "whole number", "'ten'"]),
        ("run M -n 1.5", ["'1.5'"]),
        ("run M -s 99999999999999999999", ["-s"]),
        ("run M --threads 0", ["--threads", "1"]),
        ("run M --temprature 1", ["did you mean --temperature"]),
        ("run M --max_tokens 1", ["did you mean --max-tokens"]),
        ("run M -ctx 9", ["did you mean --ctx"]),
        ("run M -q", ["'-q'", "ullm run --help"]),
        ("run M -i", ["-i TEXT"]),
        ("run M --no-mmap=1", ["takes no value"]),
        ("run M --kv q4", ["auto, f32 or q8"]),
        ("run M --stop=", ["stop string"]),
        ("run M -i a -f b", ["-i or -f"]),
        ("run M -n 5 --max-tokens 5", ["-n or --max-tokens"]),
        ("run M -i two words", ["'words'", "quotes"]),
        ("run", ["MODEL is missing"]),
        ("chat M --template alpaca", ["chatml", "'alpaca'"]),
        ("perplexity M", ["-f FILE"]),
        ("perplexity M -f F --ctx 2", ["3 or more"]),
        ("caht M", ["did you mean 'chat'"]),
        ("--verison", ["did you mean --version"]),
        ("m.bin -m talk", ["generate or chat"]),
        ("chat M --tem 1", ["--template or --temperature"]),
        ("-m M -p hello -n 8", ["ullm run M -i hello --max-tokens 8"]),
        ("run -m M -p hello -n 8", ["'-m'", "ullm run MODEL"]),
        ("run M -p hello", ["top-p", "-i"]),
        ("run M hello", ["'hello'", "-i"]),
        ("run M -c 512", ["--ctx"]),
        ("run M -ngl 99", ["CPU"]),
        ("run M -cnv", ["ullm chat"]),
        ("run M --draft 8", ["--draft-tokens"]),
        ("run M --draft-tokens 99", ["from 0 to"]),
        ("run M --json-schema {}", ["a file"]),
        ("chat M -n 8", ["--max-tokens"]),
        ("chat M --session a --no-history", ["not both"]),
        ("show M", ["ullm info"]),
    ],
)
def test_a_mistake_is_named_before_any_file_is_opened(ullm, line, saying):
    ullm.refuses(*line.split(), saying=saying, status=2)


def test_llama_cpps_long_spellings_are_accepted(ullm, sample):
    ours = "--temperature 0.5 --ctx 64 --max-tokens 9 --no-echo --draft-tokens 2"
    theirs = "--temp 0.5 --ctx-size 64 --n-predict 9 --no-display-prompt --draft-max 2"
    run = ("run", sample, "-i", "The", "-s", 1)
    assert ullm(*run, *theirs.split()) == ullm(*run, *ours.split())


@pytest.mark.parametrize(("flag", "noted"), [("-t=4", True), ("-t=1", False), ("--temp=4", False)])
def test_a_temperature_that_looks_like_a_thread_count_says_so(ullm, sample, flag, noted):
    done = ullm.run("run", sample, flag, "-n", 2)
    assert done.returncode == 0
    assert (b"--threads" in done.stderr) == noted


@pytest.mark.parametrize("control", ["\x1b[", "\x9b"])
def test_a_file_name_cannot_drive_the_terminal(ullm, tmp_path, control):
    model, out = write_chain(tmp_path, {}), tmp_path / f"a{control}2J.gguf"
    for words in [("convert", model, out), ("run", f"{out}.missing")]:
        errors = ullm.run(*words).stderr.decode()
        assert "2J.gguf" in errors and control not in errors


def test_an_error_stays_on_one_line(ullm):
    ullm.refuses("run", "no\nsuch\x1b[2J.gguf", saying=["no?such?[2J.gguf"])


def test_llama2c_spelling(ullm, data):
    model, tokenizer = data("stories260K.bin"), data("tok512.bin")
    flags = ["-m", "generate", "-t", 1.0, "-p", 0.9, "-s", 133742, "-n", 12, "-y", "ignored"]
    story = ullm(model, "-z", tokenizer, *flags)
    assert len(story) > 20
    assert data("stories260K.seed133742.txt").read_text().startswith(story[:-1])
