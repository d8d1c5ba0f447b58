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


def write_with_holes(path, gguf, tail=b""):
    sizes = {name: data_size(tensor.shape, tensor.kind) for name, tensor in gguf.tensors.items()}
    with path.open("wb") as file:
        file.write(gguf.header(sizes=sizes))
        end = file.tell() + sum(size + -size % gguf.alignment() for size in sizes.values())
        file.truncate(end)
        file.seek(end - len(tail))
        file.write(tail)
    return path
