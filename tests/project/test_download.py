"""The download code of tools/quickstart, against a server of our own."""

import hashlib
import os
import random
import socket
import subprocess

import pytest
from support.hub import serving
from support.program import ROOT

WEIGHTS = random.Random(1).randbytes(20_000)
UNREACHABLE, WRONG_CHECKSUM, UNWRITABLE = 3, 4, 5


@pytest.fixture
def hub():
    with serving() as hub:
        hub.files["weights"] = WEIGHTS
        yield hub


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "modèle one"
    path.mkdir()
    return path


def download(url, folder, status=0, limits=":"):
    """What was said, by a download that must end with this status."""
    script = f"""set -euo pipefail; source tools/shell/setup.sh; source tools/shell/download.sh
        {limits}; download_folder "$@" """
    listing = f"{hashlib.sha256(WEIGHTS).hexdigest()} {len(WEIGHTS)} weights"
    done = subprocess.run(
        ["bash", "-c", script, "bash", url, folder, listing],
        cwd=ROOT,
        env={**os.environ, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == status, done.stderr
    return done.stderr


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_announces_the_size_and_downloads_once(hub, folder):
    assert f"Downloading 1 MB into {folder}" in download(hub.url, folder)
    assert download(hub.url, folder) == ""
    assert contents(folder) == {"weights": WEIGHTS}
    assert hub.requests == [("weights", 0)]


def test_resumes_where_the_connection_broke(hub, folder):
    hub.hangs_up_after = 7000
    download(hub.url, folder, UNREACHABLE)
    assert contents(folder) == {"weights.part": WEIGHTS[:7000]}
    hub.hangs_up_after = None
    download(hub.url, folder)
    assert contents(folder) == {"weights": WEIGHTS}
    assert hub.requests == [("weights", 0), ("weights", 7000)]


@pytest.mark.parametrize(
    "name, left, resumes",
    [
        ("weights.part", WEIGHTS[:7000], False),
        ("weights.part", b"<html>", True),
        ("weights.part", WEIGHTS + b"more", True),
        ("weights", WEIGHTS[:-1], True),
    ],
    ids=["no ranges", "wrong start", "too long", "damaged later"],
)
def test_starts_again_when_what_is_there_is_no_use(hub, folder, name, left, resumes):
    (folder / name).write_bytes(left)
    hub.resumes = resumes
    download(hub.url, folder)
    assert contents(folder) == {"weights": WEIGHTS}


def test_keeps_a_part_that_is_already_whole(hub, folder):
    (folder / "weights.part").write_bytes(WEIGHTS)
    download(hub.url, folder)
    assert contents(folder) == {"weights": WEIGHTS}
    assert hub.requests == []


def test_discards_a_file_with_the_wrong_checksum(hub, folder):
    hub.files["weights"] = WEIGHTS[::-1]
    assert "wrong checksum" in download(hub.url, folder, WRONG_CHECKSUM)
    assert contents(folder) == {}


def test_keeps_no_error_page(hub, folder):
    hub.files.clear()
    assert "cannot be reached" in download(hub.url, folder, UNREACHABLE)
    assert contents(folder) == {}


def test_says_when_nothing_answers(folder):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "cannot be reached" in download(url, folder, UNREACHABLE)


def test_does_not_blame_the_hub_for_a_full_disk(hub, folder):
    said = download(hub.url, folder, UNWRITABLE, limits="trap '' XFSZ; ulimit -f 4")
    assert "could not be written" in said
    assert "weights" not in contents(folder)
