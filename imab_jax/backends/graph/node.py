"""The graph's one data type, and walks over it."""

import dataclasses
import hashlib
import math
import re
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, Literal

import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr

Shape = tuple[int, ...]
DType = Any
"""A NumPy dtype, or the type of a JAX random key."""

Op = Literal[
    "input",  # A value that the caller gives, known by its `name`.
    "constant",  # Its `value` is a NumPy array.
    "map",  # An elementwise function, known by its `name`. Inputs are scalars, or broadcast along axes of length 1.
    "reshape",
    "broadcast",  # From a scalar, or along axes of length 1.
    "slice",  # From `starts`, with unit strides.
    "concatenate",  # Along `axis`.
    "transpose",  # By `permutation`.
    "read",  # (table, positions): the entries at flat positions, which are in bounds.
    "write",  # (table, positions, values): the table with those entries replaced. The positions are distinct.
    "barrier",  # The identity, on a value that must be computed only once.
    "loop",  # A while loop. See `build.loop`.
    "call",  # Any other JAX operation, which backends batch with `jax.vmap`.
    "item",  # Output number `index` of a loop or a call.
]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A value in one run, and how it is computed.

    Nodes that compute the same thing in the same way are equal. So shared work is done once, whatever no output
    needs is never reached, and an output's digest identifies all the code behind it, in any process.
    """

    op: Op
    inputs: tuple["Node", ...]
    shape: Shape
    dtype: DType
    params: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    function: Callable[..., Any] | None = None
    """What a map or a call applies. `params` must identify it."""
    bounds: tuple[int, int] | None = None
    """The least and the greatest value that an integer or a boolean can take."""
    digest: bytes = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        hasher = hashlib.blake2b(f"{self.op}{self.shape}{_describe(self.params)}".encode(), digest_size=16)
        hasher.update(getattr(self.dtype, "char", "key").encode() + b"".join(node.digest for node in self.inputs))
        object.__setattr__(self, "digest", hasher.digest())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"{self.name}:{self.dtype}{list(self.shape)}"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def name(self) -> str:
        """The name of an input, a map or a call, and otherwise the operation's."""
        return self.params.get("name", self.op)


def _describe(value: object) -> str:
    """A parameter as text that is the same in every process."""
    match value:
        case str() | int():
            return repr(value)
        case Node():
            return value.digest.hex()
        case Mapping():
            return "".join(f" {key}={_describe(entry)}" for key, entry in value.items() if entry is not None)
        case tuple() | list():
            return f"({','.join(map(_describe, value))})"
        case Jaxpr() | ClosedJaxpr():
            # Its text leaves out the values of constant arrays, its own and those of the programs inside it.
            inner = [equation.params for equation in value.eqns]
            return _without_addresses(str(value)) + _describe([*getattr(value, "consts", ()), *inner])
        case _ if hasattr(value, "__array__") and not isinstance(value, type):
            return hashlib.blake2b(np.asarray(value).tobytes(), digest_size=16).hexdigest()
    return _without_addresses(repr(value))


def _without_addresses(text: str) -> str:
    return re.sub(r" at 0x\w+", "", text)


def in_order(outputs: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """The nodes that the outputs need, each after its inputs. The walk stops short of `known` nodes."""
    ordered: dict[Node, None] = {}
    stack = [(node, False) for node in reversed(list(outputs))]
    while stack:
        node, inputs_are_done = stack.pop()
        if inputs_are_done:
            ordered[node] = None
        elif node not in ordered and node not in known:
            stack += [(node, True), *((earlier, False) for earlier in reversed(node.inputs))]
    return list(ordered)


def inputs_of(outputs: Iterable[Node]) -> list[Node]:
    """The input nodes that the outputs depend on."""
    return [node for node in in_order(outputs) if node.op == "input"]


def dependents(outputs: Iterable[Node], sources: Iterable[Node], known: Container[Node] = ()) -> set[Node]:
    """The sources, and each node behind the outputs that depends on one of them."""
    found = set(sources)
    for node in in_order(outputs, known):
        if not found.isdisjoint(node.inputs):
            found.add(node)
    return found


def work_of(outputs: Iterable[Node], known: Container[Node]) -> float:
    """How many numbers are worked out on the way to the outputs. It is infinite if that takes a loop or a call."""
    nodes = in_order(outputs, known)
    if any(node.op in ("loop", "call") for node in nodes):
        return math.inf
    return sum(node.size for node in nodes if node.op in ("map", "read"))


def everything_in(outputs: Iterable[Node]) -> Iterable[Node]:
    """The nodes that the outputs need, with those inside their loops."""
    for node in in_order(outputs):
        yield node
        if node.op == "loop":
            yield from everything_in([node.params["condition"], *node.params["body"]])
