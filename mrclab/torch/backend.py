"""The process group. Each of torch's calls becomes one operation of the lab's `Group`.

Inputs are packed when an operation's turn comes, and outputs are written once it has succeeded.
"""

import atexit
import json
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor
from torch.distributed import Backend, DistBackendError, ProcessGroup, ReduceOp, Store

from mrclab.errors import BadInput, LabError
from mrclab.lab import Lab
from mrclab.programs.group import Address, Group
from mrclab.torch.tensors import Buffers, Reduction, check_tensors, pack, size_of, spans_of, unpack
from mrclab.torch.work import JointWork, MrcWork
from mrclab.workloads.operations import Operation

BACKEND = "mrc"
Tensors = Sequence[Tensor]
Plan = Callable[[Buffers], Operation | None]


def register() -> None:
    """It also becomes the default, for scripts that name no backend.

    torch takes the default of the accelerator that it was built for, even on a machine that has none.
    """
    Backend.register_backend(BACKEND, MrcProcessGroup, devices=["cpu"])
    for device in filter(None, (torch.device("cpu"), torch.accelerator.current_accelerator())):
        Backend.default_device_backend_map[device.type] = BACKEND


def _join(store: Store, rank: int, size: int, timeout: timedelta) -> Group:
    """The store carries each rank's host and ports, and nothing else."""

    def swap(own: Address) -> list[Address]:
        store.set(f"mrc-address-{rank}", json.dumps(own))
        return [Address(*json.loads(store.get(f"mrc-address-{each}"))) for each in range(size)]

    if not (host := os.environ.get("MRCLAB_HOST")):
        raise BadInput("each rank must run in one of a lab's hosts; start the script with 'mrclab run -- python FILE'")
    if not (qps := os.environ.get("MRCLAB_QPS") or "1").isdecimal():
        raise BadInput(f"MRCLAB_QPS cannot be '{qps}'; give a number")
    transport = os.environ.get("MRCLAB_TRANSPORT") or "mrc"
    return Group.join(Lab(), host, rank, swap, timeout.total_seconds(), int(qps), transport=transport)


def _op(options: Any) -> ReduceOp:
    """Programs may call a group's methods with no options, or with a bare op."""
    op = getattr(options, "reduceOp", ReduceOp.SUM if options is None else options)
    return op if type(op) is ReduceOp else ReduceOp(op)


def _listed(tensors: Tensors) -> Tensors:
    """Likewise with a bare tensor."""
    return [tensors] if isinstance(tensors, Tensor) else tensors


def _only(items: Sequence[Any]) -> Any:
    if len(items) != 1:
        raise ValueError(f"the mrc backend takes one tensor a rank, not {len(items)}")
    return items[0]


def _same_size(what: str, given: int, needed: int) -> None:
    if given != needed:
        raise ValueError(f"{what} has {given:,} bytes, but must have {needed:,}")


