"""The CPU's way to play a single round, for `step` under a user's own `scan` and `vmap`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

from imab_jax.backends.batch import Batch, Lookup, Value
from imab_jax.backends.cpu.batch import MASKED_ENTRIES, CpuBatch
from imab_jax.backends.cpu.hints import as_one_kernel, stored
from imab_jax.backends.cpu.pruning import Flat, Prunable
from imab_jax.backends.graph import build
from imab_jax.backends.graph.node import Node, everything_in, inputs_of
from imab_jax.backends.graph.tracing import trace

Output = TypeVar("Output")


def fast_on_a_cpu(function: Callable[..., Output], *arguments: Any) -> Output:
    """`function(*arguments)`, as one kernel for one run, and with runs on the last axis under `vmap`.

    On other devices, under differentiation or `disable_jit`, and if it has a library's call, it is the plain function.
    """
    if jax.config.jax_disable_jit:  # type: ignore[attr-defined]
        return function(*arguments)
    leaves, structure = jax.tree.flatten(arguments)
    inputs = [build.placeholder(str(i), x.shape, x.dtype) for i, x in enumerate(leaves)]
    outputs, output_structure = jax.tree.flatten(trace(function, *jax.tree.unflatten(structure, inputs)))
    computed = list(dict.fromkeys(node for node in outputs if node.op != "input"))
    nodes = list(everything_in(computed))
    if any(node.op == "call" or not isinstance(node.dtype, np.dtype | None) for node in nodes):
        return function(*arguments)
    given = dict(zip(inputs, leaves, strict=True))

    def make(wanted: Sequence[Node]) -> Flat:
        used = inputs_of(wanted)

        def plain(*arrays: Array) -> list[Array]:
            values = {node: _blank_like(node) for node in inputs} | dict(zip(used, arrays, strict=True))
            results = jax.tree.leaves(function(*jax.tree.unflatten(structure, list(values.values()))))
            return [results[outputs.index(node)] for node in wanted]

        fast = jax.custom_jvp(_specialised(plain, used, wanted))
        fast.defjvp(functools.partial(jax.jvp, plain))
        return fast

    results = Prunable(make, tuple(computed))(*(given[node] for node in inputs_of(computed)))
    values = given | dict(zip(computed, results, strict=True))
    return jax.tree.unflatten(output_structure, [values[node] for node in outputs])


def _blank_like(node: Node) -> Array:
    return jnp.zeros(node.shape, node.dtype)


def _specialised(plain: Flat, inputs: Sequence[Node], outputs: Sequence[Node]) -> Flat:
    def alone(arrays: Sequence[Array]) -> list[Array]:
        batch = CpuBatch(1)
        values = batch.evaluate(outputs, dict(zip(inputs, arrays, strict=True)))
        return [batch.as_array(x).reshape(node.shape) for node, x in zip(outputs, values, strict=True)]

    def kernel(*arrays: Array) -> list[Array]:
        # XLA would copy a constant into the kernel, and then abort because the argument is unused.
        return as_one_kernel(alone)(lax.optimization_barrier(arrays))

    @custom_vmap
    def one_run(*arrays: Array) -> list[Array]:
        return lax.platform_dependent(*arrays, cpu=kernel, default=plain)

    @one_run.def_vmap
    def many_runs(runs: int, has_runs: list[bool], *arrays: Array) -> tuple[list[Array], list[bool]]:
        def together(*arrays: Array) -> list[Array]:
            batch = _RunsFirst(runs)
            given = {
                node: batch.taken(node, x) if has else x for node, x, has in zip(inputs, arrays, has_runs, strict=True)
            }
            return list(map(batch.handed_back, outputs, batch.evaluate(outputs, given)))

        mapped = jax.vmap(plain, tuple(0 if has else None for has in has_runs))
        return lax.platform_dependent(*arrays, cpu=together, default=mapped), [True] * len(outputs)

    return lambda *arrays: one_run(*arrays)


class _RunsFirst(CpuBatch):
    """Takes and gives arrays with runs on their first axis. Large ones stay so, and are changed in place."""

    put, _loop = Batch.put, Batch._loop

    def taken(self, node: Node, array: Array) -> Value:
        if node.size <= MASKED_ENTRIES or node.size * self.width >= 2**31:
            return stored(jnp.moveaxis(array, 0, -1))
        return Lookup(array.ravel(), node.size * lax.iota(jnp.int32, self.width), 1, node.shape, is_private=True)

    def handed_back(self, node: Node, value: Value) -> Array:
        if isinstance(value, Lookup):
            return value.flat.reshape(self.width, *node.shape)
        return jnp.moveaxis(self.for_each_run(node, value), -1, 0)

    def gathered(self, table: Lookup) -> Array:
        if table.stride > 1:
            return super().gathered(table)
        return self._once(table, 0, lambda: jnp.moveaxis(table.flat.reshape(self.width, *table.shape), 0, -1))
