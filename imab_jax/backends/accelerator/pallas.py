"""One kernel for thousands of rounds, with a run in each thread. Small arrays stay in its registers."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from imab_jax.backends.accelerator.backend import AcceleratorBackend, Stretch
from imab_jax.backends.accelerator.in_cells import RoundInCells
from imab_jax.backends.batch import Batch, Lookup, Value
from imab_jax.backends.graph import build
from imab_jax.backends.graph.node import Node, in_order
from imab_jax.backends.graph.rewriting import writes_between
from imab_jax.backends.graph.stalling import with_fixed_work
from imab_jax.backends.loop import Layout
from imab_jax.backends.program import Program

_ROUNDS_IN_A_LAUNCH = 4096
_MOST_CELLS_IN_REGISTERS, _MOST_CELLS, _MOST_NODES = 16, 256, 20_000
_THREADS_IN_A_BLOCK = 128
_OLDEST_JAX = (0, 12)
OPERATIONS = frozenset(
    """add sub mul mulhi div rem neg abs sign min max floor ceil select_n convert_element_type bitcast_convert_type
    eq ne lt le gt ge and or xor not shift_left shift_right_arithmetic shift_right_logical threefry
    square integer_pow pow sqrt rsqrt exp exp2 expm1 log log1p erf sin cos tanh""".split()
)
"""The elementwise functions that a kernel can hold."""


class Threads(Protocol):
    """What the kernel's body needs of a device. Each array has an entry for each thread."""

    def runs(self) -> Array:
        """Each thread's place in the tile."""

    def load(self, table: Any, positions: Array) -> Array: ...

    def store(self, table: Any, positions: Array, values: Array) -> None: ...

    def apply(self, node: Node, values: Sequence[Array]) -> Array:
        """An elementwise function."""


class _Memory(NamedTuple):
    """Where each run's copy of an array lies, as in a `Lookup`."""

    table: Any
    starts: Any
    stride: int