class MrcProcessGroup(ProcessGroup):
    """`init_process_group("mrc")` and `new_group` make these. The methods' names are torch's."""

    def __init__(self, store: Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        # torch asks a group which devices it serves. Only C++ can supply the object behind a device, so there is none.
        self._register_backend(torch.device("cpu"), ProcessGroup.BackendType.CUSTOM)
        try:
            self._group = _join(store, rank, size, timeout)
        except LabError as error:
            raise DistBackendError(f"rank {rank} cannot join the mrc group: {error}") from None
        self._store, self._rank, self._size = store, rank, size
        self._name = self._description = ""
        self._unsettled: set[MrcWork] = set()
        self._coalesced: list[MrcWork] | None = None
        self._pid = os.getpid()
        atexit.register(self.abort)

    def getBackendName(self) -> str:
        return BACKEND

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> Store:
        return self._store

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.timeout_s = timeout.total_seconds()

    def shutdown(self) -> None:
        self._close(wait=True)

    def abort(self) -> None:
        self._close(wait=False)

    def _start_coalescing(self, device: torch.device) -> None:
        """The operations run one by one as ever, and `_end_coalescing` gives one handle for them all."""
        self._coalesced = []

    def _end_coalescing(self, device: torch.device) -> JointWork:
        works, self._coalesced = self._coalesced or [], None
        return JointWork(works)

    def allreduce(self, tensors: Tensors, opts: Any = None) -> MrcWork:
        return self._reduce("all_reduce", tensors := _listed(tensors), tensors, opts)

    allreduce_coalesced = allreduce

    def reduce(self, tensors: Tensors, opts: Any) -> MrcWork:
        return self._reduce("reduce", tensors, tensors if opts.rootRank == self._rank else [], opts)

    def reduce_scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any = None) -> MrcWork:
        spans = spans_of(parts := self._one_each(_only(inputs)))
        _same_size("the output of reduce_scatter", size_of(outputs), spans[self._rank][1])
        evenly = len({size for _, size in spans}) == 1
        return self._reduce("reduce_scatter", parts, outputs, opts, spans[self._rank][0], evenly)

    def reduce_scatter_single(self, output: Tensor, whole: Tensor, opts: Any = None) -> MrcWork:
        _same_size("the input of reduce_scatter", size_of([whole]), self._size * (size := size_of([output])))
        return self._reduce("reduce_scatter", [whole], [output], opts, self._rank * size, scatters=True)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> MrcWork:
        parts = [self._split(whole.reshape(-1), []) for whole in inputs]
        by_rank = [part for each in zip(*parts, strict=True) for part in each]
        _same_size("the input of reduce_scatter", size_of(inputs), self._size * (size := size_of(outputs)))
        return self._reduce("reduce_scatter", by_rank, outputs, opts, self._rank * size, scatters=True)

    def broadcast(self, tensors: Tensors, opts: Any) -> MrcWork:
        root, size = self._root(opts), size_of(tensors := _listed(tensors))

        def plan(buffers: Buffers) -> Operation | None:
            if root == self._rank:
                buffers.result = buffers.source
            return self._group.broadcast(root, size, buffers) if self._size > 1 else None

        return self._run("broadcast", tensors if root == self._rank else [], tensors, size, plan)

    def allgather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> MrcWork:
        parts = self._one_each(outputs if isinstance(inputs, Tensor) else _only(outputs))
        inputs = _listed(inputs)
        if len({size for _, size in spans_of(parts)}) > 1:
            return self._exchange("all_gather", [_only(inputs)] * self._size, parts)
        return self._allgather(parts, inputs)

    def allgather_coalesced(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> MrcWork:
        """`outputs` has a list like `inputs` for each rank."""
        if len(outputs) != self._size or any(spans_of(each) != spans_of(inputs) for each in outputs):
            raise ValueError(f"all_gather_coalesced needs outputs like the inputs for each of the {self._size} ranks")
        return self._allgather([tensor for each in outputs for tensor in each], inputs)

    def all_gather_single(self, whole: Tensor, own: Tensor, opts: Any = None) -> MrcWork:
        return self._allgather([whole], [own])

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> MrcWork:
        parts = [self._split(whole.view(-1), []) for whole in outputs]
        return self._allgather([part for each in zip(*parts, strict=True) for part in each], inputs)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> MrcWork:
        return self._exchange("all_to_all", self._one_each(inputs), self._one_each(outputs))

    def all_to_all_single(
        self, output: Tensor, whole: Tensor, output_rows: Sequence[int], input_rows: Sequence[int], opts: Any = None
    ) -> MrcWork:
        return self._exchange("all_to_all", self._split(whole, input_rows), self._split(output, output_rows))

    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> MrcWork:
        root, own = self._root(opts), _only(inputs)
        parts = self._one_each(_only(outputs)) if root == self._rank else self._at(None, own)
        return self._exchange("gather", self._at(root, own), parts)

    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any) -> MrcWork:
        root, own = self._root(opts), _only(outputs)
        parts = self._one_each(_only(inputs)) if root == self._rank else self._at(None, own)
        return self._exchange("scatter", parts, self._at(root, own))

    def barrier(self, opts: Any = None) -> MrcWork:
        return self._run("barrier", [], [], 0, lambda _: self._group.barrier())

    def send(self, tensors: Tensors, destination: int, tag: int) -> MrcWork:
        check_tensors(tensors)
        self._check_peer(destination)
        work = self._work(tensors)
        self._group.send(destination, tag, pack(tensors), work.finish)
        return work

    def recv(self, tensors: Tensors, source: int | None, tag: int) -> MrcWork:
        def store(sender: int, data: memoryview) -> None:
            if len(data) != size_of(tensors):
                raise LabError(f"rank {sender} sent {len(data):,} bytes to a tensor of {size_of(tensors):,}")
            work.sender = sender
            unpack(data, tensors)

        check_tensors(tensors)
        if source is not None:
            self._check_peer(source)
        work = self._work(tensors)
        self._group.receive(source, tag, store, work.finish)
        return work

    def recv_anysource(self, tensors: Tensors, tag: int) -> MrcWork:
        return self.recv(tensors, None, tag)

    # torch has two names for each of these.
    _allgather_base, allgather_into_tensor_coalesced = all_gather_single, all_gather_single_coalesced
    _reduce_scatter_base, reduce_scatter_tensor_coalesced = reduce_scatter_single, reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def _reduce(
        self, name: str, inputs: Tensors, outputs: Tensors, opts: Any, offset: int = 0, scatters: bool = False
    ) -> MrcWork:
        """The outputs get the result from `offset` on. Unless it `scatters` in equal parts, all ranks reduce it all."""
        reduction = Reduction(_op(opts), inputs[0].dtype, self._size)
        size, kept = size_of(inputs), size_of(outputs)

        def plan(buffers: Buffers) -> Operation | None:
            if self._size == 1:
                buffers.result = buffers.source
                return None
            buffers.result_offset = offset if scatters else 0
            kind = "reducescatter" if scatters else "allreduce"
            return self._group.ring(kind, size, reduction.dtype.itemsize, buffers)

        def conclude(result: memoryview) -> memoryview:
            reduction.conclude(own := result if scatters else result[offset : offset + kept])
            return own

        return self._run(name, inputs, outputs, kept if scatters else size, plan, reduction, conclude)

    def _allgather(self, outputs: Tensors, inputs: Tensors) -> MrcWork:
        _same_size("the output of all_gather", size := size_of(outputs), self._size * size_of(inputs))

        def plan(buffers: Buffers) -> Operation | None:
            buffers.source_offset = self._rank * len(buffers.source)
            buffers.store(self._rank, buffers.source_offset, buffers.source)
            return self._group.ring("allgather", size, 1, buffers) if self._size > 1 else None

        return self._run("all_gather", inputs, outputs, size, plan)

    def _exchange(self, name: str, inputs: Tensors, outputs: Tensors) -> MrcWork:
        """Each list has a tensor for each rank."""
        sends, receives = spans_of(inputs), spans_of(outputs)
        (start, size), (place, room) = sends[self._rank], receives[self._rank]
        _same_size(f"this rank's own output of {name}", room, size)

        def plan(buffers: Buffers) -> Operation:
            buffers.store(self._rank, place, buffers.source[start : start + size])
            return self._group.exchange(buffers, sends, receives)

        return self._run(name, inputs, outputs, size_of(outputs), plan)

    def _run(
        self,
        name: str,
        inputs: Tensors,
        outputs: Tensors,
        result_bytes: int,
        plan: Plan,
        reduction: Reduction | None = None,
        conclude: Callable[[memoryview], memoryview] = lambda result: result,
    ) -> MrcWork:
        check_tensors([*inputs, *outputs])
        inputs, outputs = [*inputs], [*outputs]
        work, begun = self._work(outputs), list[Buffers]()

        def begin() -> Operation | None:
            begun.append(Buffers(pack(inputs), result_bytes, reduction))
            return plan(begun[0])

        def finish(error: Exception | None) -> None:
            try:
                if error is None:
                    unpack(conclude(begun.pop().result), outputs)
            except RuntimeError as refusal:  # as of an output whose elements share memory
                error = refusal
            work.finish(error)

        self._group.run(name, begin, finish)
        return work

    def _work(self, outputs: Tensors) -> MrcWork:
        work = MrcWork(self._group.lab, outputs, self._unsettled)
        if self._coalesced is not None:
            self._coalesced.append(work)
        return work

    def _close(self, wait: bool) -> None:
        atexit.unregister(self.abort)
        if os.getpid() == self._pid:  # a forked child has neither the group's thread nor a say
            self._group.close(wait)
            self._group.lab.background.run(done=lambda: not self._unsettled)

    def _root(self, opts: Any) -> int:
        if not 0 <= (root := int(getattr(opts, "rootRank", opts))) < self._size:
            raise ValueError(f"the root cannot be rank {root}; the group has {self._size}")
        return root

    def _check_peer(self, peer: int) -> None:
        if peer == self._rank or not 0 <= peer < self._size:
            raise ValueError(f"{peer} is not another rank; this is rank {self._rank} of {self._size}")

    def _one_each(self, tensors: Sequence[Any]) -> Tensors:
        if len(tensors) != self._size:
            raise ValueError(f"a list of {len(tensors)} tensors needs one for each of the {self._size} ranks")
        return tensors

    def _at(self, rank: int | None, tensor: Tensor) -> Tensors:
        """A list by rank, whose other tensors are empty."""
        return [tensor if each == rank else tensor.new_empty(0) for each in range(self._size)]

    def _split(self, tensor: Tensor, rows: Sequence[int]) -> Tensors:
        """Views of so many rows for each rank, or of equal numbers."""
        rows = [*rows] or [len(tensor) // self._size] * self._size
        if len(rows) != self._size or sum(rows) != len(tensor) or min(rows) < 0:
            raise ValueError(f"{len(tensor)} rows cannot be split into {rows} for {self._size} ranks")
        return [*tensor.split(rows)]
