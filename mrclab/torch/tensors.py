"""Tensors as the operands of the lab's collectives, which know only bytes."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from mrclab.programs.group import Span

Combine = Callable[..., object]  # like torch.add, with `out`
_COMBINE = {
    "SUM": torch.add,
    "AVG": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}


def check_tensors(tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        if tensor.device.type != "cpu" or tensor.layout != torch.strided or tensor.is_quantized:
            raise ValueError(f"the mrc backend takes dense CPU tensors, not a {tensor.type()} on {tensor.device}")
        if tensor.dtype != tensors[0].dtype:
            raise ValueError(f"a collective's tensors need one dtype, not {tensors[0].dtype} and {tensor.dtype}")


def size_of(tensors: Sequence[Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def spans_of(tensors: Sequence[Tensor]) -> list[Span]:
    """Where each lies in their packed bytes."""
    sizes = [size_of([tensor]) for tensor in tensors]
    return [*zip(accumulate(sizes, initial=0), sizes, strict=False)]


def _as_tensor(data: memoryview, dtype: torch.dtype) -> Tensor:
    return torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)


def _parts(tensors: Sequence[Tensor], data: memoryview) -> list[Tensor]:
    """Views of packed bytes, in the tensors' shapes."""
    return [
        _as_tensor(data[start : start + size], tensor.dtype).view(tensor.shape)
        for tensor, (start, size) in zip(tensors, spans_of(tensors), strict=True)
    ]


def pack(tensors: Sequence[Tensor]) -> memoryview:
    """A copy of their elements, one tensor after another and each in row-major order, whatever its strides."""
    data = memoryview(bytearray(size_of(tensors)))
    for part, tensor in zip(_parts(tensors, data), tensors, strict=True):
        part.copy_(tensor.detach())
    return data


def unpack(data: memoryview, tensors: Sequence[Tensor]) -> None:
    with torch.inference_mode():  # as with gloo, autograd does not see the change
        for part, tensor in zip(_parts(tensors, data), tensors, strict=True):
            tensor.data.copy_(part)


class Reduction:
    """A `ReduceOp` on one dtype. What torch cannot do is refused here, before any packet is sent."""

    def __init__(self, op: ReduceOp, dtype: torch.dtype, ranks: int) -> None:
        name, self.dtype = op.op.name, dtype
        if name not in _COMBINE:
            raise ValueError(f"the mrc backend has no ReduceOp.{name}; it has {', '.join(_COMBINE)}")
        self._combine, self._divisor = _COMBINE[name], ranks if name == "AVG" else None
        try:
            sample = memoryview(bytearray(dtype.itemsize))
            self.combine(sample, sample)
            self.conclude(sample)
        except RuntimeError:
            raise ValueError(f"ReduceOp.{name} cannot be used on {dtype}") from None

    def combine(self, partial: memoryview, own: memoryview) -> None:
        values = _as_tensor(partial, self.dtype)
        self._combine(values, _as_tensor(own, self.dtype), out=values)

    def conclude(self, result: memoryview) -> None:
        if self._divisor is not None:
            _as_tensor(result, self.dtype).div_(self._divisor)


class Buffers:
    """See `mrclab.workloads.operations.Operands`. Each buffer begins at its offset in the collective's."""

    def __init__(self, source: memoryview, result_bytes: int, reduction: Reduction | None = None) -> None:
        self.source, self.result = source, memoryview(bytearray(result_bytes))
        self.source_offset = self.result_offset = 0
        self._reduction = reduction

    def load(self, start: int, target: memoryview) -> None:
        target[:] = self.source[start - self.source_offset :][: len(target)]

    def reduce(self, start: int, partial: memoryview) -> None:
        assert self._reduction is not None
        self._reduction.combine(partial, self.source[start - self.source_offset :][: len(partial)])

    def store(self, origin: int, start: int, data: memoryview) -> None:
        self.result[start - self.result_offset :][: len(data)] = data
