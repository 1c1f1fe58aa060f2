"""The loop for any program on any device: a `scan` of fixed length over a round that is batched for all runs."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import ClassVar

from jax import Array, lax

from imab_jax.backends.accelerator.backend import AcceleratorBackend, Stretch
from imab_jax.backends.accelerator.in_cells import RoundInCells
from imab_jax.backends.accelerator.packing import packed
from imab_jax.backends.batch import Batch, Value
from imab_jax.backends.graph import build
from imab_jax.backends.graph.node import Node, in_order
from imab_jax.backends.graph.rewriting import updates_between, writes_between
from imab_jax.backends.graph.stalling import with_fixed_work
from imab_jax.backends.loop import Layout
from imab_jax.backends.program import Program

_STEPS_IN_A_STRETCH, _STEPS_IN_A_PASS = 64, 512
"""A stop can waste the rest of a stretch, and the host is asked once in a pass whether to go on."""
_MOST_CELLS = 12
_MOST_CELLS_IN_STATE, _MOST_CELLS_IN_SHORT_ARRAYS, _SHORT = 24, 36, 4
"""XLA gives a kernel at most 96 arrays, and each cell of the state is both an input and an output. Near that limit,
splitting saves launches only if the arrays are short."""
_SMALL_ROUND = 1500
"""In nodes. Four such rounds are unrolled to share kernels. Larger ones compile slowly and go in pairs, the fewest
for which XLA need not copy what a round both reads and replaces."""


class PortableBackend(AcceleratorBackend):
    """`Batched` keeps its loops. A batch's draw is a chain of them, and a run makes few decisions."""

    name: ClassVar[str] = "portable"

    def prepared(self, program: Program) -> Program:
        if program.is_in_batches:
            return program
        following = with_fixed_work(program.is_going, program.following)
        start = {node: program.start.get(node) or build.blank(node.shape, node.dtype) for node in following}
        program = dataclasses.replace(program, start=start, following=following)
        largest = _largest_split(program)
        return packed(program, [node for node in start if node.size > largest])

    @property
    def rounds_in_a_pass(self) -> int:
        return 1 if self.program.is_in_batches else _STEPS_IN_A_PASS

    @property
    def stretches_in_a_pass(self) -> int:
        return max(self.rounds_in_a_pass // _STEPS_IN_A_STRETCH, 1)

    def stretch(self, layout: Layout, fixed: dict[Node, Value]) -> Stretch:
        program, batch = self.program, Batch(layout.width)

        def to_the_stop(state: list[Array], stop: Array) -> list[Array]:
            given = {**fixed, **dict(zip(program.start, state, strict=True)), program.stop: stop}
            return batch.repeat(program.is_going, program.following, given)

        if program.is_in_batches:
            return to_the_stop
        largest = _largest_split(program)
        in_cells = RoundInCells(
            program, _MOST_CELLS, lambda x: x.size > (largest if x in program.start else _MOST_CELLS)
        )
        constant, following = in_cells.split(batch, fixed), in_cells.following
        # A CPU has no launches to save, and would repeat the earlier rounds' work for each output.
        unroll = 1 if self.platform == "cpu" else 4 if len(in_order(following.values())) <= _SMALL_ROUND else 2

        def stretch(state: list[Array], stop: Array) -> list[Array]:
            given = constant | in_cells.split(batch, {program.stop: stop})

            def step(parts: list[Array], _: None) -> tuple[list[Array], None]:
                return _after(batch, following, given | dict(zip(following, parts, strict=True))), None

            first = in_cells.split(batch, dict(zip(program.start, state, strict=True)))
            parts = [batch.as_array(first[node]) for node in following]
            parts, _ = lax.scan(step, parts, length=_STEPS_IN_A_STRETCH, unroll=unroll)
            return in_cells.joined(dict(zip(following, parts, strict=True)))

        return stretch


def _largest_split(program: Program) -> int:
    """The size up to which the state's arrays are split into cells."""
    sizes = [node.size for node in program.start if 1 < node.size <= _MOST_CELLS]
    limit = _MOST_CELLS_IN_SHORT_ARRAYS if max(sizes, default=0) <= _SHORT else _MOST_CELLS_IN_STATE
    return _MOST_CELLS if sum(sizes) <= limit else 1


def _after(batch: Batch, following: Mapping[Node, Node], given: dict[Node, Value]) -> list[Array]:
    """The state after a step. All else is computed before any table is written, or XLA would copy the table."""
    updates = {new: updates_between(new, old) for old, new in following.items() if old.shape}
    if writes := [write for old, new in following.items() if old.shape for write in writes_between(new, old)]:
        written = [piece for write in writes for operand in write.inputs[1:] for piece in _pieces(operand)]
        needed = list(dict.fromkeys([*written, *(node for node in following.values() if not updates.get(node))]))
        values = map(batch.as_array, batch.evaluate(needed, given))
        given = given | dict(zip(needed, lax.optimization_barrier(list(values)), strict=True))
    after = batch.evaluate(list(following.values()), given)
    return list(map(batch.for_each_run, following.values(), after))


def _pieces(node: Node) -> Sequence[Node]:
    """The values that a node only joins. The scatter can do that itself."""
    return [x for source in node.inputs for x in _pieces(source)] if node.op in ("reshape", "concatenate") else [node]
