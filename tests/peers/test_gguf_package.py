"""ullm's GGUF files against the gguf package's reader, writer and quantiser."""

import hashlib

import numpy as np
import pytest
from support import llama2c_file, reference
from support.conversions import DIGESTS, MODEL
from support.gguf_file import model_keys, reorder
from support.model import pieces

gguf = pytest.importorskip("gguf")


@pytest.mark.parametrize("endian", ["little", "big"])
@pytest.mark.parametrize("kind", DIGESTS)
def test_it_reads_the_blocks_that_its_quantiser_makes(ullm, tmp_path, kind, endian):
    path = tmp_path / "out.gguf"
    ullm("convert", llama2c_file.write(tmp_path, MODEL), path, "--type", kind, "--endian", endian)
    reader = gguf.GGUFReader(path)
    assert reader.endianess.name == endian.upper()
    for key, (_, value) in model_keys(MODEL).items():
        assert reader.fields[key].contents() == pytest.approx(value)
    tokens = reader.fields["tokenizer.ggml.tokens"].contents()
    assert tokens == [text for text, _, _ in pieces(MODEL.vocab)]
    assert gguf.LlamaFileType(reader.fields["general.file_type"].contents()).name.endswith(
        kind.upper()
    )

    assert len(reader.tensors) == len(MODEL.weights)
    assert kind.upper() in {tensor.tensor_type.name for tensor in reader.tensors}
    for tensor in reader.tensors:
        values = MODEL.weights[tensor.name.removesuffix(".weight")]
        assert tuple(tensor.shape[::-1]) == values.shape
        expected = gguf.quantize(values, tensor.tensor_type).tobytes()
        order = ">" if endian == "big" else "<"
        assert tensor.data.tobytes() == reorder(expected, tensor.tensor_type.name, "<", order)
    if endian == "little":
        assert hashlib.sha256(path.read_bytes()).hexdigest() == DIGESTS[kind]


@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
def test_ullm_runs_what_it_writes(logits_of, tmp_path, endian):
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama", endianess=gguf.GGUFEndian[endian])
    writer.add_context_length(MODEL.context)
    writer.add_embedding_length(MODEL.dim)
    writer.add_feed_forward_length(MODEL.hidden)
    writer.add_block_count(MODEL.layers)
    writer.add_head_count(MODEL.heads)
    writer.add_head_count_kv(MODEL.kv_heads)
    writer.add_layer_norm_rms_eps(MODEL.epsilon)
    for name, values in MODEL.weights.items():
        writer.add_tensor(f"{name}.weight", np.copy(values))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    ids = range(1, 30)
    for found in logits_of(tmp_path / "m.gguf", ids, MODEL.vocab):
        assert reference.relative_error(found, reference.logits(MODEL, ids)) < 1e-4
