"""A run of one class of policy on one shape of environment, as graphs from which a backend makes its loop."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from imab_jax.backends.graph import build, keys
from imab_jax.backends.graph.node import Node, everything_in, inputs_of, work_of
from imab_jax.backends.graph.rewriting import needed_state, substitute, varying_carry
from imab_jax.backends.graph.tracing import trace
from imab_jax.core.checked import Fault, Faults, call
from imab_jax.core.protocols import Environment, Metric, Policy
from imab_jax.core.run import Experiment, Run
from imab_jax.metrics.built_in import ArmPulls, Regret
from imab_jax.numerics.random import Streams
from imab_jax.numerics.tally import Sum

OWN_READINGS = ("regret", "pulls", "failed", "rounds", "stopped")
LOW = " (low)"
"""A `Sum` is read as two arrays, and this ends the name of the second."""
STREAMS = Streams(*(build.placeholder(f"streams.{name}", (), np.dtype(np.uint32)) for name in Streams._fields))  # type: ignore[arg-type]


class Setting(NamedTuple):
    """Where a numeric setting comes from."""

    owner: str
    """"environment", "policy" or "metrics"."""
    leaf: int


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """The graphs' inputs are the settings, `STREAMS`, the state and `stop`. What no reading needs is left out."""

    settings: dict[Node, Setting]
    start: dict[Node, Node]
    """Each part of the state, before round 1."""
    following: dict[Node, Node]
    """Each part of the state, after a round."""
    leading: int
    """How many of the first parts decide the run. The others serve what is recorded."""
    stop: Node
    """The round to play to."""
    is_going: Node
    at_checkpoints: dict[str, Node]
    at_end: dict[str, Node]
    faults: list[Fault]
    has_fixed_gaps: bool
    """Whether regret is to come from the readings of `pulls`. Otherwise it is itself a reading."""
    run_digest: str
    """Of all the code that decides a run."""
    recording_digests: dict[str, str]
    """Of the code behind each recorded variable."""
    digest: str
    """Of everything."""

    @property
    def is_in_batches(self) -> bool:
        """Whether the program needs JAX's 64-bit mode."""
        return self.stop.dtype == np.int64

    def rewritten(self, change: Callable[[list[Node]], list[Node]]) -> Self:
        """The program with `change` applied to the outputs of each of its graphs."""
        graphs = {name: getattr(self, name) for name in ("start", "following", "at_checkpoints", "at_end")}
        changed: dict[str, Any] = {
            name: dict(zip(x, change(list(x.values())), strict=True)) for name, x in graphs.items()
        }
        return dataclasses.replace(self, is_going=change([self.is_going])[0], **changed)

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """All of them, with those inside loops."""
        graphs = self.start, self.following, self.at_checkpoints, self.at_end
        return list(everything_in([node for graph in graphs for node in graph.values()]))

    @functools.cached_property
    def operations(self) -> float:
        """How many numbers a round works out. It is infinite if the round holds a loop or a call."""
        return work_of(list(self.following.values()), ())

    @functools.cached_property
    def varying(self) -> set[Node]:
        """The nodes of a round that differ among runs. The clock does not, unless runs can stop or take batches."""
        sources = {*self.settings, STREAMS.across}
        sources |= {node for node, first in self.start.items() if not sources.isdisjoint(inputs_of([first]))}
        return varying_carry(self.is_going, self.following, sources)  # type: ignore[arg-type]

    @functools.cached_property
    def callbacks(self) -> set[str]:
        """The names of the operations by which users' code calls back to Python."""
        return {name for node in self.nodes for name in node.params.get("callbacks", ())}


