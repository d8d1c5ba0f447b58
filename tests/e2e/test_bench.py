"""`ullm bench`, `selftest` and `report`. Nothing here depends on how fast the machine is."""

import csv
import json
import os
import socket

import pytest
from support.gguf_file import Gguf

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
    text = ullm("bench", quantised, "--kernels", "scalar", "--threads", 1, "--ctx", 1)
    assert ullm("--version").strip() in text and "- CPU: " in text
    [prompt, cells], [passes] = tables(text)
    assert (cells["kernels"], cells["threads"]) == ("scalar", "1")
    assert (prompt["test"], cells["test"], passes["pass 2"]) == ("pp1", "tg1", "-")
    assert "+/-" in cells["tok/s"] and cells["used"].endswith("%") and "Q4_0" in cells["model"]


def tables(text):
    found = []
    for block in text.split("\n\n"):
        if block.startswith("|"):
            header, _, *rows = ([c.strip() for c in x.split("|")[1:-1]] for x in block.splitlines())
            found.append([dict(zip(header, row, strict=True)) for row in rows])
    return found


@pytest.mark.slow_emulated
def test_bench_takes_lengths_and_several_models(ullm, quantised):
    words = ["bench", quantised, quantised, "--threads", 1, "-p", 3, "-n", 0, "-d", 2, "--ctx", 6]
    first, second = json.loads(ullm(*words, "--json"))
    assert first["model"] == second["model"] and first["depth"] == 2
    assert f"({first['commit']})" in ullm("--version")
    [result] = first["results"]
    assert result["prompt"]["tokens"] == 3 and result["generation"] is None
    assert result["pass_costs"]["4"] > 0 and result["pass_costs"]["8"] is None
    rows, passes = tables(ullm(*words))
    assert [row["model"] for row in rows] == [f"`{first['model']['name']} Q4_0`"] * 2
    assert rows[0]["test"] == "pp3 @ d2" and passes[0]["pass 8"] == "-"


@pytest.mark.slow_emulated
def test_bench_has_fixed_lengths_and_takes_lists(ullm, quantised, tmp_path):
    gguf = Gguf.read(quantised)
    gguf.keys["general.name"] = ("s", '=a,"b"|<c>')
    model = gguf.write(tmp_path / "odd.gguf")

    def rows(*words):
        return list(csv.DictReader(ullm("bench", model, "--csv", *words).splitlines()))

    assert [(row["test"], row["runs"]) for row in rows()] == [("pp64", "3"), ("tg16", "3")]
    found = rows("-p", "2,5", "-n", 3, "-d", "0,4", "--repetitions", 2)
    tests = ["pp2", "tg3", "pp5"]
    assert [row["test"] for row in found] == tests + [f"{test} @ d4" for test in tests]
    for row in found:
        assert None not in row and row["runs"] == "2" and float(row["deviation"]) >= 0
        assert row["name"] == '\'=a,"b"|<c>' and row["cpu"] and row["commit"] in ullm("--version")


@pytest.mark.slow_emulated
def test_bench_compares_only_the_same_model_and_lengths(ullm, quantised, tmp_path):
    words = ["bench", quantised, "--threads", 1, "-p", 2, "-n", 1, "-r", 1]
    saved = json.loads(ullm(*words, "--json"))
    [result] = saved["results"]
    result["prompt"]["tokens_per_second"] = 4
    result["generation"]["tokens_per_second"] = 1e15
    saved["results"].insert(0, {**result, "threads": 7, "prompt": {"tokens_per_second": 1}})
    path = tmp_path / "saved.json"
    path.write_text(json.dumps(saved), encoding="utf-16")  # As PowerShell's > saves it.
    words += ["--baseline", path]
    prompt = json.loads(ullm(*words, "--json"))["results"][0]["prompt"]
    assert prompt["change"] == pytest.approx(prompt["tokens_per_second"] / 4 - 1)

    done = ullm.run(*words, "-p", 3)
    assert [row["change"] for row in tables(done.stdout.decode())[0]] == ["-", "-100.0%"]
    assert done.stderr.count(b"no result for") == done.stderr.count(b"no result for pp3") == 1
    assert ullm.run(*words, "--threads", 2).stderr.count(b"no result for") == 2
    saved["model"]["parameters"] += 1
    path.write_text(json.dumps(saved))
    assert ullm.run(*words).stderr.count(b"no result for") == 2


def test_report_gives_times_beside_predictions_and_names_nobody(ullm, quantised):
    text = ullm("report", quantised, "--json", "--clock", 2000)
    assert f'"{socket.gethostname()}"' not in text and str(quantised.parent) not in text
    report = json.loads(text)
    assert report["selftest"]["passed"] > 30 and report["selftest"]["failures"] == []
    assert {row["threads"] for row in report["results"]} == {1, len(os.sched_getaffinity(0))}
    assert all(row["read_bytes_per_second"] > 0 for row in report["results"])
    rows = [*report["times"], *report["instructions"], *report["prefetch"]]
    assert all(row["seconds"] > 0 for row in rows)
    predicted = {row["name"]: row["predicted_seconds"] for row in rows if row.get("threads", 1) < 2}
    assert {"a prompt of 64 tokens", "a pass of 8 tokens", "no prefetch"} <= set(predicted)
    if "altivec" in (expected_sets(ullm) or []):
        assert {"vperm, independent", "dcbt 256 bytes ahead", "dst 512 bytes ahead"} <= set(
            predicted
        )
    if "970" in ullm.runner:
        bus = report["model"]["bytes_per_token"] / 1.25 / 2e9
        assert predicted["one of 16 generated tokens"] == pytest.approx(bus)
        assert predicted["vmaddfp, dependent"] == pytest.approx(8 / 2e9)
    elif ullm.runner:
        assert set(predicted.values()) == {None}


@pytest.mark.slow_emulated
def test_report_prints_markdown(ullm, quantised):
    text = ullm("report", quantised)
    for words in [ullm("--version").strip(), "- Machine: ", "- Caches: ", " 0 failed", "GB/s"]:
        assert words in text
    assert all(float(row["ms"]) > 0 for row in tables(text)[0])


def test_bench_refuses_before_it_measures(ullm, quantised, tmp_path):
    (tmp_path / "other.json").write_text('{"results": [{"loss": 1}]}')
    for words, status, cause in [
        (["--baseline", tmp_path / "other.json"], 1, b"other.json: it holds no speeds"),
        ([tmp_path / "missing.gguf"], 1, b"missing.gguf"),
        (["-p", "8,,9"], 2, b"-p takes a whole number"),
        (["-r", 0], 2, b"-r takes"),
        (["--csv", "--json"], 2, b"not both"),
        (["-p", 8, "-d", 4, "--ctx", 10], 2, b"need a context of 12"),
    ]:
        done = ullm.run("bench", quantised, *words)
        assert (done.returncode, done.stdout) == (status, b"") and cause in done.stderr


@pytest.mark.full
def test_bench_makes_its_own_model(ullm):
    report = json.loads(ullm("bench", "--json"))
    assert report["model"]["type"] == "Q4_0"
    assert report["peak_memory_bytes"] > report["model"]["bytes_per_token"] > 20e6
