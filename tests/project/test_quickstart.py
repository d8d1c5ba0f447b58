"""The choices that tools/quickstart makes, on pretend machines whose commands only keep a log."""

import json
import shutil
import subprocess

import pytest
from support.hub import serving
from support.program import ROOT

REAL_COMMANDS = ["bash", "cat", "curl", "dirname", "env", "grep", "mkdir", "mv", "rm", "sort"]
REAL_COMMANDS += ["tr", "wc"]
RUN_SAMPLE = "qemu-ppc64 -cpu 970 build/ppc64/bin/ullm run sample/sample.gguf"


class Machine:
    """An x86-64 Debian that has every package, used by root."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "tools/shell", folder / "tools/shell")
        shutil.copy(ROOT / "tools/quickstart", folder / "tools")
        (folder / "bin").mkdir()
        for name in REAL_COMMANDS:
            (folder / "bin" / name).symlink_to(shutil.which(name))
        for name in ["apt-get", "qemu-ppc64", "sudo", "../build/host/bin/ullm"]:
            self.define(name, f'echo "${{0##*/}} $*" >>"{folder}/log"')
        sums = f'[ "$1" = -E ] && exec {shutil.which("cmake")} "$@"'
        self.define("cmake", f'{sums}\necho "cmake $*" >>"{folder}/log"')
        self.define("uname", "echo x86_64")
        self.define("id", "echo 0")
        self.lacks("nothing")

    def define(self, name, script):
        path = (self.folder / "bin" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def remove(self, name):
        (self.folder / "bin" / name).unlink()

    def lacks(self, package):
        self.define("dpkg-query", f'[ "$3" != {package} ] && echo installed')

    def quickstart(self, *arguments, status=0, **variables):
        """What it said, and the commands that it ran."""
        environment = {"PATH": self.folder / "bin", "HOME": self.folder, **variables}
        command = [self.folder / "tools/quickstart", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        log = self.folder / "log"
        return done.stderr, log.read_text() if log.exists() else ""


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_offline_runs_the_sample_on_an_emulated_g5(machine):
    machine.remove("curl")
    said, ran = machine.quickstart("--offline")
    assert "--offline" in said and "bundled sample" in said
    assert "--preset ppc64" in ran and RUN_SAMPLE in ran
    assert "apt-get" not in ran


@pytest.mark.parametrize("name", ["ppc64", "ppc", "Power Macintosh"])
def test_a_powerpc_machine_needs_no_emulator(machine, name):
    machine.define("uname", f"echo {name}")
    machine.lacks("qemu-user")
    _, ran = machine.quickstart("--offline")
    assert "--preset host" in ran and "ullm run sample/sample.gguf" in ran
    assert "qemu" not in ran


@pytest.mark.parametrize("user, first_word", [(0, "apt-get"), (1000, "sudo")])
def test_installs_only_what_is_missing(machine, user, first_word):
    machine.define("id", f"echo {user}")
    machine.lacks("libfmt-dev")
    _, ran = machine.quickstart("--offline")
    [install] = [line for line in ran.splitlines() if " install " in line]
    assert install.startswith(first_word)
    assert install.endswith("--no-install-recommends libfmt-dev")


def test_without_sudo_it_says_what_root_must_do(machine):
    machine.define("id", "echo 1000")
    machine.remove("sudo")
    machine.lacks("libfmt-dev")
    said, ran = machine.quickstart("--offline", status=1)
    assert "apt-get install libfmt-dev" in said
    assert ran == ""


def test_other_systems_are_told_the_packages(machine):
    machine.remove("apt-get")
    said, ran = machine.quickstart("--offline")
    assert "libboost-dev" in said and "g++-powerpc64-linux-gnu" in said
    assert RUN_SAMPLE in ran


def test_falls_back_to_the_sample_when_the_hub_fails(machine):
    with serving() as hub:
        said, ran = machine.quickstart(HF_ENDPOINT=hub.url)
    assert hub.requests == [("config.json", 0)]
    assert "272 MB" in said and "cannot be reached" in said and "bundled sample" in said
    assert RUN_SAMPLE in ran


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--ofline"], "--offline"), (["../x"], "not a repository"), (["a/b", "--offline"], "a/b")],
)
def test_refuses_a_wrong_command_line(machine, arguments, words):
    said, ran = machine.quickstart(*arguments, status=2)
    assert words in said
    assert ran == ""


@pytest.mark.parametrize(
    ("cpu", "arguments"), [("ppc64", []), ("ppc64", ["--quick"]), ("ppc", []), ("x86_64", [])]
)
def test_every_machine_gets_a_quick_file_and_the_command_for_a_better(machine, cpu, arguments):
    machine.define("uname", f"echo {cpu}")
    with (machine.folder / "tools/shell/download.sh").open("a") as script:
        script.write('download_smollm2() { mkdir -p "$CACHE/$SMOLLM2"; }\n')
    said, ran = machine.quickstart(*arguments)
    assert "Q8_0.gguf --type q8_0" in ran
    assert "--size 92" in said and "--size" not in ran
    assert "chat build/models/SmolLM2" in ran


@pytest.mark.parametrize("shell", [{}, {"BASH_VERSION": "2.05b.0(1)-release"}])
def test_an_old_shell_is_told_what_it_needs(machine, shell):
    command = ["/bin/dash", machine.folder / "tools/quickstart"]
    done = subprocess.run(command, env=shell, capture_output=True, text=True)
    assert done.returncode == 1 and "needs bash 3.2" in done.stderr


SHARDS = {f"model-0000{n}-of-00002.safetensors": b"weights %d" % n for n in (1, 2)}
FOLDER = SHARDS | {
    "config.json": b"{}",
    "tokenizer.json": b"[]",
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
}


@pytest.fixture
def hub():
    with serving() as hub:
        hub.files |= FOLDER
        yield hub


def downloaded(machine):
    return {p.name: p.read_bytes() for p in (machine.folder / ".cache/ullm/org/Tiny").iterdir()}


def test_a_named_repository_is_downloaded_once_and_quantised(machine, hub):
    for name in ("org/Tiny", "https://huggingface.co/org/Tiny/"):
        _, ran = machine.quickstart(name, HF_ENDPOINT=hub.url)
    assert downloaded(machine) == FOLDER
    assert len(hub.requests) == len(FOLDER)
    assert "ullm/org/Tiny build/models/org/Tiny-" in ran and "chat build/models/org/Tiny-" in ran


def test_a_repository_of_ggufs_gives_one_that_suits_a_g5(machine, hub):
    parts = {f"t-Q4_0-0000{n}-of-00002.gguf": b"part %d" % n for n in (1, 2)}
    hub.files = parts | {"t-Q8_0.gguf": b"large", "mmproj-Q4_0.gguf": b"vision"}
    hub.files["Tiny"] = json.dumps({"siblings": [{"rfilename": n} for n in hub.files]}).encode()
    _, ran = machine.quickstart("org/Tiny", HF_ENDPOINT=hub.url)
    assert downloaded(machine) == parts
    assert "t-Q4_0-00001-of-00002.gguf -t 0" in ran and "convert" not in ran


def test_a_model_that_cannot_run_is_refused_before_its_weights(machine, hub):
    machine.define("qemu-ppc64", "echo 'it uses Mamba layers, which ullm cannot run' >&2; exit 1")
    said, _ = machine.quickstart("org/Tiny", HF_ENDPOINT=hub.url, status=1)
    assert "Mamba layers" in said
    assert not downloaded(machine).keys() & SHARDS


def test_a_gated_or_missing_repository(machine, hub):
    hub.gate = "Bearer test"
    said, ran = machine.quickstart("org/Tiny", HF_ENDPOINT=hub.url, status=1)
    assert "401" in said and "HF_TOKEN" in said and "sample" not in ran
    machine.quickstart("org/Tiny", HF_ENDPOINT=hub.url, HF_TOKEN="test")
    hub.gate, hub.files = None, {}
    assert "not found" in machine.quickstart("org/Other", HF_ENDPOINT=hub.url, status=1)[0]
