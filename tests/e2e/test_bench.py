"""`ullm bench` and `ullm selftest`. Nothing here depends on how fast the machine is."""

import json
import os

import pytest

# Which sets each emulated CPU must find, best first.
SETS = {
    "970": ["altivec", "scalar"],
    "power7": ["vsx", "altivec", "scalar"],
    "power9": ["vsx", "altivec", "scalar"],
    "7447a": ["altivec", "scalar"],
    "750": ["scalar"],
}


def expected_sets(ullm):
    return next((SETS[word] for word in ullm.runner if word in SETS), None)


def test_selftest_passes_and_names_what_it_ran(ullm):
    *checks, verdict = ullm("selftest").splitlines()[2:]
    assert verdict == f"{len(checks)} passed, 0 failed"
    sets = list(dict.fromkeys(line.split()[1] for line in checks))
    assert sets[-1] == "scalar"
    assert expected_sets(ullm) in (None, sets)
    for name in sets:
        for words in ("Q4_K products", "BF16 products", "threads against one"):
            assert any(name in line and words in line for line in checks)


def test_bench_compares_sets_and_threads(ullm, sample):
    report = json.loads(ullm("bench", sample, "--json", "--compare", "--ctx", 1))
    assert report["model"]["type"] == "F16"
    assert report["machine"]["cpu"] and report["machine"]["system"]
    assert report["first_token_seconds"] > 0
    trials = {(row["kernels"], row["threads"]) for row in report["results"]}
    assert {("scalar", 1), ("scalar", len(os.sched_getaffinity(0)))} <= trials
    for row in report["results"]:
        assert row["prompt"]["runs"] >= 2 and row["generation"]["deviation"] >= 0
        read = row["generation"]["tokens_per_second"] * report["model"]["bytes_per_token"]
        assert row["share_of_bandwidth"] == pytest.approx(read / row["read_bytes_per_second"])


def test_bench_prints_a_markdown_table(ullm, sample):
    lines = ullm("bench", sample, "--kernels", "scalar", "--threads", 1, "--ctx", 1).splitlines()
    header, _, row = (line.split("|") for line in lines if line.startswith("|"))
    cells = {name.strip(): cell.strip() for name, cell in zip(header, row, strict=True)}
    assert (cells["kernels"], cells["threads"]) == ("scalar", "1")
    assert "+/-" in cells["generation tok/s"] and cells["used"].endswith("%")


@pytest.mark.full
def test_bench_makes_its_own_model(ullm):
    report = json.loads(ullm("bench", "--json"))
    assert report["model"]["type"] == "Q4_0"
    assert report["peak_memory_bytes"] > report["model"]["bytes_per_token"] > 20e6
