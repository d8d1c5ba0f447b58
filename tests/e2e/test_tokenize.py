"""ullm tokenize, on each kind of tokenizer file, sound and damaged."""

import json

import pytest
from support import folder_file, llama2c_file
from support.gguf_file import Gguf
from support.model import CONTROL, Model, pieces
from support.protobuf import field, sentencepiece

SPACE, A, B, FIRST_BYTE = 259, 260, 261, 3


def ids(ullm, path, text, *options):
    return [int(id) for id in ullm("tokenize", path, "-i", text, *options).split()]


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def tokenizer_model(**settings):
    return sentencepiece(pieces(300), **settings)


@pytest.fixture
def small_bin(tmp_path):
    return write(tmp_path / "tokenizer.bin", llama2c_file.tokenizer())


@pytest.fixture
def small_json(tmp_path):
    """The contents of the tokenizer.json in tmp_path, where "hi" is 259."""
    folder_file.write_tokenizer(tmp_path)
    return json.loads((tmp_path / "tokenizer.json").read_text())


@pytest.mark.parametrize("name", ["llama2-tokenizer.bin", "llama2-tokenizer.model"])
def test_llama_2s_known_ids(ullm, data, name):
    found = ullm("tokenize", data(name), "-i", "Lets try ö & 株式会社")
    assert found == "1 365 1691 1018 3963 669 29871 31409 30607 30437 30564\n"
    from_the_library = [263, 268, 289, 274, 529, 29900, 29916, 29946, 29900, 2565, 29879, 29958]
    assert ids(ullm, data(name), "a     b▁c <0x40></s>", "--no-bos") == from_the_library


def test_each_sentencepiece_file_gives_the_same_ids(ullm, tmp_path):
    for content in [llama2c_file.tokenizer(), llama2c_file.tokenizer(order=">"), tokenizer_model()]:
        path = write(tmp_path / "any name é", content)
        assert ids(ullm, path, "a  b!") == [1, SPACE, A, SPACE, SPACE, B, FIRST_BYTE + ord("!")]


def test_an_empty_text(ullm, small_bin):
    assert ullm("tokenize", small_bin, "-i", "") == "1\n"
    assert ullm("tokenize", small_bin, "-i", "", "--no-bos") == "\n"


def test_a_files_bytes_are_taken_as_they_are(ullm, small_bin, tmp_path):
    text = b"\xef\xbb\xbf\xe6\xad\x00\r\n"
    found = ullm("tokenize", small_bin, "-f", write(tmp_path / "text", text), "--no-bos")
    assert found.split() == [str(SPACE), *(str(FIRST_BYTE + byte) for byte in text)]


def test_needs_exactly_one_text(ullm, small_bin):
    ullm.refuses("tokenize", small_bin, saying=["-i", "-f"], status=2)
    ullm.refuses("tokenize", small_bin, "-i", "a", "-f", small_bin, saying=["-i", "-f"], status=2)


