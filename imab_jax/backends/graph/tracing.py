"""From a JAX function to a graph. An operation with no rule here stays a call to JAX, so any function can be traced."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, jaxpr_as_fun, jaxprs_in_params

from imab_jax.backends.graph import build, indexing, keys, reductions
from imab_jax.backends.graph.node import Node, work_of
from imab_jax.backends.graph.rewriting import updates_between
from imab_jax.numerics.elementary import turned_nan

_ELEMENTWISE = frozenset(
    """add sub mul mulhi div rem neg abs sign min max floor ceil round nextafter is_finite select_n
    eq ne lt le gt ge and or xor not clz population_count shift_left shift_right_arithmetic shift_right_logical
    square integer_pow pow sqrt rsqrt cbrt exp exp2 expm1 log log1p logistic erf erfc erf_inv lgamma digamma
    sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh""".split()
)
_REDUCTIONS = {f"reduce_{name}": name for name in ("max", "min", "and", "or", "xor")}
_REDUCTIONS |= {"reduce_sum": "add", "reduce_prod": "mul"}
_CUMULATIVE = {"cumsum": "add", "cumprod": "mul", "cummax": "max", "cummin": "min"}
_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint")
_LARGEST_PRODUCT = 2**18
"""A product of matrices with more terms than this is left to XLA's library."""
_CHEAP_BRANCH = 256
"""A branch of no more work than this costs less than asking whether any run needs it."""