class PallasBackend(AcceleratorBackend):
    """On a CPU the same body runs as plain JAX, which is how it is tested."""

    name: ClassVar[str] = "pallas"

    def __init__(self, program: Program, platform: str) -> None:
        if program.is_in_batches or program.is_going in program.varying:
            raise ValueError("its runs do not all play the same number of rounds")
        super().__init__(program, platform)
        self.round = RoundInCells(self.program, _MOST_CELLS, lambda node: node.size > _MOST_CELLS_IN_REGISTERS)
        _check_fit(self.round)
        if platform != "cpu" and jax.__version_info__ < _OLDEST_JAX:
            raise ValueError(f"the kernel needs JAX {'.'.join(map(str, _OLDEST_JAX))} or later, not {jax.__version__}")

    def prepared(self, program: Program) -> Program:
        """A thread takes both sides of a branch, which the graph holds as a loop of one iteration or none."""
        if not all(node.params["at_most_once"] for node in program.nodes if node.op == "loop"):
            return program
        return dataclasses.replace(program, following=with_fixed_work(build.constant(True), program.following))

    @property
    def rounds_in_a_pass(self) -> int:
        return _ROUNDS_IN_A_LAUNCH

    def width(self, runs: int, memory: int | None) -> int:
        if (width := super().width(runs, memory)) < _THREADS_IN_A_BLOCK:
            raise ValueError(
                f"The device's memory holds fewer than the {_THREADS_IN_A_BLOCK} runs that a kernel needs."
            )
        return width

    def stretch(self, layout: Layout, fixed: dict[Node, Value]) -> Stretch:
        program, batch = self.program, Batch(layout.width)

        def in_memory(node: Node, value: Value) -> _Memory:
            if not isinstance(value, Lookup):
                value = batch.as_lookup(node, batch.for_each_run(node, value))
            # A kernel has no way to load a boolean.
            table = value.flat.astype(jnp.int32) if node.dtype == bool else value.flat
            return _Memory(jax.new_ref(table), None if value.is_private else jax.new_ref(value.starts), value.stride)

        def stretch(state: list[Array], stop: Array) -> list[Array]:
            given = {**fixed, **dict(zip(program.start, state, strict=True))}
            rounds = jnp.minimum(stop - batch.as_array(given[program.at_end["rounds"]])[:1], _ROUNDS_IN_A_LAUNCH)
            memory = {node: in_memory(node, given[node]) for node in self.round.forms if node in given}
            count = jax.new_ref(rounds)
            self._launch(lambda threads: self._play(threads, memory, count[0]), layout.width)
            pairs = zip(program.start, state, strict=True)
            return [jax.freeze(memory[node].table).reshape(x.shape).astype(x.dtype) for node, x in pairs]

        return stretch

    def _launch(self, body: Callable[[Threads], None], width: int) -> None:
        if self.platform == "cpu":
            return body(_PlainThreads(width))
        from imab_jax.backends.accelerator import mosaic  # It takes a second to import, and needs the CUDA plugin.

        return mosaic.launch(body, width // _THREADS_IN_A_BLOCK, _THREADS_IN_A_BLOCK)

    def _play(self, threads: Threads, memory: Mapping[Node, _Memory], rounds: Array) -> None:
        """The kernel's body: load the cells, play the rounds, and store the cells."""
        runs, following = threads.runs(), self.round.following
        starts = {node: runs if x.starts is None else threads.load(x.starts, runs) for node, x in memory.items()}

        def load(array: Node, position: Array | int) -> Array:
            loaded = threads.load(memory[array].table, starts[array] + position * memory[array].stride)
            return loaded != 0 if array.dtype == bool else loaded

        def store(array: Node, position: Array | int, values: Array) -> None:
            table, _, stride = memory[array]
            threads.store(table, starts[array] + position * stride, values.astype(table.dtype))

        homes = {
            cell: (array, position)
            for array, form in self.round.forms.items()
            for position, cell in enumerate([] if isinstance(form, Node) else form.flat)
        }
        constant = {cell: load(*homes[cell]) for cell in self.round.fixed if cell in homes}
        cells = [cell for cell in following if cell in homes]
        writes = [(x, write) for x, after in following.items() if x not in homes for write in writes_between(after, x)]
        needed = [*(following[cell] for cell in cells), *(x for _, write in writes for x in write.inputs[1:])]

        def one_round(_: Array, state: list[Array]) -> list[Array]:
            values = constant | dict(zip(cells, state, strict=True))
            for node in in_order(needed, values.keys() | memory.keys()):
                if node.op == "constant":
                    values[node] = jnp.full(runs.shape, node.params["value"].item(), node.dtype)
                elif node.op == "read":
                    values[node] = load(node.inputs[0], values[node.inputs[1]])
                else:
                    values[node] = threads.apply(node, [values[source] for source in node.inputs])
            for table, write in writes:
                store(table, *(values[x] for x in write.inputs[1:]))
            return [values[following[cell]] for cell in cells]

        state = lax.fori_loop(jnp.int32(0), rounds, one_round, [load(*homes[cell]) for cell in cells])
        for cell, value in zip(cells, state, strict=True):
            store(*homes[cell], value)


class _PlainThreads(NamedTuple):
    width: int

    def runs(self) -> Array:
        return jnp.arange(self.width, dtype=jnp.int32)

    def load(self, table: Any, positions: Array) -> Array:
        return table[positions]

    def store(self, table: Any, positions: Array, values: Array) -> None:
        table[positions] = values

    def apply(self, node: Node, values: Sequence[Array]) -> Array:
        assert node.function
        return node.function(*values)


def _check_fit(round_: RoundInCells) -> None:
    """Raise the cause, unless a round is arithmetic on scalars, with reads and writes of single entries."""
    nodes = in_order(round_.following.values())
    if any(node.op == "loop" for node in nodes):
        raise ValueError("its round holds a loop, such as a solver or a draw by rejection")
    for node in nodes:
        if node.op == "call" or (node.op == "map" and node.name not in OPERATIONS):
            raise ValueError(f"its round uses {node.name}")
        if node.name == "rem" and node.dtype.kind == "f":
            raise ValueError("its round takes a remainder of floats")
    for node in nodes:
        is_a_table = node.op == "input" or (node.op == "write" and not node.inputs[1].shape)
        if (node.shape and not is_a_table) or (node.op == "read" and node.inputs[0].op != "input"):
            raise ValueError(
                f"its round works on a whole array of {max(x.size for x in (node, *node.inputs)):,} numbers"
            )
        if node.dtype not in (np.float32, np.int32, np.uint32, bool) or len(node.inputs) > 3:
            raise ValueError(f"its round has a {node.name} of {len(node.inputs)} values that gives {node.dtype}")
    if len(nodes) > _MOST_NODES:
        raise ValueError(f"its round has {len(nodes):,} operations, and the limit is {_MOST_NODES:,}")
