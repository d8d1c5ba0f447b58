"""A model whose likeliest next token is a given function of the last.

Its layers do nothing. A token's embedding is its successor's id in bits of +1 and -1, and the
classifier matches those, so a logit falls by twice the gain for each bit that differs.
"""

import numpy as np

from support.folder_file import CHATML
from support.gguf_file import Gguf
from support.model import CONTROL, NORMAL, Model, pieces

BOS, EOS, SPACE, TURN_END = 1, 2, 259, 261
VOCAB = 262
BITS = 10


def byte(letter):
    return 3 + ord(letter)


def spelling(text, end=EOS):
    """Each of these bytes is followed by the next, and the last by `end`."""
    tokens = [3 + value for value in text]
    assert len(set(tokens)) == len(tokens), "a byte can have only one successor"
    return dict(zip(tokens, [*tokens[1:], end], strict=True))


def bits(tokens):
    return (np.array(tokens)[:, None] >> np.arange(BITS) & 1).astype("f4") * 2 - 1


def write_chain(folder, successors, context=512, gain=20, template=CHATML, words=(), layers=1):
    """EOS follows any token that `successors` lacks. Text is a token for each byte, but `words`."""
    vocabulary = pieces(SPACE + 1) + [("<|im_start|>", 0, CONTROL), ("<|im_end|>", 0, CONTROL)]
    vocabulary += [(word, 0, NORMAL) for word in words]
    tokens = range(len(vocabulary))
    sizes = {"dim": BITS, "hidden": 2, "layers": layers, "heads": 1, "kv_heads": 1, "head_size": 2}
    model = Model(**sizes, vocab=len(tokens), context=context, tied=False)
    model.weights = {name: np.zeros(shape, "f4") for name, shape in model.shapes().items()} | {
        "token_embd": bits([successors.get(token, EOS) for token in tokens]),
        "output_norm": np.full(BITS, gain, "f4"),
        "output": bits(tokens),
    }

    gguf = Gguf.of(model)
    texts, scores, kinds = map(list, zip(*vocabulary, strict=True))
    gguf.keys |= {
        "tokenizer.ggml.tokens": ("s", texts),
        "tokenizer.ggml.scores": ("f", scores),
        "tokenizer.ggml.token_type": ("i", kinds),
        "tokenizer.ggml.eot_token_id": ("I", TURN_END),
        "tokenizer.ggml.add_space_prefix": ("?", False),
    }
    if template:
        gguf.keys["tokenizer.chat_template"] = ("s", template)
    return gguf.write(folder / "chain.gguf")
