"""The downloads of tools/release, unpacked and used as an owner would."""

import hashlib
import os
import re
import shlex
import signal
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import pytest
from support.program import ROOT
from support.terminal import CTRL_D, Terminal

LAUNCHERS = ["Chat.command", "Report.command", "Web Page.command"]
QUESTION = "What is the capital of France?"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=14400, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def contents(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {file.relative_to(folder): hashlib.sha256(file.read_bytes()).digest() for file in files}


@pytest.fixture(scope="module", params=["sample", pytest.param("smollm2", marks=pytest.mark.full)])
def flags(request):
    return ["--sample"] if request.param == "sample" else []


@pytest.fixture(scope="module")
def downloads(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    run(ROOT / "tools/release", *flags, "out put", cwd=folder)
    return folder / "out put"


@pytest.fixture
def unpack(downloads, tmp_path_factory):
    def unpack(ending):
        [archive] = downloads.glob(f"*{ending}")
        place = tmp_path_factory.mktemp("unpacked") / "Macintosh HD"
        place.mkdir()
        run(*(["unzip", "-q"] if ending == ".zip" else ["bsdtar", "xpf"]), archive, cwd=place)
        [folder] = place.iterdir()
        folder.chmod(0o755)  # An ISO's is read-only.
        return folder

    return unpack


@pytest.fixture(params=[".zip", ".iso"])
def mac(request, unpack):
    """The folder, in which ./ullm starts the shipped file through the emulated kernel."""
    folder = unpack(request.param)
    assert all(os.access(folder / name, os.X_OK) for name in ["ullm", "ullm64", *LAUNCHERS])
    shipped = (folder / "ullm").rename(folder / "shipped")
    loader = shlex.join([f"{ROOT}/tests/macosx/run", str(shipped)])
    short = '[ "$1" = report ] || set -- "$@" --max-tokens 16'  # The sample never ends a reply.
    script(folder / "ullm", f'{short}\nexec {loader} "$@"')
    return folder


@pytest.fixture
def check_reply(flags):
    """The sample only continues a text, and knows no facts."""

    def check(text):
        assert re.search("[a-z]{2,} [a-z]{2,}" if flags else "Paris", text), text

    return check


def test_two_runs_give_the_same_checksums(flags, downloads, tmp_path):
    assert len(run("sha256sum", "--check", "SHA256SUMS", cwd=downloads).splitlines()) == 4
    elsewhere = {**os.environ, "TZ": "Asia/Tokyo"}
    run(ROOT / "tools/release", *flags, tmp_path, env=elsewhere, umask=0o077)
    assert contents(tmp_path) == contents(downloads)


def test_the_zip_and_the_iso_hold_one_folder_with_every_licence(unpack, flags):
    folder = unpack(".zip")
    assert contents(folder) == contents(unpack(".iso"))
    assert sorted(file.name for file in folder.glob("*.command")) == LAUNCHERS
    assert (folder / "ullm64").read_bytes()[:4] == b"\xfe\xed\xfa\xcf"
    assert "@" not in (folder / "Read Me.txt").read_text()
    licences = {file.name for file in (folder / "licences").iterdir()}
    named = set(re.findall(r"[\w.-]+\.txt", (folder / "licences/ullm.txt").read_text()))
    assert named | {"model.txt", "ullm64.txt"} <= licences and "LGPL-2.1.txt" in named
    assert flags or "Apache-2.0.txt" in licences


def test_the_chat_launcher_replies(mac, check_reply):
    with Terminal([mac / "Chat.command"], cwd="/") as terminal:
        terminal.read_until("> ")
        terminal.type(QUESTION + "\r")
        terminal.read_until("France?\n")
        check_reply(terminal.read_until("\n> "))
        terminal.type(CTRL_D)
        assert terminal.finish()[0] == 0


def test_the_page_launcher_opens_a_page_that_replies(mac, check_reply, tmp_path):
    script(tmp_path / "open", 'echo "opened $1 ."')
    path = f"{tmp_path}:{os.environ['PATH']}"
    with Terminal([mac / "Web Page.command"], cwd="/", PATH=path) as terminal:
        try:
            terminal.read_until("opened ")
            address = terminal.read_until(" .")
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+", address)
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = browser.open(address, timeout=600).read().decode()
            assert "<form" in page
            hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', page))
            form = urllib.parse.urlencode(hidden | {"send": "1", "message": QUESTION}).encode()
            page = browser.open(address, form, timeout=600).read().decode()
            _, reply = re.findall(r'<div class="bubble">(.*?)</div>', page, re.DOTALL)
            check_reply(reply)
        finally:
            os.killpg(terminal.process.pid, signal.SIGHUP)  # As closing the window does.
        terminal.finish()
    with pytest.raises(urllib.error.URLError, match="refused"):
        browser.open(address, timeout=600)


def test_the_report_launcher_saves_a_report(mac, tmp_path):
    (tmp_path / "Desktop").mkdir()
    shown = run(mac / "Report.command", cwd="/", env={**os.environ, "HOME": str(tmp_path)})
    [saved] = (tmp_path / "Desktop").iterdir()
    report = saved.read_text()
    assert report in shown and str(saved) in shown
    assert "Darwin" in report and " 0 failed" in report and "vmsummbm" in report


@pytest.mark.parametrize(
    ("emulator", "program"), [("qemu-ppc64 -cpu 970", "ullm64"), ("qemu-ppc -cpu 7447a", "ullm")]
)
def test_the_linux_programs_chat_with_nothing_installed(unpack, check_reply, emulator, program):
    folder = unpack("linux-powerpc.tar.gz")
    [model] = folder.glob("*.gguf")
    assert "no dynamic section" in run("readelf", "--dynamic", folder / program)
    words = [f"./{program}", "chat", model.name, "-t", "0", "--max-tokens", "12"]
    check_reply(
        run(*emulator.split(), *words, cwd=folder, input=QUESTION, env={"PATH": os.defpath})
    )
