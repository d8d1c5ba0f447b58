"""Huge models that take next to no disk, because they are mostly holes."""

from support.gguf_file import Gguf, Tensor, data_size, model_keys, vocabulary_keys


def write_after_a_gap(path, model, gap):
    """A GGUF of `model`, whose weights lie beyond `gap` bytes of a tensor that nothing reads."""
    gguf = Gguf.of(model)
    data = b"".join(gguf.padded(tensor.data) for tensor in gguf.tensors.values())
    gguf.tensors = {"gap": Tensor((gap // 4096, 1024), "F32", b""), **gguf.tensors}
    return write_with_holes(path, gguf, data)


def write_zeros(path, model):
    """An F16 GGUF of `model`'s shape, with every weight zero."""
    tensors = {f"{name}.weight": Tensor(size, "F16", b"") for name, size in model.shapes().items()}
    return write_with_holes(path, Gguf(model_keys(model) | vocabulary_keys(model.vocab), tensors))


def write_rows(path, model, rows, kinds):
    """A GGUF of `model`'s shape that is zero but for the starts of `rows`: {tensor: {row: values}}.

    Tensors are F32 unless `kinds` names them, and only the first 300 tokens have a text.
    """
    tensors = {n: Tensor(size, kinds.get(n, "F32"), b"") for n, size in model.shapes().items()}
    keys = model_keys(model) | vocabulary_keys(300)
    gguf = Gguf(keys, {f"{name}.weight": tensor for name, tensor in tensors.items()})
    start = write_with_holes(path, gguf).stat().st_size
    with path.open("r+b") as file:
        for name, tensor in reversed(tensors.items()):
            size = data_size(tensor.shape, tensor.kind)
            start -= size + -size % gguf.alignment()
            for row, values in rows.get(name, {}).items():
                file.seek(start + data_size((row, tensor.shape[-1]), tensor.kind))
                file.write(Tensor.of(values, tensor.kind).data)
    return path


def write_with_holes(path, gguf, tail=b""):
    sizes = {name: data_size(tensor.shape, tensor.kind) for name, tensor in gguf.tensors.items()}
    with path.open("wb") as file:
        file.write(gguf.header(sizes=sizes))
        end = file.tell() + sum(size + -size % gguf.alignment() for size in sizes.values())
        file.truncate(end)
        file.seek(end - len(tail))
        file.write(tail)
    return path
