"""Which values a CPU should store, and which it should compute inside the loop that uses them.

XLA makes one machine loop for each stored array, and copies into it all the arithmetic back to other stored arrays.
So a value that two loops use is computed twice, unless it is stored too.
"""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from imab_jax.backends.graph.node import Node, in_order

_VIEWS = ("constant", "reshape", "broadcast", "slice", "transpose")
_CHEAP = ("convert_element_type", "add", "sub", "and", "or", "not", "eq", "ne", "lt", "le", "gt", "ge")
_SLOW = dict.fromkeys(["exp", "expm1", "log", "log1p", "erf_inv", "erf", "tanh", "logistic", "pow", "digamma"], 70)
_CYCLES = _SLOW | {
    "div": 12,
    "sqrt": 15,
    "mul": 3,
    "mulhi": 10,
    "threefry": 50,
    "select_n": 1,
    "bitcast_convert_type": 0,
}
_LONGEST_CHAIN = 70
"""In cycles. A processor overlaps a loop's iterations only if each is short, so longer chains are cut in two."""


class _Use(NamedTuple):
    """One place in one machine loop that asks for a value."""

    route: tuple[Node, ...]
    """The loop's own array, and then each slice or broadcast on the way to the value."""
    times: int
    """How many entries it asks for."""


def plan(
    outputs: Sequence[Node], given: Container[Node], varying: set[Node], width: int, decided: Mapping[Node, bool]
) -> dict[Node, bool]:
    """Whether to store each node behind the outputs. What is `decided` stays so."""

    def entries(node: Node) -> int:
        return node.size * (width if node in varying else 1)

    order, results = in_order(outputs, given), set(outputs)
    # A table that is computed as it is flattened compiles to scalar code.
    indexing = {source for node in order if node.op in ("read", "write") for source in node.inputs[:2]}
    indexing |= {source for node in order if node.op == "loop" for source in node.inputs if source.shape}
    uses: dict[Node, set[_Use]] = defaultdict(set)
    chains: dict[Node, int] = defaultdict(int)  # The longest latency from each node to the end of a loop.
    is_stored = dict(decided)
    for node in reversed(order):
        own = _Use((node,), entries(node))
        uses[node] |= {own} if node in results else set()
        repeats = sum(use.times for use in uses[node]) / max(entries(node), 1)
        ends_a_chain = chains[node] > _LONGEST_CHAIN and node in varying and node.dtype != bool
        is_wanted = node in indexing or ends_a_chain or _is_a_partial_sum(node, uses[node])
        is_stored.setdefault(node, _is_worth_storing(node, repeats, is_wanted=is_wanted))
        asked, chain = ({own}, 0) if is_stored[node] else (uses[node], chains[node])
        for source in node.inputs:
            if node.op not in ("map", *_VIEWS):  # The others take whole arrays.
                uses[source].add(_Use((source, *[node] * (node.op != "read")), entries(source)))
                continue
            is_moved = node.op != "reshape" and entries(source) != entries(node)
            uses[source] |= {use._replace(route=(*use.route, node)) for use in asked} if is_moved else asked
            chains[source] = max(chains[source], chain + _latency(node))
    return is_stored


def _is_a_partial_sum(node: Node, uses: set[_Use]) -> bool:
    """Whether it joins slices of computed terms, and is then sliced. XLA would not fuse so many terms in one loop."""
    has_terms = any(x.op == "slice" and x.inputs[0].op in ("map", "transpose") for x in node.inputs)
    return has_terms and all(use.route[-1].op == "slice" for use in uses)


def _latency(node: Node) -> int:
    """Roughly how many cycles pass before an operation's result can be used."""
    return _CYCLES.get(node.name, 3 if node.dtype in ("float32", "float64") else 1) if node.op == "map" else 0


def _is_worth_storing(node: Node, repeats: float, *, is_wanted: bool) -> bool:
    if node.op != "map":
        return node.op in ("barrier", "concatenate") or (node.op == "write" and repeats > 1)
    # A cheap function of one array is best repeated, with that array stored in its place.
    is_cheap = node.name in _CHEAP and sum(source.op != "constant" for source in node.inputs) == 1
    return is_wanted or (repeats > (4 if is_cheap else 1) and node.name != "bitcast_convert_type")
