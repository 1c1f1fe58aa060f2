"""Making nodes. Each is simplified as it is made, in ways that never change a bit of its value."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax
from numpy.typing import ArrayLike

from imab_jax.backends.graph.bounds import bounds_of
from imab_jax.backends.graph.node import DType, Node, Op, Shape, in_order

_PREDICATES = ("eq", "ne", "lt", "le", "gt", "ge")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(lax, name) for name in (*_PREDICATES, "add", "sub", "mul", "min", "max")},
    **{name: getattr(lax, f"bitwise_{name}") for name in ("and", "or", "xor", "not")},
}


def unsimplified(
    op: Op,
    inputs: Sequence[Node],
    shape: Sequence[int],
    dtype: DType,
    function: Callable[..., Any] | None = None,
    /,
    **params: Any,
) -> Node:
    node = Node(op, tuple(inputs), tuple(map(int, shape)), dtype, params, function)
    object.__setattr__(node, "bounds", bounds_of(node))
    return node


def make(
    op: Op,
    inputs: Sequence[Node],
    shape: Sequence[int],
    dtype: DType,
    function: Callable[..., Any] | None = None,
    /,
    **params: Any,
) -> Node:
    """A node, or a simpler one with the same value."""
    node = unsimplified(op, inputs, shape, dtype, function, **params)
    if (bounds := node.bounds) and bounds[0] == bounds[1]:
        if node.size == 1 and op != "constant":
            return constant(np.full(node.shape, bounds[0], dtype))
        if node.size > 1 and not (op == "broadcast" and inputs[0].op == "constant" and not inputs[0].shape):
            return broadcast(constant(bounds[0], dtype), node.shape)
    return _simpler(node) or node


def with_inputs(node: Node, inputs: Sequence[Node]) -> Node:
    """The same operation on other inputs. Those of a map may have other shapes."""
    if tuple(inputs) == node.inputs:
        return node
    shape = np.broadcast_shapes(*(x.shape for x in inputs)) if node.op == "map" else node.shape
    return make(node.op, inputs, shape, node.dtype, node.function, **node.params)


def placeholder(name: str, shape: Shape, dtype: DType) -> Node:
    return make("input", [], shape, dtype, name=name)


def constant(value: ArrayLike, dtype: DType = None) -> Node:
    array = np.array(value, dtype)
    return make("constant", [], array.shape, array.dtype, value=array)


def blank(shape: Shape, dtype: DType) -> Node:
    return broadcast(constant(0, dtype), shape)


def elementwise(name: str, function: Callable[..., Any], inputs: Sequence[Node], dtype: DType, **params: Any) -> Node:
    return make("map", inputs, np.broadcast_shapes(*(x.shape for x in inputs)), dtype, function, name=name, **params)


def apply(name: str, first: Node, *others: Node | float) -> Node:
    """Arithmetic, logic or a comparison, by the name of JAX's primitive."""
    inputs = [first, *(x if isinstance(x, Node) else constant(x, first.dtype) for x in others)]
    return elementwise(name, _FUNCTIONS[name], inputs, np.dtype(bool) if name in _PREDICATES else first.dtype)


def where(condition: Node, if_true: Node, if_false: Node) -> Node:
    return elementwise("select_n", lax.select_n, [condition, if_false, if_true], if_true.dtype)


def convert(node: Node, dtype: DType) -> Node:
    if np.dtype(dtype).kind == "b" != node.dtype.kind:
        return apply("ne", node, 0)
    function = functools.partial(lax.convert_element_type, new_dtype=dtype)
    return elementwise("convert_element_type", function, [node], np.dtype(dtype))


def reshape(node: Node, shape: Sequence[int]) -> Node:
    return make("reshape", [node], shape, node.dtype)


def broadcast(node: Node, shape: Sequence[int]) -> Node:
    return make("broadcast", [node], shape, node.dtype)


def window(node: Node, starts: Sequence[int], shape: Sequence[int]) -> Node:
    return make("slice", [node], shape, node.dtype, starts=tuple(map(int, starts)))


def part(node: Node, start: int, length: int, axis: int = 0) -> Node:
    """A stretch of one axis."""
    starts = [start * (i == axis) for i in range(len(node.shape))]
    return window(node, starts, (*node.shape[:axis], length, *node.shape[axis + 1 :]))


def row(node: Node, index: int, axis: int = 0) -> Node:
    """One place on an axis, which is dropped."""
    return reshape(part(node, index, 1, axis), node.shape[:axis] + node.shape[axis + 1 :])


def concatenate(parts: Sequence[Node], axis: int = 0) -> Node:
    shape = list(parts[0].shape)
    shape[axis] = sum(x.shape[axis] for x in parts)
    return make("concatenate", [x for x in parts if x.size] or parts[:1], shape, parts[0].dtype, axis=axis)


