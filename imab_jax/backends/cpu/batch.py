"""How a CPU reads and writes a different entry in each run, and how it skips the runs that a loop has finished."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from imab_jax.backends.batch import Batch, Lookup, Value, varies
from imab_jax.backends.cpu import functions, storage
from imab_jax.backends.cpu.hints import stored
from imab_jax.backends.graph.node import Node, everything_in, in_order
from imab_jax.backends.graph.rewriting import carry_of, updates_between, varying_carry

MASKED_ENTRIES = 10
"""Up to this size, touching every entry of a table with vector instructions beats touching one with scalar ones."""
_MASKED_ROW = 4
_RUNS_IN_A_SUBSET = 32
"""LLVM turns the loops over a narrower subset into scalar code."""
_LONG_ROWS = 12
"""If a loop's arrays have this many entries on average, one run fills the vector registers by itself."""


class CpuBatch(Batch):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self._made: dict[tuple[int, int], tuple[Array, object]] = {}
        self._last_writes: dict[Node, tuple[Array, Array, Array] | None] = {}
        """Writes that nothing reads again, with their table, places and values once those are known."""

    def evaluate(self, outputs: Sequence[Node], given: Mapping[Node, Value], leading: int | None = None) -> list[Value]:
        used = {source for node in in_order(outputs, given) for source in node.inputs}
        self._made, self._last_writes = {}, dict.fromkeys(x for x in outputs if x.op == "write" and x not in used)
        values = dict(zip(outputs, super().evaluate(outputs, given, leading), strict=True))
        # A round changes one arm's entry in several tables, and one loop for all of them is faster than one for each.
        together: dict[Node, list[tuple[Node, Array, Array, Array]]] = defaultdict(list)
        for node, waiting in self._last_writes.items():
            together[node.inputs[1]] += [(node, *waiting)] if waiting else []
        for writes in filter(None, together.values()):
            nodes, flats, places, entries = zip(*writes, strict=True)
            for node, flat in zip(nodes, _put_one_by_one(flats, places[0], entries), strict=True):
                values[node] = flat.reshape(*node.shape, self.width)
        self._made = {}  # What was made for one loop's body does not exist in another's.
        return [values[node] for node in outputs]

    def _once(self, source: object, length: int, make: Callable[[], Array]) -> Array:
        """`make()`, stored, and shared among all who ask with this source and length."""
        if (key := (id(source), length)) not in self._made:
            self._made[key] = stored(make()), source  # Holding the source keeps its id unique.
        return self._made[key][0]

    def worth_storing(
        self, outputs: Sequence[Node], given: Mapping[Node, Value], varying: set[Node], leading: int | None
    ) -> set[Node]:
        # Where a product is stored decides whether it is fused with a sum, and so how it rounds.
        decided = storage.plan(outputs[:leading], given, varying, self.width, {}) if leading else {}
        return {
            node for node, is_stored in storage.plan(outputs, given, varying, self.width, decided).items() if is_stored
        }

    def store(self, value: Any) -> Any:
        return value if isinstance(value, Lookup) else stored(value)

    def any_run(self, flags: Array) -> Array:
        # XLA's own reduction cannot be part of one kernel.
        found = stored(flags.astype(jnp.int32))
        while found.ndim:
            rows = found.reshape(8, -1) if found.size > 8 and found.size % 8 == 0 else found
            found = stored(functools.reduce(lax.bitwise_or, list(rows)))
        return found > 0

    def elementwise(self, node: Node) -> Callable[..., Array]:
        return functions.BY_NAME.get(node.name) or super().elementwise(node)

    # Tables

    def read(self, node: Node, table: Value, positions: Value) -> Array:
        if not self._is_masked(node, table, positions):
            return stored(super().read(node, table, positions))
        source = node.inputs[0]
        rows = _as_bits(self.for_each_run(source, table)).reshape(source.size, self.width)
        mask = self._mask(source.size, positions).astype(rows.dtype)
        masked = lax.expand_dims(rows, range(1, mask.ndim - 1)) & mask
        return stored(functools.reduce(lax.bitwise_or, list(masked)).view(node.dtype))

    def write(self, node: Node, table: Value, positions: Value, values: Value) -> Value:
        source, index, entry = node.inputs
        # At a position that all runs share, XLA would fuse the write with the reshaping, and go over the whole table.
        if len(node.shape) > 1 and not varies(index, positions):
            if varies(source, table) or varies(entry, values):
                positions = self.for_each_run(index, positions)
            else:
                return self.put(*(jnp.ravel(self.as_array(x)) for x in (table, positions, values))).reshape(node.shape)
        if not self._is_masked(node, table, positions):
            if node not in self._last_writes or isinstance(table, Lookup) or not varies(index, positions):
                return super().write(node, table, positions, values)
            lookup, entries = self.as_lookup(source, self.for_each_run(source, table)), self.for_each_run(entry, values)
            places = self._places(lookup, self.for_each_run(index, positions))
            self._last_writes[node] = lookup.flat, stored(places.ravel()), stored(entries.ravel())
            return table
        old = _as_bits(self.for_each_run(source, table)).reshape(source.size, self.width)
        new = _as_bits(stored(self.for_each_run(entry, values)))[None]
        blended = old ^ ((old ^ new) & self._mask(source.size, positions).astype(old.dtype))
        return blended.view(node.dtype).reshape(*node.shape, self.width)

    def _is_masked(self, node: Node, table: Value, positions: Value) -> bool:
        source, index = node.inputs[:2]
        is_small = source.size <= MASKED_ENTRIES and getattr(source.dtype, "kind", None) in ("f", "i", "u")
        return (
            is_small
            and index.size <= (_MASKED_ROW if node.op == "read" else not index.shape)
            and varies(index, positions)
            and not isinstance(table, Lookup)
        )

    def _mask(self, length: int, positions: Any) -> Array:
        """[length, ..., runs] integers: all ones at each run's position, and zero elsewhere.

        Blending through a stored mask avoids `where`, which compiles to masked stores that are slow on AMD processors.
        """
        numbers = lax.expand_dims(lax.iota(jnp.int32, length), range(1, positions.ndim + 1))
        return self._once(positions, length, lambda: -(numbers == stored(positions)[None]).astype(jnp.int32))

    def gathered(self, table: Lookup) -> Array:
        return self._once(table, 0, functools.partial(super().gathered, table))

    def take(self, table: Array, positions: Array) -> Array:
        # Unless the flat view is stored, XLA divides each position to recover the table's own axes.
        return super().take(stored(table), _within(positions, table))

    def put(self, flat: Array, positions: Array, values: Array) -> Array:
        return _put_one_by_one([flat], stored(positions), [stored(values)])[0]

    # Loops

    def _loop(self, node: Node, values: list[Value]) -> list[Array]:
        condition, body = node.params["condition"], node.params["body"]
        given = dict(zip(node.params["arguments"], values, strict=True))
        following = dict(zip(carry_of(node), body, strict=True))
        varying = varying_carry(condition, following, {x for x, value in given.items() if varies(x, value)})
        is_costly = any(inner.op == "loop" for inner in in_order(body))
        has_keys = not all(isinstance(x.dtype, np.dtype) for x in given)
        if condition not in varying or not is_costly or has_keys or self.width <= _RUNS_IN_A_SUBSET:
            return CpuBatch(self.width).repeat(condition, following, given)
        sizes = [inner.size for inner in everything_in(body) if inner.op == "map"]
        size = 1 if sum(sizes) >= _LONG_ROWS * len(sizes) else _RUNS_IN_A_SUBSET
        return self._repeat_in_subsets(condition, following, given, size)

    def _repeat_in_subsets(
        self, condition: Node, following: Mapping[Node, Node], given: Mapping[Node, Value], size: int
    ) -> list[Array]:
        """A loop with a costly body, of which each iteration is done only in the runs that need it, `size` at once."""

        def inside(carry: list[Array]) -> dict[Node, Value]:
            return {**given, **dict(zip(following, carry, strict=True))}

        def with_flags(carry: list[Array]) -> tuple[list[Array], Array]:
            (flags,) = CpuBatch(self.width).evaluate([condition], inside(carry))
            return carry, self.for_each_run(condition, flags).astype(jnp.int32)

        def iterate(carry: list[Array], runs: Array) -> list[Array]:
            subset = CpuBatch(size) if size > 1 else _OneRun(size)
            views = {node: self._in_subset(node, value, runs) for node, value in inside(carry).items()}
            results = subset.evaluate(list(following.values()), views)
            flats = []
            for (old, new), result in zip(following.items(), results, strict=True):
                if not (isinstance(result, Lookup) and updates_between(new, old) is not None):
                    result = subset.overwritten(views[old], subset.for_each_run(new, result))
                flats.append(result.flat.reshape(*old.shape, self.width))
            return flats

        def body(state: tuple[list[Array], Array]) -> tuple[list[Array], Array]:
            return with_flags(self._for_flagged_runs(state[1], size, iterate, state[0]))

        start = with_flags([self.for_each_run(node, given[node]) for node in following])
        return lax.while_loop(lambda state: self.any_run(state[1]), body, start)[0]

    def _in_subset(self, node: Node, value: Value, runs: Array) -> Any:
        if not varies(node, value):
            return value
        if isinstance(value, Lookup):
            return dataclasses.replace(value, starts=stored(self.take(value.starts, runs)), is_private=False)
        return dataclasses.replace(self.as_lookup(node, value), starts=runs)

    def overwritten(self, table: Lookup, values: Array) -> Lookup:
        every_entry = lax.iota(jnp.int32, values.size // self.width)[:, None]
        return dataclasses.replace(
            table, flat=self.put(table.flat, self._places(table, every_entry).ravel(), values.ravel())
        )

    def _for_flagged_runs(
        self, flags: Array, size: int, work: Callable[[list[Array], Array], list[Array]], carry: list[Array]
    ) -> list[Array]:
        """Apply `work(carry, runs)` to the runs whose flag is 1, `size` at a time. The last few may be repeated."""

        def enlist(run: Array, listed: tuple[Array, Array]) -> tuple[Array, Array]:
            order, count = listed
            order = lax.dynamic_update_slice(order, run[None], [_within(count, order)], allow_negative_indices=False)
            return order, count + _entry(flags, run)[0]

        def one_subset(number: Array, carry: list[Array]) -> list[Array]:
            places = number * size + lax.iota(jnp.int32, size)
            return work(carry, stored(self.take(order, jnp.minimum(places, count - 1))))

        zero = jnp.int32(0)
        order, count = lax.fori_loop(zero, jnp.int32(self.width), enlist, (jnp.zeros_like(flags), zero))
        return lax.fori_loop(zero, (count + size - 1) // size, one_subset, carry)


class _OneRun(CpuBatch):
    """What it looks up has no axis for runs. XLA would not make vector code of arrays that end in an axis of 1."""

    def _look_up(self, table: Lookup, positions: Array) -> Array:
        return super()._look_up(table, positions)[..., 0]


def _as_bits(x: Array) -> Array:
    return x.view(f"int{8 * x.dtype.itemsize}")


def _within(position: Array, table: Array) -> Array:
    """XLA clamps every position at both ends, whatever it is promised. This one instruction lets LLVM drop those."""
    return lax.min(position.astype(jnp.uint32), jnp.uint32(len(table) - 1))


def _entry(x: Array, position: Array) -> Array:
    return lax.dynamic_slice(x, [_within(position, x)], [1], allow_negative_indices=False)


@jax.jit
def _put_one_by_one(flats: Sequence[Array], positions: Array, values: Sequence[Array]) -> list[Array]:
    """Write at the same positions in several arrays. A scatter cannot be part of one kernel."""

    def put_one(i: Array, flats: list[Array]) -> list[Array]:
        position = _entry(positions, i)
        return [
            lax.dynamic_update_slice(flat, _entry(value, i), _within(position, flat), allow_negative_indices=False)
            for flat, value in zip(flats, values, strict=True)
        ]

    # XLA removes a loop of one iteration, and then copies the tables. So a lone entry is written twice.
    count = max(len(positions), 2)
    return lax.fori_loop(0, count, put_one, list(flats), unroll=min(count // 2, 4))
