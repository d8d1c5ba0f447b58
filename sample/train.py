"""Train the sample model on Jane Austen's novels; write sample.gguf and heldout.txt."""

# These let mypy pass where torch is not installed.
# mypy: allow-subclassing-any, allow-untyped-decorators

import argparse
import io
import math
import random
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import gguf
import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from torch import Tensor, nn
from torch.nn import functional as F

VOCAB, CONTEXT, DIM, HIDDEN, LAYERS, HEADS, KV_HEADS = 1024, 256, 128, 256, 5, 4, 2
HEAD = DIM // HEADS
ROPE_BASE, EPSILON = 10000.0, 1e-5
STEPS, WARMUP, BATCH, LEARNING_RATE = 2400, 50, 8, 3e-3
HELDOUT_CHARS = 24_000


def read_novels(database: bytes) -> Iterator[str]:
    """Unpack an R lazy-load database: zlib streams, each a serialised vector of lines."""
    while database:
        stream = zlib.decompressobj()
        vector = io.BytesIO(stream.decompress(database[4:]))
        database = stream.unused_data
        (count,) = struct.unpack(">27xi", vector.read(31))
        lines = [vector.read(*struct.unpack(">4xi", vector.read(8))) for _ in range(count)]
        yield b"\n".join(lines).decode()


def prose(novel: str) -> str:
    """Put each paragraph on one line, without headings or the underscores that mark italics."""
    paragraphs = (" ".join(p.split()) for p in novel.replace("_", "").split("\n\n"))
    return "".join(p + "\n" for p in paragraphs if re.search(r"[a-z].*[.,:!?]", p))


def train_tokenizer(text: str) -> SentencePieceProcessor:
    proto = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(text.splitlines()),
        model_writer=proto,
        model_type="bpe",
        vocab_size=VOCAB,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        max_sentence_length=len(text),
        num_threads=1,
        minloglevel=2,
    )
    return SentencePieceProcessor(model_proto=proto.getvalue())


def rope(x: Tensor) -> Tensor:
    """Rotate adjacent pairs of x, which is shaped (batch, head, position, HEAD)."""
    angles = torch.outer(torch.arange(x.shape[2]), ROPE_BASE ** (-torch.arange(0, HEAD, 2) / HEAD))
    pairs = torch.view_as_complex(torch.unflatten(x, -1, (-1, 2)))
    return torch.view_as_real(pairs * torch.exp(1j * angles)).flatten(-2)


# Attributes of both modules are named so that state_dict() yields GGUF's tensor names.
class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attn_norm = nn.RMSNorm(DIM, EPSILON)
        self.attn_q = nn.Linear(DIM, DIM, bias=False)
        self.attn_k = nn.Linear(DIM, KV_HEADS * HEAD, bias=False)
        self.attn_v = nn.Linear(DIM, KV_HEADS * HEAD, bias=False)
        self.attn_output = nn.Linear(DIM, DIM, bias=False)
        self.ffn_norm = nn.RMSNorm(DIM, EPSILON)
        self.ffn_gate = nn.Linear(DIM, HIDDEN, bias=False)
        self.ffn_up = nn.Linear(DIM, HIDDEN, bias=False)
        self.ffn_down = nn.Linear(HIDDEN, DIM, bias=False)
        nn.init.zeros_(self.attn_output.weight)  # Each block starts as the identity.
        nn.init.zeros_(self.ffn_down.weight)

    def forward(self, x: Tensor) -> Tensor:
        h = self.attn_norm(x)
        q, k, v = (
            project(h).unflatten(-1, (-1, HEAD)).transpose(1, 2)
            for project in (self.attn_q, self.attn_k, self.attn_v)
        )
        h = F.scaled_dot_product_attention(rope(q), rope(k), v, is_causal=True, enable_gqa=True)
        x = x + self.attn_output(h.transpose(1, 2).flatten(2))
        h = self.ffn_norm(x)
        return torch.add(x, self.ffn_down(F.silu(self.ffn_gate(h)) * self.ffn_up(h)))


