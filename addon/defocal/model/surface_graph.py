"""The first half of a model's graph: it splits the picture into layers, and does not blur them.

The graph's own blur takes one aperture for the whole tile, which a lens with character does not
have. The file stays as it is, and is cut in memory. ONNX Runtime cannot do that, and the `onnx`
package is too large for the extension, so this reads the few protobuf fields that it needs.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Field numbers of onnx.proto.
GRAPH = 7  # of a model
NODE, INITIALIZER, INPUT, OUTPUT = 1, 5, 11, 12  # of a graph
NODE_INPUT, NODE_OUTPUT, NODE_OPERATOR = 1, 2, 4
NAME = {INITIALIZER: 8, INPUT: 1, OUTPUT: 1}


class _Node(NamedTuple):
    operator: bytes
    inputs: list[bytes]
    outputs: list[bytes]


def surface_graph(model: bytes) -> bytes | None:
    """None if the graph is not built as the default recipe's is. Otherwise its outputs are:

    values    (C + 1, entries, 64): each layer of each block, as colour times coverage, and coverage
    unhidden  (1, entries, 64): the visible coverage at that layer or beyond
    places    (3, entries), as the whole model gives them
    doubt     (1, 1, H, W): how much of the blurred picture's detail is to be softened
    """
    try:
        (graph,) = _values(model, GRAPH)
        nodes = {
            node: _Node(
                _values(node, NODE_OPERATOR)[0],
                _values(node, NODE_INPUT),
                _values(node, NODE_OUTPUT),
            )
            for node in _values(graph, NODE)
        }
        makers = {name: node for node in nodes.values() for name in node.outputs}
        # The output `cells` joins those two, each multiplied by a matrix that takes its means.
        values, unhidden = (makers[name] for name in makers[b"cells"].inputs)
        if {values.operator, unhidden.operator} != {b"MatMul"}:
            return None
        outputs = [values.inputs[0], unhidden.inputs[0], b"places"]
        # The doubt is the one thing that is smoothed after the layers are made, and not blurred.
        earlier = _needed_for(outputs, makers)
        (doubt,) = (
            node.inputs[0]
            for node in nodes.values()
            if node.operator == b"AveragePool"
            and node.outputs[0] not in earlier
            and b"aperture" not in _needed_for(node.inputs, makers)
        )
    except (KeyError, IndexError, TypeError, ValueError):
        return None
    outputs.append(doubt)
    needed = _needed_for(outputs, makers)
    kept = [_field(NODE, raw) for raw, node in nodes.items() if needed.intersection(node.outputs)]
    for number in (INITIALIZER, INPUT):
        named = ((each, _values(each, NAME[number])[0]) for each in _values(graph, number))
        kept += [_field(number, each) for each, name in named if name in needed]
    kept += [_field(OUTPUT, _field(NAME[OUTPUT], name)) for name in outputs]
    others = (whole for number, _, whole in _fields(model) if number != GRAPH)
    return b"".join([*others, _field(GRAPH, b"".join(kept))])


def _needed_for(names: Iterable[bytes], makers: dict[bytes, _Node]) -> set[bytes]:
    needed, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed.add(name)
            waiting += makers[name].inputs if name in makers else []
    return needed - {b""}  # which stands for an optional input that is left out


def _values(message: bytes, wanted: int) -> list[bytes]:
    return [value for number, value, _ in _fields(message) if number == wanted]


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field's number, its content, and all of its bytes."""
    end = 0
    while (start := end) < len(message):
        key, content = _varint(message, start)
        number, kind = divmod(key, 8)
        if kind == 0:
            _, end = _varint(message, content)
        elif kind == 2:  # a length, and then as many bytes
            length, content = _varint(message, content)
            end = content + length
        else:
            end = content + {1: 8, 5: 4}[kind]
        yield number, message[content:end], message[start:end]


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """A number, seven bits to a byte, and where it ends."""
    value = shift = 0
    while message[at] > 127:
        value, shift, at = value | (message[at] - 128) << shift, shift + 7, at + 1
    return value | message[at] << shift, at + 1


def _field(number: int, content: bytes) -> bytes:
    head = bytearray()
    for value in (8 * number + 2, len(content)):
        while value > 127:
            head.append(128 + value % 128)
            value //= 128
        head.append(value)
    return bytes(head) + content
