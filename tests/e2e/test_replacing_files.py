"""What happens to an existing file when the program writes over it, or is stopped on the way."""

import json
import os
import signal
import stat
import subprocess
import time

import pytest
from support.gguf_file import Gguf

OLD_TRANSCRIPT = '[{"role": "system", "content": "Old."}]'


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("permissions", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode(ullm, sample, tmp_path, permissions):
    path = tmp_path / "model.gguf"
    path.write_text("old")
    path.chmod(permissions)
    ullm("convert", sample, path, umask=0o027)
    assert (mode(path), path.read_bytes()[:4]) == (permissions, b"GGUF")


def test_a_new_file_follows_the_umask(ullm, sample, tmp_path):
    ullm("convert", sample, tmp_path / "new.gguf", umask=0o027)
    assert mode(tmp_path / "new.gguf") == 0o640


@pytest.mark.skipif(os.getuid() != 0, reason="only root can replace another user's file")
def test_a_replaced_file_keeps_its_owner(ullm, sample, tmp_path):
    path = tmp_path / "model.gguf"
    path.write_text("old")
    os.chown(path, 1234, 5678)
    ullm("convert", sample, path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_saving_through_links_keeps_them(ullm, sample, tmp_path):
    (tmp_path / "folder").mkdir()
    target, inner, outer = tmp_path / "a.json", tmp_path / "folder/b.json", tmp_path / "c.json"
    target.write_text(OLD_TRANSCRIPT)
    target.chmod(0o600)
    inner.symlink_to("../a.json")
    outer.symlink_to(inner)
    ullm("chat", sample, "-y", "New.", input=b"/save c.json\n", cwd=tmp_path)
    assert inner.is_symlink() and outer.is_symlink()
    assert (json.loads(target.read_text())[0]["content"], mode(target)) == ("New.", 0o600)


def test_a_dangling_link_gets_its_target(ullm, sample, tmp_path):
    (tmp_path / "link").symlink_to("target")
    ullm("convert", sample, tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and Gguf.read(tmp_path / "target").tensors


def test_a_loop_of_links_is_refused(ullm, sample, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    ullm.refuses("convert", sample, tmp_path / "loop", saying=["loop", "symbolic links"])


def start_writing(ullm, sample, path, **options):
    """A conversion that has created its temporary file, and is now stopped."""
    command = ullm.command("convert", sample, path, "--type", "q4_0")
    for _ in range(20):
        path.write_text("old")
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
        while process.poll() is None and not list(path.parent.glob("*.part")):
            time.sleep(0.0005)
        process.send_signal(signal.SIGSTOP)
        if process.returncode is None:
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if any(part.stat().st_size < 100_000 for part in path.parent.glob("*.part")):
            return process
        process.send_signal(signal.SIGCONT)
        process.wait()
    pytest.skip("each conversion was too quick to stop")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_old_file_and_no_other(ullm, sample, tmp_path, how):
    path = tmp_path / "model.gguf"
    process = start_writing(
        ullm, sample, path, preexec_fn=lambda: signal.signal(how, signal.SIG_DFL)
    )
    process.send_signal(how)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == -how
    assert (os.listdir(tmp_path), path.read_text()) == ([path.name], "old")


def test_nohup_still_protects_a_conversion(ullm, sample, tmp_path):
    path = tmp_path / "model.gguf"
    process = start_writing(
        ullm, sample, path, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 0
    assert Gguf.read(path).tensors
