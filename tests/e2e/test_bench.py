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
    if "qemu-ppc64le" in ullm.runner:
        return ["vsx", "scalar"]
    return next((SETS[word] for word in ullm.runner if word in SETS), None)


def test_selftest_passes_and_names_what_it_ran(ullm):
    *checks, verdict = ullm("selftest").splitlines()[2:]
    assert verdict == f"{len(checks)} passed, 0 failed"
    sets = list(dict.fromkeys(line.split()[1] for line in checks))
    assert sets[-1] == "scalar"
    assert expected_sets(ullm) in (None, sets)
    for name in sets:
        for words in ("Q4_K products", "BF16 products", "single tokens", "threads against one"):
            assert any(name in line and words in line for line in checks)


@pytest.mark.slow_emulated
def test_bench_compares_sets_and_threads(ullm, quantised):
    report = json.loads(ullm("bench", quantised, "--json", "--compare", "--ctx", 1))
    assert report["model"]["type"] == "Q4_0"
    assert report["machine"]["cpu"] and report["machine"]["system"]
    assert report["first_token_seconds"] > 0
    trials = {(row["kernels"], row["threads"]) for row in report["results"]}
    assert {("scalar", 1), ("scalar", len(os.sched_getaffinity(0)))} <= trials
    for row in report["results"]:
        assert row["prompt"]["runs"] >= 2 and row["generation"]["deviation"] >= 0
        read = row["generation"]["tokens_per_second"] * report["model"]["bytes_per_token"]
        assert row["share_of_bandwidth"] == pytest.approx(read / row["read_bytes_per_second"])


def test_bench_prints_a_markdown_table(ullm, quantised):
    [cells] = table(ullm("bench", quantised, "--kernels", "scalar", "--threads", 1, "--ctx", 1))
    assert (cells["kernels"], cells["threads"]) == ("scalar", "1")
    assert "+/-" in cells["generation tok/s"] and cells["used"].endswith("%")


def table(text):
    header, _, *rows = (line.split("|")[1:-1] for line in text.splitlines() if line[:1] == "|")
    return [{k.strip(): v.strip() for k, v in zip(header, row, strict=True)} for row in rows]


@pytest.mark.slow_emulated
def test_bench_takes_lengths_and_several_models(ullm, quantised):
    words = ["bench", quantised, quantised, "--threads", 1, "-p", 3, "-n", 0, "-d", 2, "--ctx", 6]
    first, second = json.loads(ullm(*words, "--json"))
    assert first["model"] == second["model"] and first["depth"] == 2
    [result] = first["results"]
    assert result["prompt"]["tokens"] == 3 and result["generation"] is None
    assert result["pass_costs"]["4"] > 0 and result["pass_costs"]["8"] is None
    rows = table(ullm(*words))
    assert [row["model"] for row in rows] == [f"{first['model']['name']} Q4_0"] * 2
    assert "+/-" in rows[0]["pp3 @ d2 tok/s"] and rows[0]["pass 8"] == "-"


@pytest.mark.slow_emulated
def test_bench_shows_the_change_from_a_baseline(ullm, quantised, tmp_path):
    words = ["bench", quantised, "--threads", 1, "--ctx", 1]
    saved = json.loads(ullm(*words, "--json"))
    [result] = saved["results"]
    result["prompt"]["tokens_per_second"] = 4
    result["generation"]["tokens_per_second"] = 1e15
    saved["results"].insert(0, {**result, "threads": 7, "prompt": {"tokens_per_second": 1}})
    path = tmp_path / "saved.json"
    path.write_text(json.dumps(saved), encoding="utf-16")  # As PowerShell's > saves it.
    prompt = json.loads(ullm(*words, "--baseline", path, "--json"))["results"][0]["prompt"]
    assert prompt["change"] == pytest.approx(prompt["tokens_per_second"] / 4 - 1)
    assert table(ullm(*words, "--baseline", path))[0]["generation change"] == "-100.0%"
    done = ullm.run("bench", quantised, "--threads", 2, "--ctx", 1, "--baseline", path)
    assert done.returncode == 0 and b"the baseline has no result" in done.stderr


def test_bench_refuses_before_it_measures(ullm, quantised, tmp_path):
    (tmp_path / "other.json").write_text('{"results": [{"loss": 1}]}')
    for words, status, cause in [
        (["--baseline", tmp_path / "other.json"], 1, b"other.json: it holds no speeds"),
        ([tmp_path / "missing.gguf"], 1, b"missing.gguf"),
        (["-p", 8, "-d", 4, "--ctx", 10], 2, b"need a context of 12"),
    ]:
        done = ullm.run("bench", quantised, *words)
        assert (done.returncode, done.stdout) == (status, b"") and cause in done.stderr


@pytest.mark.full
def test_bench_makes_its_own_model(ullm):
    report = json.loads(ullm("bench", "--json"))
    assert report["model"]["type"] == "Q4_0"
    assert report["peak_memory_bytes"] > report["model"]["bytes_per_token"] > 20e6