@pytest.mark.parametrize("size", [1 << 15, pytest.param(1 << 20, marks=pytest.mark.full)])
@pytest.mark.parametrize("letter", ["a", " "])
def test_a_long_run_of_one_character(ullm, tmp_path, small_json, letter, size):
    """Every pair merges, twice over. A quadratic search would outlast the time limit."""
    tokens = [b"<unk>", b"<s>", b"</s>", b" ", b"a", *(letter.encode() * n for n in (2, 4))]
    binary = llama2c_file.pack_tokenizer(5, [(-id, text) for id, text in enumerate(tokens)], "<")
    text = write(tmp_path / "text", letter.encode() * size)
    assert ullm("tokenize", write(tmp_path / "bin", binary), "-f", text).count("6") == size // 4

    one = "Ġ" if letter == " " else letter
    small_json["model"]["vocab"] |= {one * 2: 260, one * 4: 261}
    small_json["model"]["merges"] += [[one, one], [one * 2, one * 2]]
    path = write(tmp_path / "tokenizer.json", small_json)
    assert ullm("tokenize", path, "-f", text).split() == ["261"] * (size // 4)


def test_a_half_swapped_tokenizer_is_refused(ullm, tmp_path):
    first = 4 + 8 + len("<unk>")
    content = llama2c_file.tokenizer(order=">")[:first] + llama2c_file.tokenizer()[first:]
    path = write(tmp_path / "tokenizer.bin", content)
    saying = [path, "token 1", "83886080", "offset 21", "unconverted file works"]
    ullm.refuses("tokenize", path, "-i", "a", saying=saying)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (b"some words", "not a tokenizer"),
        ('{"model": {}}'.encode("utf-16-be"), "byte order mark"),
        (tokenizer_model() + b"\x0a\xff\xff\xff\xff\x0f", "cut short"),
        (llama2c_file.tokenizer()[:-1], "cut short"),
        (tokenizer_model()[:-9], "cut short"),
        (tokenizer_model(trainer=field(3, 1)), "unigram"),
        (tokenizer_model(trainer=field(41, 300)), "BOS token id is 300"),
        (tokenizer_model(normalizer=field(1, b"nmt_nfkc") + field(2, b"map")), "nmt_nfkc"),
        (b'{"model": {"vocab": {"a": 0', "cut short"),
        (b'{"model": ' + b"[" * 1000, "deeper than the limit of 64"),
        ({"hidden_size": 64}, "model.vocab"),
        ({"model": {"vocab": {"a": 4000000000}}}, "model.vocab"),
        ({"model": {"vocab": {"a": 0, "b": 0}}}, "id 0"),
        ({"model": {"vocab": {"a" * 2000: 0}}}, "1024 bytes"),
        ({"model": {"vocab": {}, "merges": [["a"]]}}, "model.merges"),
        ({"model": {"type": "WordPiece", "vocab": {}}}, "WordPiece"),
        ({"model": {"vocab": [["a", 0.5]]}}, "Unigram"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(ullm, tmp_path, content, words):
    path = write(tmp_path / "file", content)
    ullm.refuses("tokenize", path, "-i", "a", saying=[path, words])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"pre_tokenizer": {"type": "Whitespace"}}, "Whitespace"),
        ({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}, "add_prefix_space"),
        ({"model": {"vocab": {"?": 0}, "unk_token": "?"}}, "unk_token"),
        ({"normalizer": {"type": "NFKC"}}, "NFKC"),
        ({"added_tokens": [{"id": 260, "content": "x y", "single_word": True}]}, "single_word"),
        ({"added_tokens": [{"id": 999999, "content": "x y"}]}, "999999"),
    ],
)
def test_a_pipeline_that_we_would_run_wrongly_is_refused(ullm, tmp_path, small_json, change, words):
    path = write(tmp_path / "tokenizer.json", small_json | change)
    ullm.refuses("tokenize", path, "-i", "a", saying=[path, words])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_tokenizer_json_as_an_editor_may_save_it(ullm, tmp_path, small_json, encoding):
    text = "\ufeff" + json.dumps(small_json, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert ids(ullm, write(tmp_path / "edited", text.encode(encoding)), "hi hi") == [259, 32, 259]


def test_a_folders_settings_add_to_its_tokenizer(ullm, tmp_path):
    write(tmp_path / "tokenizer.model", tokenizer_model())
    write(tmp_path / "added_tokens.json", {"a b": 300, "ba": 301})
    added = {"301": {"content": "ba", "special": True}}
    settings = {"added_tokens_decoder": added, "bos_token": {"content": "ba"}}
    write(tmp_path / "tokenizer_config.json", settings | {"add_prefix_space": False})
    assert ids(ullm, tmp_path, "a bba") == [301, 300, B, A]
    write(tmp_path / "tokenizer_config.json", {"add_bos_token": False})
    assert ids(ullm, tmp_path, "a") == [SPACE, A]


def test_tokenizer_json_outranks_tokenizer_model_and_add_bos_token(ullm, tmp_path, small_json):
    write(tmp_path / "tokenizer.model", tokenizer_model())
    write(tmp_path / "tokenizer_config.json", {"add_bos_token": True, "bos_token": "<|im_start|>"})
    assert ids(ullm, tmp_path, "hi") == [259]
    write(tmp_path / "tokenizer.json", b"version https://git-lfs.github.com/spec/v1\n")
    assert ids(ullm, tmp_path, "a", "--no-bos") == [SPACE, A]


def test_the_spelling_of_tokenizers_1(ullm, tmp_path, small_json):
    pattern = {"Regex": {"pattern": folder_file.LLAMA3_PATTERN, "syntax": "oniguruma"}}
    small_json |= {
        "version": "2.0",
        "model": small_json["model"] | {"byte_level": True},
        "pre_tokenizer": {"type": "Split", "pattern": pattern},
        "post_processor": {"type": "TemplateProcessing", "single": [{"ids": [257]}, {"seq": "A"}]},
        "added_tokens": [{"id": 260, "content": "ab", "control": True, "special": False}],
    }
    assert ids(ullm, write(tmp_path / "new.json", small_json), "hi ab") == [257, 259, *b" ab"]


@pytest.fixture
def fine_tune(data, tmp_path):
    """Llama 2 with ChatML's markers."""
    folder = folder_file.write(tmp_path / "folder", Model(vocab=32002, layers=1))
    (folder / "tokenizer.json").unlink()
    write(folder / "tokenizer.model", data("llama2-tokenizer.model").read_bytes())
    names = ["<|im_start|>", "<|im_end|>"]
    added = {id: {"content": name, "special": True} for id, name in enumerate(names, 32000)}
    template = "{{ bos_token }}" + folder_file.CHATML
    settings = {"added_tokens_decoder": added, "legacy": False, "chat_template": template}
    write(folder / "tokenizer_config.json", settings)
    return folder


def test_a_fine_tunes_conversation_survives_conversion(ullm, fine_tune, tmp_path):
    ullm("convert", fine_tune, tmp_path / "model.gguf")
    chat = write(tmp_path / "chat.json", [{"role": "user", "content": "Hello"}])
    from_transformers = "1 32000 1792 13 10994 32001 13 32000 465 22137 13\n"
    for path in [fine_tune, tmp_path / "model.gguf"]:
        assert ullm("tokenize", path, "--chat", "-f", chat) == from_transformers
    assert ullm("tokenize", fine_tune, "--chat", "-i", "Hello") == from_transformers
    assert ids(ullm, fine_tune, "<|im_end|>", "--chat").count(32001) == 1


def test_special_reads_control_tokens_and_adds_no_second_bos(ullm, fine_tune):
    assert ids(ullm, fine_tune, "<s><|im_start|>user", "--special") == [1, 32000, 1792]
    assert ids(ullm, fine_tune, "</s>", "--special", "--no-bos") == [2]
    assert 32000 not in ids(ullm, fine_tune, "<|im_start|>")


def test_a_template_from_a_file(ullm, fine_tune, tmp_path):
    path = write(tmp_path / "t.jinja", b"\xef\xbb\xbf{{ messages[0].content }}<|im_end|>\r\n")
    assert ids(ullm, fine_tune, "Hello", "--chat", "--template", path) == [15043, 32001]
    write(path, b"{{ messages }}\n{{ messages|xmlattr }}")
    flags = ("--chat", "-i", "a", "--template", path)
    ullm.refuses("tokenize", fine_tune, *flags, saying=["line 2", "xmlattr"])


@pytest.mark.parametrize("in_a_file", [False, True])
def test_conversion_keeps_what_templates_need(ullm, fine_tune, tmp_path, in_a_file):
    named = {"default": "{{ pad_token }}{{ mask_token }}{{ sep_token }}", "tool_use": "{{ tools }}"}
    settings = json.loads((fine_tune / "tokenizer_config.json").read_text())
    settings |= {"pad_token": "<|im_end|>", "mask_token": {"content": "<|im_start|>"}}
    if in_a_file:
        (fine_tune / "additional_chat_templates").mkdir()
        (fine_tune / "additional_chat_templates/tool_use.jinja").write_text(named["tool_use"])
        (fine_tune / "chat_template.jinja").write_text(named["default"])
    else:
        settings["chat_template"] = [{"name": n, "template": t} for n, t in named.items()]
    write(fine_tune / "tokenizer_config.json", settings)
    first, second = tmp_path / "first.gguf", tmp_path / "second.gguf"
    ullm("convert", fine_tune, first)
    ullm("convert", first, second, "-z", first)
    for path in [fine_tune, first, second]:
        assert ids(ullm, path, "a", "--chat") == [32001, 32000]
    for path in [first, second]:
        assert Gguf.read(path).value("tokenizer.chat_template.tool_use") == named["tool_use"]


def test_the_options_of_chat(ullm, small_bin, tmp_path):
    plain = ids(ullm, small_bin, "a", "--chat")
    assert ids(ullm, small_bin, "a", "--chat", "--template", "llama2") != plain
    ullm.refuses("tokenize", small_bin, "-i", "a", "--think", saying=["--chat"], status=2)
    ullm.refuses(
        "tokenize", small_bin, "-i", "a", "--chat", "--no-bos", saying=["--no-bos"], status=2
    )
    path = write(tmp_path / "chat.json", b"Hello")
    ullm.refuses("tokenize", small_bin, "--chat", "-f", path, saying=[path, "JSON"])


def test_gguf_labels(ullm, data, tmp_path):
    file, path = Gguf.read(data("ggml-vocab-gpt-2.gguf")), tmp_path / "vocabulary.gguf"
    file.keys["tokenizer.ggml.pre"] = ("s", "smaug-bpe")
    file.write(path)
    assert ids(ullm, path, "What is 3333+777?") == [2061, 318, 220, 20370, 18, 10, 29331, 30]
    del file.keys["tokenizer.ggml.pre"]
    file.write(path)
    done = ullm.run("tokenize", path, "-i", "It's 3333")
    assert done.stdout == b"1026 6 82 220 20370 18\n"  # As llama-tokenize gives.
    assert b"does not name its pre-tokenizer" in done.stderr


def as_read(ullm, path):
    """A GGUF whose vocabulary is written from what ullm made of `path`, and not copied."""
    folder = folder_file.write(path.parent / "folder", Model())
    ullm("convert", folder, folder / "converted.gguf", "-z", path)
    return Gguf.read(folder / "converted.gguf")


def test_a_special_id_out_of_range_gives_way_to_the_usual_one(ullm, tmp_path):
    file, path = Gguf.of(Model()), tmp_path / "model.gguf"
    file.keys |= {f"tokenizer.ggml.{name}_token_id": ("I", 300) for name in ("bos", "eos")}
    file.write(path)
    done = ullm.run("tokenize", path, "-i", "")
    assert done.stdout == b"1\n"
    assert b"eos_token_id' is 300" in done.stderr
    assert as_read(ullm, path).value("tokenizer.ggml.eos_token_id") == 2


def test_end_tokens_are_known_by_name(ullm, tmp_path):
    file, path = Gguf.of(Model()), tmp_path / "model.gguf"
    file.value("tokenizer.ggml.tokens")[297:] = ["<|end|>", "<end_of_turn>", "<EOT>"]
    file.value("tokenizer.ggml.token_type")[297:] = [CONTROL] * 3
    file.write(path)
    converted = as_read(ullm, path)
    ends = [converted.value(f"tokenizer.ggml.{key}") for key in ("eot_token_id", "eom_token_id")]
    assert ends + converted.value("tokenizer.ggml.eos_token_ids") == [297, 298, 299]