def trace_program(
    environment: Environment,
    policy: Policy,
    recorded: Mapping[str, Metric],
    *,
    in_batches: bool,
    knows_gaps: bool,
    by_decisions: bool = False,
) -> Program:
    """Trace a run. The settings that are arrays become inputs, and their values are not looked at.

    Args:
        environment: like `policy` and each of `recorded`, with `with_array_settings`.
        policy: the policy.
        recorded: what to measure besides regret and pulls.
        in_batches: whether the policy repeats its pulls.
        knows_gaps: whether the environment has `fixed_gaps`.
        by_decisions: whether checkpoints count decisions in place of rounds.
    """
    settings: dict[Node, Setting] = {}
    environment, policy, recorded = (
        _as_inputs(owner, tree, settings)
        for owner, tree in [("environment", environment), ("policy", policy), ("metrics", dict(recorded))]
    )
    experiment = Experiment(environment, policy, {"regret": Regret(), "pulls": ArmPulls(), **recorded}, STREAMS)

    def begin(experiment: Experiment) -> Run:
        return _fitted(experiment).start(in_batches=in_batches)

    first = trace(begin, experiment)
    state = _as_inputs("state", first, {})
    stop = build.placeholder("stop", (), first.state.rounds.dtype)
    faults = Faults()

    def go_on(experiment: Experiment, run: Run, stop: jax.Array) -> tuple[Run, dict[str, Any], jax.Array]:
        experiment = _fitted(experiment)
        after = experiment.advance(run, faults)
        reading_faults = Faults(faults.possible)
        return after, experiment.read(run, stop, reading_faults), reading_faults.first(run.metric_failed)

    after, readings, metric_failed = trace(go_on, experiment, state, stop)
    is_going = build.apply("lt", state.decisions if by_decisions else state.state.rounds, stop)
    if by_decisions:  # Far past any horizon a run waits, so that its counts stay exact.
        is_going = build.apply("and", is_going, build.apply("lt", state.state.rounds, 2**45))
    at_end = {"failed": state.state.failed, "rounds": state.state.rounds}
    if after.state.stopped != state.state.stopped:
        is_going = build.apply("and", is_going, build.apply("not", state.state.stopped))
        at_end["stopped"] = state.state.stopped

    has_fixed_gaps = "pulls" in readings and (knows_gaps or _has_fixed_gaps(environment, state))
    at_checkpoints = _flat({"pulls": readings["pulls"]} if has_fixed_gaps else {"regret": readings["regret"]})
    at_end |= {"pulls": readings["pulls"]} if "pulls" in readings else {}
    deciding = [is_going, *at_checkpoints.values(), *at_end.values()]
    if recorded:
        at_end["failed"] = build.where(build.apply("gt", at_end["failed"], 0), at_end["failed"], metric_failed)
    for name, metric in recorded.items():
        (at_end if metric.final_only else at_checkpoints).update(_flat({name: readings[name]}))

    leaves = [list(map(_as_data, jax.tree.leaves(tree))) for tree in (state, first, after)]
    start, following = (dict(zip(leaves[0], values, strict=True)) for values in leaves[1:])
    # What no round changes is no part of the state, but a function of the settings.
    constants = {node: start[node] for node, value in following.items() if value == node}

    def resolved(nodes: Mapping[Any, Node]) -> dict[Any, Node]:
        return dict(zip(nodes, substitute(list(nodes.values()), constants), strict=True))

    following = resolved({node: value for node, value in following.items() if node not in constants})
    at_checkpoints, at_end, deciding = resolved(at_checkpoints), resolved(at_end), substitute(deciding, constants)
    outputs = [*deciding, *at_checkpoints.values(), *at_end.values()]
    leading = needed_state(deciding, following)
    parts = list(dict.fromkeys([*leading, *needed_state(outputs, following)]))

    def code_of(nodes: list[Node], parts: list[Node]) -> list[Node]:
        return [*nodes, *parts, *(start[node] for node in parts), *(following[node] for node in parts)]

    def recording_digest(name: str) -> str:
        nodes = [node for key, node in (at_checkpoints | at_end).items() if key.removesuffix(LOW) == name]
        return _digest(code_of(nodes, needed_state(nodes, following)))

    used = set(inputs_of(code_of(outputs, parts)))
    return Program(
        settings={node: setting for node, setting in settings.items() if node in used},
        start={node: start[node] for node in parts},
        following={node: following[node] for node in parts},
        leading=len(leading),
        stop=stop,
        is_going=deciding[0],
        at_checkpoints=at_checkpoints,
        at_end=at_end,
        faults=faults.possible,
        has_fixed_gaps=has_fixed_gaps,
        run_digest=_digest(code_of(deciding, leading)),
        recording_digests={name: recording_digest(name) for name in recorded},
        digest=_digest(code_of(outputs, parts), [*at_checkpoints, *at_end]),
    )


def _fitted(experiment: Experiment) -> Experiment:
    """Continuous arms have no pulls to count."""
    if call(experiment.environment, "spec").arms is not None:
        return experiment
    return experiment._replace(metrics={name: x for name, x in experiment.metrics.items() if name != "pulls"})


def _as_inputs(owner: str, tree: Any, found: dict[Node, Setting]) -> Any:
    """A tree with an input node for each array, named by its place. The nodes are added to `found`."""
    places, structure = jax.tree.flatten_with_path(tree)
    leaves = []
    for number, (path, leaf) in enumerate(places):
        if hasattr(leaf, "dtype"):
            is_key = not isinstance(leaf.dtype, np.dtype)
            if is_key and not keys.is_threefry(leaf.dtype):
                raise TypeError(f"A key that is kept must be of JAX's default kind, but {owner} has a {leaf.dtype}.")
            shape, dtype = ((*leaf.shape, 2), np.dtype(np.uint32)) if is_key else (leaf.shape, leaf.dtype)
            node = build.placeholder(owner + jax.tree_util.keystr(path), shape, dtype)
            found[node], leaf = Setting(owner, number), keys.wrap(node, leaf.dtype) if is_key else node
        leaves.append(leaf)
    return jax.tree.unflatten(structure, leaves)


def _as_data(node: Node) -> Node:
    """A key is kept as its words."""
    if not keys.is_threefry(node.dtype):
        return node
    data = keys.unwrap(node)
    # The words of a key that was made from an input are that input.
    sources = inputs_of([data])
    is_input = len(sources) == 1 and sources[0].shape == data.shape and keys.wrap(sources[0], node.dtype) == node
    return sources[0] if is_input else data


def _has_fixed_gaps(environment: Environment, run: Run) -> bool:
    arm = build.placeholder("arm", (), np.dtype(np.int32))
    gap = trace(
        lambda environment, *rest: call(environment, "gap", *rest), environment, run.state.hidden, arm, run.state.rounds
    )
    return not any(node.name.startswith("state") for node in inputs_of([gap]))


def _flat(readings: Mapping[str, Any]) -> dict[str, Node]:
    flat: dict[str, Any] = {}
    for name, reading in readings.items():
        if isinstance(reading, Sum):
            flat |= {name: reading.high, name + LOW: reading.low}
        elif isinstance(reading, Node) and isinstance(reading.dtype, np.dtype):
            flat[name] = reading
        else:
            raise TypeError(f"The `read` of the metric {name!r} must give one number or one array, but gave {reading}.")
    return flat


def _digest(nodes: Iterable[Node], names: Iterable[str] = ()) -> str:
    return hashlib.sha256(b"".join(node.digest for node in nodes) + repr(list(names)).encode()).hexdigest()
