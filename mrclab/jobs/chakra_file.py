"""Reads one rank's file of a Chakra trace, with the protobuf library. It declares only the fields that it uses."""

import gzip
import io
import zlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mrclab.errors import BadInput, Unsupported
from mrclab.units import format_size

MAX_BYTES = 1 << 30  # of one file, unpacked
METADATA, COMPUTE, SEND, RECEIVE, COLLECTIVE = 1, 4, 5, 6, 7  # the types of node
_GZIP = b"\x1f\x8b"
# An attribute's value may have any of these types, by the numbers of their fields.
_VALUES = {"int32": 7, "int64": 9, "uint32": 11, "uint64": 13, "sint32": 15, "sint64": 17, "bool": 27, "string": 29}


class Node(NamedTuple):
    id: int
    name: str
    type: int
    control: tuple[int, ...]  # the nodes that it depends on
    data: tuple[int, ...]
    duration_s: float
    attributes: dict[str, Any]
    inputs: str  # of a metadata node


def read_nodes(path: Path, most: int) -> list[Node]:
    node_type, header_type = _message_types()
    from google.protobuf import message, proto

    nodes: list[Node] = []
    try:
        with path.open("rb") as file:
            data = (gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file).read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise BadInput(f"{path} is larger than the limit of {format_size(MAX_BYTES)}")
        proto.parse_length_prefixed(header_type, stream := io.BytesIO(data))
        while stream.tell() < len(data):
            if len(nodes) == most:
                raise BadInput(f"with {path.name}, the trace has more nodes than the limit")
            nodes.append(_plain(proto.parse_length_prefixed(node_type, stream)))
    except (message.DecodeError, ValueError, OverflowError, EOFError, zlib.error, gzip.BadGzipFile):
        raise BadInput(f"{path} is not a Chakra trace, or is cut short: {len(nodes):,} nodes could be read") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    return nodes


def _plain(node: Any) -> Node:
    attributes = {each.name: getattr(each, kind) for each in node.attr if (kind := each.WhichOneof("value"))}
    inputs, duration_s = node.inputs.values if node.type == METADATA else "", node.duration_micros / 1e6
    return Node(node.id, node.name, node.type, (*node.ctrl_deps,), (*node.data_deps,), duration_s, attributes, inputs)


@cache
def _message_types() -> tuple[Any, Any]:
    try:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
    except ImportError:
        raise Unsupported(
            "Chakra traces need the protobuf library; set MRCLAB_EXTRAS=chakra for ./lab.py, or install '.[chakra]'"
        ) from None
    file, field = (
        descriptor_pb2.FileDescriptorProto(name="chakra", syntax="proto3"),
        descriptor_pb2.FieldDescriptorProto,
    )
    layouts = {
        "Attribute": [("name", 1, "string"), *((f"{kind}_val", number, kind) for kind, number in _VALUES.items())],
        "Inputs": [("values", 1, "string")],
        "Header": [("version", 1, "string")],
        "Node": [
            *(("id", 1, "uint64"), ("name", 2, "string"), ("type", 3, "int32"), ("duration_micros", 7, "uint64")),
            *(("ctrl_deps", 4, "uint64*"), ("data_deps", 5, "uint64*"), ("inputs", 8, "Inputs")),
            ("attr", 10, "Attribute*"),
        ],
    }
    for name, fields in layouts.items():
        declared = file.message_type.add(name=name)
        for key, number, written in fields:
            kind, label = written.removesuffix("*"), field.LABEL_REPEATED if "*" in written else field.LABEL_OPTIONAL
            types = {"type_name": kind} if kind in layouts else {"type": f"TYPE_{kind.upper()}"}
            declared.field.add(
                name=key, number=number, label=label, **types, **{"oneof_index": 0} if "_val" in key else {}
            )
    file.message_type[0].oneof_decl.add(name="value")
    found = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString()).message_types_by_name
    return message_factory.GetMessageClass(found["Node"]), message_factory.GetMessageClass(found["Header"])
