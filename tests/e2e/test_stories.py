"""llama2.c's two published stories, from its files in every byte order and as a GGUF."""

import pytest
from support import llama2c_file

GREEDY = ("stories260K.greedy.txt", "-t", "0")
SEEDED = ("stories260K.seed133742.txt", "-t", "1.0", "-p", "0.9", "-s", "133742")
SHORT = 24  # Steps. A whole story takes seconds under emulation.


@pytest.fixture(scope="module")
def files(data, ullm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stories")
    model, tokenizer = data("stories260K.bin"), data("tok512.bin")
    big_model, big_tokenizer = folder / "model.bin", folder / "tok.bin"
    big_model.write_bytes(llama2c_file.big_endian_v0(model.read_bytes()))
    big_tokenizer.write_bytes(llama2c_file.big_endian_tokenizer(tokenizer.read_bytes()))
    ullm("convert", model, folder / "model.gguf", "--type", "f32")
    return {
        "little": (model, "-z", tokenizer),
        "big": (big_model, "-z", big_tokenizer),
        "big model": (big_model, "-z", tokenizer),
        "big tokenizer": (model, "-z", big_tokenizer),
        "gguf": (folder / "model.gguf",),
    }


def cases():
    """Each story once in every run, and in every form with --full."""
    usual = {("little", "greedy"): [pytest.mark.slow_emulated], ("big", "seeded"): []}
    for form in ["little", "big", "big model", "big tokenizer", "gguf"]:
        for name, story in {"greedy": GREEDY, "seeded": SEEDED}.items():
            marks = usual.get((form, name), [pytest.mark.full])
            yield pytest.param(form, story, marks=marks, id=f"{form}-{name}")


@pytest.mark.parametrize(("form", "story"), list(cases()))
def test_whole_story(ullm, data, files, form, story):
    expected, *sampling = story
    assert ullm("run", *files[form], *sampling) == data(expected).read_text()


@pytest.mark.parametrize("form", ["big model", "big tokenizer", "gguf"])
def test_start_of_story(ullm, data, files, form):
    expected, *sampling = GREEDY
    text = ullm("run", *files[form], *sampling, "-n", SHORT).removesuffix("\n")
    assert len(text) > SHORT
    assert data(expected).read_text().startswith(text)
