"""Several turns with SmolLM2-135M-Instruct. With --bin and --runner, on an emulated CPU."""

import itertools
import json
import os

import pytest
from support.tokenizer_peers import smollm2

SYSTEM = "Answer briefly."
QUESTIONS = ["What is the capital of France?", "And of Italy?", "Which country did I name first?"]
LONGEST_REPLY = 16


def converse(ullm, model, folder):
    flags = ("-y", SYSTEM, "-t", 0, "--repeat-penalty", 1, "--max-tokens", LONGEST_REPLY)
    script = "\n".join([*QUESTIONS, f"/save {folder}/chat.json"])
    shown = ullm("chat", model, *flags, "--threads", 1, input=script.encode(), timeout=3600)
    replies = [m["content"] for m in json.loads((folder / "chat.json").read_text())[2::2]]
    assert shown == "".join(reply + "\n" for reply in replies)
    return replies


@pytest.mark.parametrize("kind", ["folder", "q8_0", "q4_0"])
def test_later_turns_depend_on_earlier_ones(ullm, tmp_path, kind):
    model = smollm2()
    if kind != "folder":
        model = tmp_path / "model.gguf"
        ullm("convert", smollm2(), model, "--type", kind)
    first, second, _ = converse(ullm, model, tmp_path)
    assert "Paris" in first
    assert "Rome" in second


@pytest.mark.parametrize("variable", ["ULLM_TEST_SMOLLM2", "ULLM_TEST_GRANITE"])
def test_a_usual_turn_reads_only_the_new_message(ullm, variable):
    model = os.environ.get(variable) or pytest.skip(f"{variable} is not set")
    questions = [*QUESTIONS, "Name three colours.", "Thank you!"]
    flags = ("-t", 0, "--max-tokens", LONGEST_REPLY, "--json")
    shown = ullm("chat", model, *flags, input="\n".join(questions).encode(), timeout=3600)
    turns = [json.loads(line) for line in shown.splitlines()]
    assert len(turns) == len(questions)
    for before, turn in itertools.pairwise(turns):
        # The last token of a reply that was cut short has not been through the model.
        assert turn["cached_tokens"] >= before["prompt_tokens"] + before["generated_tokens"] - 1


@pytest.mark.full
def test_replies_equal_those_of_transformers(ullm, tmp_path):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    torch.set_num_threads(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm2())
    model = transformers.AutoModelForCausalLM.from_pretrained(smollm2(), dtype=torch.float32)

    messages = [{"role": "system", "content": SYSTEM}]
    for question, reply in zip(QUESTIONS, converse(ullm, smollm2(), tmp_path), strict=True):
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        tokens = model.generate(**prompt, do_sample=False, max_new_tokens=LONGEST_REPLY)[0]
        new = tokens[prompt["input_ids"].shape[1] :]
        assert reply == tokenizer.decode(new, skip_special_tokens=True)
        messages.append({"role": "assistant", "content": reply})