def stack(rows: Sequence[Node], axis: int = 0) -> Node:
    return concatenate([reshape(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in rows], axis)


def transpose(node: Node, permutation: Sequence[int]) -> Node:
    shape = [node.shape[axis] for axis in permutation]
    return make("transpose", [node], shape, node.dtype, permutation=tuple(map(int, permutation)))


def read(table: Node, positions: Node) -> Node:
    return make("read", [table, positions], positions.shape, table.dtype)


def write(table: Node, positions: Node, values: Node) -> Node:
    return make("write", [table, positions, reshape(values, positions.shape)], table.shape, table.dtype)


def items(node: Node, like: Sequence[Any]) -> list[Node]:
    """The outputs of a loop or a call, with the shapes and types of `like`."""
    return [make("item", [node], x.shape, x.dtype, index=index) for index, x in enumerate(like)]


LoopBody = Callable[[list[Node], list[Node]], tuple[Node, Sequence[Node]]]


def loop(fixed: Sequence[Node], carry: Sequence[Node], body: LoopBody, *, at_most_once: bool = False) -> list[Node]:
    """The carry after a while loop. `body(fixed, carry)` gives the condition for going on, and the next carry.

    The body is a graph of its own, on placeholders: the loop's `arguments`, one for each of its inputs.
    """
    inside = [x if _is_constant(x) else placeholder(f"fixed {i}", x.shape, x.dtype) for i, x in enumerate(fixed)]
    carried = [placeholder(f"carry {i}", x.shape, x.dtype) for i, x in enumerate(carry)]
    condition, following = body(inside, carried)
    used = set(in_order([condition, *following]))
    given = {argument: x for argument, x in zip(inside, fixed, strict=True) if argument in used and argument is not x}
    params = {"arguments": (*given, *carried), "condition": condition, "body": tuple(following)}
    return items(make("loop", [*given.values(), *carry], (), None, at_most_once=at_most_once, **params), carry)


def _is_constant(node: Node) -> bool:
    return (node.inputs[0] if node.op == "broadcast" else node).op == "constant"


def _simpler(node: Node) -> Node | None:
    if node.op == "map":
        return _simpler_map(node)
    if node.op == "read":
        return _simpler_read(node)
    if node.op == "write" and node.inputs[2] == read(*node.inputs[:2]):
        return node.inputs[0]
    if node.op in ("reshape", "broadcast", "slice", "concatenate", "transpose"):
        return _simpler_rearrangement(node)
    return None


def _simpler_map(node: Node) -> Node | None:
    first, last = node.inputs[0], node.inputs[-1]
    if any(x.op == "broadcast" for x in node.inputs):
        return broadcast(
            with_inputs(node, [x.inputs[0] if x.op == "broadcast" else x for x in node.inputs]), node.shape
        )
    same = None
    if node.name in ("eq", "ne") and first == last and first.bounds:
        same = constant(node.name == "eq")
    elif node.name == "convert_element_type" and first.dtype == node.dtype:
        same = first
    elif node.name == "select_n" and first.bounds and first.bounds[0] == first.bounds[1]:
        same = node.inputs[1 + first.bounds[0]]
    elif node.name == "select_n" and len(set(node.inputs[1:])) == 1:
        same = last
    elif len(node.inputs) == 2 and first.dtype == node.dtype:
        same = first if _leaves_unchanged(node.name, last, first) else None
        same = last if node.name != "sub" and _leaves_unchanged(node.name, first, last) else same
    return same and broadcast(same, node.shape)


def _leaves_unchanged(name: str, operand: Node, value: Node) -> bool:
    """Whether an operand has no effect on an integer or boolean value."""
    if not operand.bounds or not value.bounds:
        return False
    if name == "min" or (name == "and" and value.dtype == bool):
        return value.bounds[1] <= operand.bounds[0]
    if name in ("max", "or") and (name == "max" or value.dtype == bool):
        return value.bounds[0] >= operand.bounds[1]
    return operand.bounds == {"add": (0, 0), "sub": (0, 0), "xor": (0, 0), "or": (0, 0), "mul": (1, 1)}.get(name)


def _simpler_read(node: Node) -> Node | None:
    table, positions = node.inputs
    if table.op == "write" and table.inputs[1] == positions:
        return table.inputs[2]
    if table.size == 1:
        return broadcast(reshape(table, ()), node.shape)
    if table.op == "reshape":
        return read(table.inputs[0], positions)
    if table.op == "slice" and len(table.shape) == 1:
        return read(table.inputs[0], apply("add", positions, table.params["starts"][0]))
    if table.name in ("convert_element_type", "bitcast_convert_type"):
        return with_inputs(table, [read(table.inputs[0], positions)])
    if positions.op == "constant" and not positions.shape:
        starts = np.unravel_index(positions.params["value"], table.shape)
        return reshape(window(table, list(map(int, starts)), [1] * len(starts)), ())
    return None


def _simpler_rearrangement(node: Node) -> Node | None:
    source = node.inputs[0]
    if node.op == "transpose":
        moved = [axis for axis in node.params["permutation"] if source.shape[axis] != 1]
        return reshape(source, node.shape) if moved == sorted(moved) else None
    if len(node.inputs) > 1:
        return None
    if source.shape == node.shape:
        return source
    if node.op == "broadcast" and source.size == node.size:
        return reshape(source, node.shape)
    if source.op == "broadcast" and (not source.inputs[0].shape or node.op == "broadcast"):
        return broadcast(source.inputs[0], node.shape)
    if node.op == "reshape" and source.op == "reshape":
        return reshape(source.inputs[0], node.shape)
    if source.op == "constant" and node.op != "broadcast":
        value = source.params["value"]
        return constant(value.reshape(node.shape) if node.op == "reshape" else value[slices_of(node)])
    if node.op == "slice" and source.op == "concatenate":
        return _window_in_one_part(node, source)
    return None


def slices_of(node: Node) -> tuple[slice, ...]:
    """The index that a slice node stands for."""
    return tuple(slice(start, start + size) for start, size in zip(node.params["starts"], node.shape, strict=True))


def _window_in_one_part(node: Node, joined: Node) -> Node | None:
    axis, starts = joined.params["axis"], list(node.params["starts"])
    for piece in joined.inputs:
        if 0 <= starts[axis] <= piece.shape[axis] - node.shape[axis]:
            return window(piece, starts, node.shape)
        starts[axis] -= piece.shape[axis]
    return None