def trace(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function`'s outputs as a tree of nodes. Its arguments are trees, in which nodes stand for traced arrays."""
    leaves, structure = jax.tree.flatten(arguments)
    nodes = [leaf for leaf in leaves if isinstance(leaf, Node)]

    def on_arrays(*arrays: jax.Array) -> Any:
        remaining = iter(arrays)
        return function(*jax.tree.unflatten(structure, [next(remaining) if isinstance(x, Node) else x for x in leaves]))

    # JAX remembers its trace of a function. This one is new, so it looks at globals and helpers again.
    types = [jax.ShapeDtypeStruct(node.shape, node.dtype) for node in nodes]
    program, shapes = jax.make_jaxpr(on_arrays, return_shape=True)(*types)
    # A graph keeps only what its outputs need, and so would lose a `jax.debug.print`.
    if callbacks := sorted({name for name in _primitives(program.jaxpr) if "callback" in name or "debug" in name}):
        params = {"name": "program", "program": program, "callbacks": callbacks}
        outputs = build.items(build.make("call", nodes, (), None, jaxpr_as_fun(program), **params), program.out_avals)
    else:
        outputs = _inline(program, nodes)
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


def _primitives(program: Jaxpr) -> Iterator[str]:
    for equation in program.eqns:
        yield equation.primitive.name
        for inner in jaxprs_in_params(equation.params):
            yield from _primitives(inner)


def _inline(program: Any, inputs: Sequence[Node]) -> list[Node]:
    jaxpr, constants = (program.jaxpr, program.consts) if isinstance(program, ClosedJaxpr) else (program, [])
    nodes = dict(zip(jaxpr.invars, inputs, strict=True))
    nodes |= {variable: _constant(x, variable.aval) for variable, x in zip(jaxpr.constvars, constants, strict=True)}

    def node_of(atom: Any) -> Node:
        return _constant(atom.val, atom.aval) if isinstance(atom, Literal) else nodes[atom]

    for equation in jaxpr.eqns:
        outputs = _translate(equation, list(map(node_of, equation.invars)))
        nodes.update(zip(equation.outvars, outputs, strict=True))
    return list(map(node_of, jaxpr.outvars))


# JAX hands back the same program for each call of a jitted function, and users' code is traced at every `simulate`.
_inline_once = functools.lru_cache(maxsize=4096)(_inline)


def _constant(value: Any, kind: Any) -> Node:
    if not jnp.issubdtype(kind.dtype, jax.dtypes.prng_key):
        return build.constant(value, kind.dtype)
    data, impl = build.constant(jax.random.key_data(value)), jax.random.key_impl(value)
    call = build.make("call", [data], (), None, lambda x: [jax.random.wrap_key_data(x, impl=impl)], name=str(impl))
    return build.items(call, [kind])[0]


def _translate(equation: JaxprEqn, inputs: list[Node]) -> Sequence[Node]:
    primitive, params = equation.primitive, equation.params
    kinds: list[Any] = [variable.aval for variable in equation.outvars]
    bind = functools.partial(primitive.bind, **params)
    if (outputs := _control_flow(primitive.name, inputs, params, kinds)) is not None:
        return outputs
    if all(not kind.size and isinstance(kind.dtype, np.dtype) for kind in kinds):
        return [build.constant(np.zeros(kind.shape), kind.dtype) for kind in kinds]
    if primitive.name == "concatenate" or all(x.size for x in (*inputs, *kinds)):
        keeps_width = primitive.name == "bitcast_convert_type" and inputs[0].shape == kinds[0].shape
        if primitive.name in _ELEMENTWISE or keeps_width:
            return [build.elementwise(primitive.name, bind, inputs, kinds[0].dtype, **params)]
        for rule in (_rearrangement, _arithmetic, _randomness):
            if (found := rule(primitive.name, inputs, params, kinds[0])) is not None:
                return [found] if isinstance(found, Node) else found
    function = bind if primitive.multiple_results else lambda *values: [bind(*values)]
    return build.items(build.make("call", inputs, (), None, function, name=primitive.name, params=params), kinds)


def _rearrangement(name: str, inputs: list[Node], params: Any, kind: Any) -> Node | list[Node] | None:
    match name, inputs:
        case "iota", []:
            along = [size if axis == params["dimension"] else 1 for axis, size in enumerate(kind.shape)]
            return build.broadcast(build.constant(np.arange(max(along)).reshape(along), kind.dtype), kind.shape)
        case "broadcast_in_dim", [x]:
            sizes = dict(zip(params["broadcast_dimensions"], x.shape, strict=True))
            along = [sizes.get(axis, 1) for axis in range(len(kind.shape))] if x.size > 1 else []
            return build.broadcast(build.reshape(x, along), kind.shape)
        case "reshape" | "squeeze", [x] if name == "squeeze" or params["dimensions"] is None:
            return build.reshape(x, kind.shape)
        case "slice", [x] if set(params["strides"] or []) <= {1}:
            return build.window(x, params["start_indices"], kind.shape)
        case "transpose", [x]:
            return build.transpose(x, params["permutation"])
        case "concatenate", _:
            return build.concatenate(inputs, params["dimension"])
        case "stack", _:
            return build.stack(inputs, params["axis"])
        case "unstack", [x]:
            return [build.row(x, i, params["axis"]) for i in range(x.shape[params["axis"]])]
        case "split", [x]:
            starts = np.cumsum([0, *params["sizes"]])
            return [build.part(x, starts[i], size, params["axis"]) for i, size in enumerate(params["sizes"])]
        case "copy" | "stop_gradient", [x]:
            return x
        case "optimization_barrier", _:
            return [build.make("barrier", [x], x.shape, x.dtype) for x in inputs]
        case "dynamic_slice", [table, *starts]:
            return indexing.dynamic_slice(table, starts, kind.shape)
        case "dynamic_update_slice", [table, values, *starts]:
            return indexing.dynamic_update_slice(table, values, starts)
        case "gather", [table, indices] if isinstance(table.dtype, np.dtype):
            return indexing.gather(table, indices, kind.shape, params)
        case _, [table, indices, values] if name in indexing.SCATTERS:
            return indexing.scatter(name, table, indices, values, params)
    return None


def _arithmetic(name: str, inputs: list[Node], params: Any, kind: Any) -> Node | None:
    match name, inputs:
        case "convert_element_type", [x] if isinstance(kind.dtype, np.dtype):
            return build.convert(x, kind.dtype)
        case "clamp", [low, x, high]:
            return build.apply("min", build.apply("max", x, low), high)
        case _, [x] if name in _REDUCTIONS:
            return reductions.reduce(_REDUCTIONS[name], x, params["axes"])
        case _, [x] if name in _CUMULATIVE and not params["reverse"]:
            return reductions.cumulative(_CUMULATIVE[name], x, params["axis"])
        case "argmax" | "argmin", [x]:
            return reductions.position_of(name.removeprefix("arg"), x, params["axes"][0], kind.dtype)
        case "dot_general", [left, right] if kind.dtype != bool:
            summed, shared = params["dimension_numbers"]
            if kind.size * math.prod(left.shape[axis] for axis in summed[0]) <= _LARGEST_PRODUCT:
                return build.reshape(reductions.product(left, right, summed, shared, kind.dtype), kind.shape)
    return None


def _randomness(name: str, inputs: list[Node], params: Any, kind: Any) -> Node | None:
    if name == "random_wrap" and keys.is_threefry(kind.dtype):
        return keys.wrap(inputs[0], kind.dtype)
    if not inputs or not keys.is_threefry(inputs[0].dtype):
        return None
    is_default = jax.threefry_partitionable.value  # JAX's older way to number the counters gives other bits.
    match name:
        case "random_unwrap":
            return keys.unwrap(inputs[0])
        case "random_fold_in":
            return keys.fold_in(*inputs)
        case "random_split" if is_default:
            return keys.split(inputs[0], params["shape"])
        case "random_bits" if is_default and params["bit_width"] == 32 and params.get("num_streams", 1) == 1:
            return keys.bits(inputs[0], params["shape"])
    return None


def _control_flow(name: str, inputs: list[Node], params: Any, kinds: list[Any]) -> Sequence[Node] | None:
    if name == "jit" and params["name"] == "turned_nan":
        return [trace(turned_nan.__wrapped__, *(_written_entries(*inputs) or inputs))]  # type: ignore[attr-defined]
    if name in _CALLS:
        return _inline_once(params.get("jaxpr") or params["call_jaxpr"], tuple(inputs))
    if name == "while":
        return _while(inputs, params)
    if name == "scan" and params["length"] and all(isinstance(kind.dtype, np.dtype) for kind in kinds):
        return _scan(inputs, params, kinds)
    if name == "cond" and not params.get("branches_platforms"):
        return _switch(inputs[0], params["branches"], inputs[1:])
    return None


def _while(inputs: list[Node], params: Any) -> list[Node]:
    tested, count = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

    def body(fixed: list[Node], carry: list[Node]) -> tuple[Node, list[Node]]:
        (going,) = _inline(params["cond_jaxpr"], fixed[:tested] + carry)
        return going, _inline(params["body_jaxpr"], fixed[tested:] + carry)

    return build.loop(inputs[:count], inputs[count:], body) if inputs[count:] else []


def _scan(inputs: list[Node], params: Any, kinds: list[Any]) -> list[Node]:
    """A loop with a counter, which reads a row of each sequence and writes a row of each result."""
    step, length = params["jaxpr"], params["length"]
    # JAX's versions differ in how they say which argument is which, but a sequence always has one more axis.
    carried = sum(kind.shape == inner.shape for kind, inner in zip(kinds, step.out_avals, strict=True))
    whole = sum(x.shape == inner.shape for x, inner in zip(inputs, step.in_avals, strict=True))
    constants, zero = whole - carried, build.constant(0, np.int32)

    def body(fixed: list[Node], carry: list[Node]) -> tuple[Node, list[Node]]:
        counter, *carry = carry
        place = build.apply("sub", build.constant(length - 1, np.int32), counter) if params["reverse"] else counter
        rows = [
            build.reshape(indexing.dynamic_slice(x, [place], (1, *x.shape[1:])), x.shape[1:]) for x in fixed[constants:]
        ]
        outputs = _inline(step, fixed[:constants] + carry[:carried] + rows)
        results = [
            indexing.dynamic_update_slice(table, build.reshape(x, (1, *x.shape)), [place])
            for table, x in zip(carry[carried:], outputs[carried:], strict=True)
        ]
        return build.apply("lt", counter, length), [build.apply("add", counter, 1), *outputs[:carried], *results]

    blanks = [build.blank(kind.shape, kind.dtype) for kind in kinds[carried:]]
    fixed, carry = inputs[:constants] + inputs[whole:], [zero, *inputs[constants:whole], *blanks]
    if 0 < params["unroll"] < length:
        return build.loop(fixed, carry, body)[1:]
    for _ in range(length):
        carry = body(fixed, carry)[1]
    return carry[1:]


def _switch(choice: Node, branches: Sequence[Any], operands: list[Node]) -> list[Node]:
    """The cheapest branch is always taken, unless it loops. Each other replaces the outputs where it is chosen."""
    if choice.op == "constant":
        return _inline(branches[choice.params["value"]], operands)
    results = [_inline(branch, operands) for branch in branches]
    costs = [work_of(outputs, set(operands)) for outputs in results]
    order = np.argsort(costs, kind="stable").tolist()
    outputs = results[order[0]]
    if costs[order[0]] == math.inf and all(isinstance(x.dtype, np.dtype) for x in outputs):
        outputs = [build.blank(x.shape, x.dtype) for x in outputs]
    else:
        del order[0]
    for number in order:
        is_chosen = build.apply("eq", choice, number)
        if costs[number] <= _CHEAP_BRANCH:
            outputs = [build.where(is_chosen, *pair) for pair in zip(results[number], outputs, strict=True)]
        else:
            outputs = _replaced_if(is_chosen, branches[number], operands, outputs)
    return outputs


def _replaced_if(condition: Node, branch: Any, operands: list[Node], outputs: list[Node]) -> list[Node]:
    """A loop of one iteration or none. A branch that changes an operand which the other hands on does so in place."""

    def body(fixed: list[Node], carry: list[Node]) -> tuple[Node, list[Node]]:
        carried = dict(zip(outputs, carry[1:], strict=True))
        arguments = [carried.get(operand, inside) for operand, inside in zip(operands, fixed, strict=True)]
        return carry[0], [build.constant(False), *_inline(branch, arguments)]

    return build.loop(operands, [condition, *outputs], body, at_most_once=True)[1:]


def _written_entries(new: Node, old: Node) -> list[Node] | None:
    """The entries that some writes changed, after and before. `numerics.elementary.turned_nan` needs no others."""
    updates = updates_between(new, old)
    if not updates or any(node.op != "write" for node in updates):
        return None
    after, before = [node.inputs[2] for node in updates], [build.read(old, node.inputs[1]) for node in updates]
    return [build.concatenate([build.reshape(x, [x.size]) for x in side]) for side in (after, before)]