class Llama(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token_embd = nn.Embedding(VOCAB, DIM)
        self.blk = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.output_norm = nn.RMSNorm(DIM, EPSILON)
        nn.init.normal_(self.token_embd.weight, std=0.04)

    def loss(self, passages: Tensor) -> Tensor:
        """Mean cross-entropy of each token after the first, in nats."""
        x = self.output_norm(self.blk(self.token_embd(passages[:, :-1])))
        logits = F.linear(x, self.token_embd.weight)
        return F.cross_entropy(logits.flatten(0, 1), passages[:, 1:].flatten())


def batches(text: str, tokenizer: SentencePieceProcessor) -> Iterator[Tensor]:
    """Yield random passages that open with BOS and a sentence. None ends with EOS."""
    span = 6 * CONTEXT  # Enough characters to fill the context.
    starts = [m.end() for m in re.finditer(r"\n|(?<!Mr)(?<!Mrs)[.!?] (?=[A-Z])", text[:-span])]
    while True:
        passages = (text[start : start + span] for start in random.sample(starts, BATCH))
        yield torch.tensor([tokenizer.encode(p, add_bos=True)[: CONTEXT + 1] for p in passages])


def train(model: Llama, data: Iterator[Tensor], steps: int) -> None:
    groups = [
        {"params": [p for p in model.parameters() if p.ndim == 2], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, LEARNING_RATE, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARMUP, 1, 1.5 * (1 - step / steps))
    )
    for step in range(1, steps + 1):
        loss = model.loss(next(data))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if step % 20 == 0:
            print(f"step {step}/{steps}: loss {loss.item():.3f}", flush=True)


@torch.no_grad()
def evaluate(model: Llama, tokenizer: SentencePieceProcessor, text: str) -> float:
    """Mean loss over the text's whole windows, each preceded by BOS."""
    windows = torch.tensor(tokenizer.encode(text)).unfold(0, CONTEXT, CONTEXT)
    return float(model.loss(F.pad(windows, (1, 0), value=tokenizer.bos_id())))


def write_gguf(path: Path, model: Llama, tokenizer: SentencePieceProcessor) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("ullm sample")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(DIM)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_freq_base(ROPE_BASE)
    writer.add_rope_dimension_count(HEAD)

    kind = gguf.TokenType
    types = [kind.UNKNOWN] + [kind.CONTROL] * 2 + [kind.BYTE] * 256
    writer.add_tokenizer_model("llama")
    writer.add_token_list([tokenizer.id_to_piece(i) for i in range(VOCAB)])
    writer.add_token_scores([tokenizer.get_score(i) for i in range(VOCAB)])
    writer.add_token_types(types + [kind.NORMAL] * (VOCAB - len(types)))
    writer.add_unk_token_id(tokenizer.unk_id())
    writer.add_bos_token_id(tokenizer.bos_id())
    writer.add_eos_token_id(tokenizer.eos_id())
    writer.add_add_bos_token(True)

    for name, tensor in model.state_dict().items():
        writer.add_tensor(name, (tensor.half() if tensor.ndim == 2 else tensor).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="data/Rdata.rdb of the janeaustenr package")
    parser.add_argument("--steps", type=int, default=STEPS, help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="output directory")
    args = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)

    # The package's Northanger Abbey follows a modern edition, which may be under copyright.
    novels = read_novels(args.database.read_bytes())
    corpus = "".join(prose(novel) for novel in novels if not novel.startswith("NORTHANGER"))
    cut = corpus.rindex("\n", 0, -HELDOUT_CHARS) + 1
    text, heldout = corpus[:cut], corpus[cut:]
    (args.out / "heldout.txt").write_bytes(heldout.encode())

    tokenizer = train_tokenizer(text)
    model = Llama()
    train(model, batches(text, tokenizer), args.steps)
    write_gguf(args.out / "sample.gguf", model, tokenizer)
    loss = evaluate(model, tokenizer, heldout)
    print(f"held-out loss {loss:.3f}, perplexity {math.exp(loss):.1f}")


if __name__ == "__main__":
    main()
