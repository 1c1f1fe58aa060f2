"""A call that JAX can cut down to the outputs that are used.

JAX drops the parts of a user's state that nothing reads, but cannot see into a kernel to do so.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import Array
from jax.extend.core import JaxprEqn, Primitive
from jax.interpreters import ad, batching, mlir, partial_eval

from imab_jax.backends.graph.node import Node, inputs_of

Flat = Callable[..., list[Array]]


@dataclasses.dataclass(frozen=True)
class Prunable:
    """`make(outputs)` gives a function from the arrays of `inputs_of(outputs)` to theirs."""

    make: Callable[[Sequence[Node]], Flat]
    outputs: tuple[Node, ...]
    vmaps: tuple[tuple[int, frozenset[Node]], ...] = ()
    """From the innermost out, each `vmap`'s size and the inputs that it maps over their first axis."""

    def __call__(self, *arrays: Array) -> Sequence[Array]:
        # The primitive's types say nothing of how arrays are sharded.
        return _call.bind(*arrays, call=self) if jax.sharding.get_abstract_mesh().empty else self.function()(*arrays)

    def function(self) -> Flat:
        function, inputs = self.make(self.outputs), inputs_of(self.outputs)
        for size, mapped in self.vmaps:
            function = jax.vmap(function, tuple(0 if node in mapped else None for node in inputs), axis_size=size)
        return function


def _evaluate(*arrays: Array, call: Prunable) -> list[Array]:
    return call.function()(*arrays)


def _types(*_: object, call: Prunable) -> list[Any]:
    sizes = tuple(size for size, _ in reversed(call.vmaps))
    return [jax.core.ShapedArray(sizes + node.shape, node.dtype) for node in call.outputs]


def _batched(
    arrays: Sequence[Array], axes: Sequence[int | None], *, call: Prunable
) -> tuple[Sequence[Array], list[int]]:
    given = dict(zip(inputs_of(call.outputs), zip(arrays, axes, strict=True), strict=True))
    mapped = {node: jax.numpy.moveaxis(x, axis, 0) for node, (x, axis) in given.items() if axis is not None}
    call = dataclasses.replace(call, vmaps=(*call.vmaps, (len(next(iter(mapped.values()))), frozenset(mapped))))
    return call(*(mapped.get(node, x) for node, (x, _) in given.items())), [0] * len(call.outputs)


def _differentiated(arrays: Sequence[Array], tangents: Sequence[Any], *, call: Prunable) -> Any:
    return jax.jvp(call.function(), tuple(arrays), tuple(map(ad.instantiate_zeros, tangents)))


def _pruned(is_used: list[bool], *rest: Any) -> tuple[list[bool], JaxprEqn | None]:
    """Which inputs are still needed, and the equation without the others."""

    def kept(items: Sequence[Any], flags: list[bool]) -> list[Any]:
        return list(itertools.compress(items, flags))

    equation = rest[-1]  # JAX's versions differ in what comes before it.
    whole = equation.params["call"]
    call = dataclasses.replace(whole, outputs=tuple(kept(whole.outputs, is_used)))
    variables, needed = dict(zip(inputs_of(whole.outputs), equation.invars, strict=True)), inputs_of(call.outputs)
    smaller = equation.replace(
        invars=[variables[node] for node in needed], outvars=kept(equation.outvars, is_used), params={"call": call}
    )
    return [node in needed for node in variables], smaller if call.outputs else None


_call = Primitive("imab_round")
_call.multiple_results = True
_call.def_impl(_evaluate)
_call.def_abstract_eval(_types)
mlir.register_lowering(_call, mlir.lower_fun(_evaluate))
batching.primitive_batchers[_call] = _batched
ad.primitive_jvps[_call] = _differentiated
partial_eval.dce_rules[_call] = _pruned
