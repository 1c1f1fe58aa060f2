"""`vmap` for a graph: one run's arithmetic, done for a tile of runs that lie along each array's last axis.

JAX's own `vmap` moves runs to the first axis, where neither a CPU's vector instructions nor a GPU's neighbouring
threads find them side by side.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from imab_jax.backends.graph import build
from imab_jax.backends.graph.node import Node, Shape, dependents, in_order
from imab_jax.backends.graph.rewriting import carry_of, only_if, varying_carry


@dataclasses.dataclass(frozen=True)
class Lookup:
    """Each run's array, left where it lies in a larger one. So many runs can share one instance's laws."""

    flat: Array
    starts: Array
    """[runs]: where in `flat` each run's first entry is."""
    stride: int
    shape: Shape
    is_private: bool = False
    """Whether no two runs share an entry, so that it can be written in place."""


Value = Array | Lookup
"""An array has a node's own shape if all runs share it, and otherwise a further last axis for runs."""


def varies(node: Node, value: Value) -> bool:
    return isinstance(value, Lookup) or value.ndim > len(node.shape)


class Batch:
    """Evaluates graphs for `width` runs. A backend overrides how tables are read and written, and what is stored."""

    def __init__(self, width: int) -> None:
        self.width = width

    def evaluate(self, outputs: Sequence[Node], given: Mapping[Node, Value], leading: int | None = None) -> list[Value]:
        """The values of some nodes, from those of the nodes behind them.

        The first `leading` outputs are computed in the same way whatever the others are, to the last bit.
        """
        values: dict[Node, Any] = dict(given)
        varying = dependents(outputs, (node for node, value in given.items() if varies(node, value)), given)
        stored = self.worth_storing(outputs, given, varying, leading)
        for node in in_order(outputs, given):
            value = self._compute(node, [values[source] for source in node.inputs])
            values[node] = self.store(value) if node in stored else value
        return [values[node] for node in outputs]

    def worth_storing(
        self, outputs: Sequence[Node], given: Mapping[Node, Value], varying: set[Node], leading: int | None
    ) -> set[Node]:
        """The nodes that must be computed only once."""
        return {node for node in in_order(outputs, given) if node.op == "barrier"}

    def store(self, value: Any) -> Any:
        """The identity. The compiler then keeps the value in memory, and does not compute it again for each use."""
        return value if isinstance(value, Lookup) else lax.optimization_barrier(value)

    def as_array(self, value: Value) -> Array:
        return self.gathered(value) if isinstance(value, Lookup) else value

    def for_each_run(self, node: Node, value: Value) -> Array:
        """A value as an array with an axis for runs."""
        if varies(node, value := self.as_array(value)):
            return value
        return lax.broadcast_in_dim(value, (*node.shape, self.width), range(value.ndim))

    def any_run(self, flags: Array) -> Array:
        return flags.any()

    def elementwise(self, node: Node) -> Callable[..., Array]:
        assert node.function
        return node.function

    def _compute(self, node: Node, values: list[Any]) -> Any:
        match node.op:
            case "input":
                raise KeyError(f"No value was given for {node}.")
            case "constant":
                return node.params["value"]
            case "item":
                return values[0][node.params["index"]]
            case "barrier":
                return values[0]
            case "read":
                return self.read(node, *values)
            case "write":
                return self.write(node, *values)
            case "loop":
                return self._loop(node, values)
            case "reshape" if isinstance(values[0], Lookup):
                return dataclasses.replace(values[0], shape=node.shape)
        arrays = list(map(self.as_array, values))
        runs = (self.width,) * any(map(varies, node.inputs, arrays))
        return self._call(node, arrays) if node.op == "call" else self._rearranged_or_mapped(node, arrays, runs)

    def _rearranged_or_mapped(self, node: Node, arrays: list[Array], runs: Shape) -> Array:
        def spread(source: Node, array: Array) -> Array:
            if array.shape == node.shape + runs:
                return array
            axes = [*range(len(source.shape)), *[len(node.shape)] * varies(source, array)]
            return lax.broadcast_in_dim(array, node.shape + runs, axes)

        match node.op:
            case "map":
                return self.elementwise(node)(*map(spread, node.inputs, arrays))
            case "broadcast":
                return spread(node.inputs[0], arrays[0])
            case "reshape":
                return lax.reshape(arrays[0], node.shape + runs)
            case "slice":
                starts, ends = zip(*((part.start, part.stop) for part in build.slices_of(node)), strict=True)
                return lax.slice(arrays[0], starts + (0,) * len(runs), ends + runs)
            case "transpose":
                return lax.transpose(arrays[0], node.params["permutation"] + (len(node.shape),) * len(runs))
        return lax.concatenate(
            list(map(self.for_each_run, node.inputs, arrays)) if runs else arrays, node.params["axis"]
        )

    def _call(self, node: Node, arrays: list[Array]) -> Sequence[Array]:
        assert node.function
        axes = [-1 if varies(*pair) else None for pair in zip(node.inputs, arrays, strict=True)]
        return (jax.vmap(node.function, tuple(axes), -1) if any(axes) else node.function)(*arrays)

    # Tables

    def read(self, node: Node, table: Value, positions: Value) -> Array:
        source, index = node.inputs
        positions = self.as_array(positions)
        if not varies(index, positions) and not isinstance(table, Lookup):
            rows = lax.reshape(table, (source.size, *table.shape[len(source.shape) :]))
            return self.take(rows, positions) if index.shape else lax.dynamic_index_in_dim(rows, positions, 0, False)
        positions = self.for_each_run(index, positions)
        if not varies(source, table):
            return self.take(jnp.ravel(self.as_array(table)), positions)
        return self._look_up(self.as_lookup(source, table), positions)

    def write(self, node: Node, table: Value, positions: Value, values: Value) -> Value:
        source, index, entries = node.inputs
        in_place = isinstance(table, Lookup) and table.is_private
        if not index.shape and not varies(index, positions) and not in_place:
            if varies(source, table) or varies(entries, values):
                table, values = self.for_each_run(source, table), self.for_each_run(entries, values)
            table, positions, values = map(self.as_array, (table, positions, values))
            rows = lax.reshape(table, (source.size, *values.shape))
            return lax.dynamic_update_index_in_dim(rows, values, positions, 0).reshape(node.shape + values.shape)
        lookup = self.as_lookup(source, table if in_place else self.for_each_run(source, table))
        places = self._places(lookup, self.for_each_run(index, positions))
        flat = self.put(lookup.flat, places.ravel(), self.for_each_run(entries, values).ravel())
        return dataclasses.replace(lookup, flat=flat) if in_place else flat.reshape(*node.shape, self.width)

    def take(self, table: Array, positions: Array) -> Array:
        """`table[positions]`, for positions that are in bounds."""
        return jnp.asarray(table).at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def put(self, flat: Array, positions: Array, values: Array) -> Array:
        """`flat` with values at distinct positions, which are in bounds."""
        return flat.at[positions].set(
            values, mode="promise_in_bounds", unique_indices=True, wrap_negative_indices=False
        )

    def as_lookup(self, node: Node, value: Value) -> Lookup:
        """A value that varies among the runs, as a `Lookup`."""
        if isinstance(value, Lookup):
            return value
        return Lookup(jnp.ravel(value), lax.iota(jnp.int32, self.width), self.width, node.shape, is_private=True)

    def _places(self, table: Lookup, positions: Array) -> Array:
        return positions * jnp.int32(table.stride) + lax.expand_dims(table.starts, range(positions.ndim - 1))

    def gathered(self, table: Lookup) -> Array:
        """A copy of each run's array."""
        return self._look_up(table, lax.iota(jnp.int32, math.prod(table.shape)).reshape(*table.shape, 1))

    def _look_up(self, table: Lookup, positions: Array) -> Array:
        return self.take(table.flat, self._places(table, positions))

    # Loops

    def _loop(self, node: Node, values: list[Value]) -> list[Array]:
        given = dict(zip(node.params["arguments"], values, strict=True))
        following = dict(zip(carry_of(node), node.params["body"], strict=True))
        return self.repeat(node.params["condition"], following, given)

    def repeat(
        self, condition: Node, following: Mapping[Node, Node], given: Mapping[Node, Value], leading: int | None = None
    ) -> list[Array]:
        """Replace each part of a carry by what follows it, for as long as the condition holds in that run."""
        varying = varying_carry(condition, following, {node for node, x in given.items() if varies(node, x)})
        carried, body = list(following), list(following.values())

        def as_carry(values: Sequence[Value]) -> list[Array]:
            pairs = zip(carried, values, strict=True)
            return [self.for_each_run(node, x) if node in varying else jnp.asarray(x) for node, x in pairs]

        def inside(carry: list[Array]) -> dict[Node, Value]:
            return {**given, **dict(zip(carried, carry, strict=True))}

        def is_going(carry: list[Array]) -> Array:
            (flags,) = self.evaluate([condition], inside(carry))
            return self.any_run(self.for_each_run(condition, flags)) if condition in varying else self.as_array(flags)

        body = only_if(condition, body, carried) if condition in varying else body
        start = as_carry([given[node] for node in carried])
        return lax.while_loop(is_going, lambda carry: as_carry(self.evaluate(body, inside(carry), leading)), start)
