"""Figures of a result. Select part of one with `result.sel(...)` to draw less."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from imab_jax.bounds.lower import has_lower_bound, lower_bound, minimax_rate
from imab_jax.sweep.result import instance_of, with_all_dimensions

__all__ = ["distribution", "panels", "pulls", "regret"]

_LONGEST_LEGEND = 20


def regret(
    result: xr.Dataset,
    ax: Axes | None = None,
    *,
    band: tuple[float, float] = (0.05, 0.95),
    colors: dict[str, Any] | None = None,
    minimax: bool = False,
) -> Axes:
    """Mean regret against time, with a band between two quantiles of the runs and the lower bound's asymptote.

    Args:
        result: from `simulate`.
        ax: where to draw; a new figure by default.
        band: the quantiles.
        colors: a colour for each curve's label, in place of matplotlib's cycle.
        minimax: whether to add the guide line √(Kt). A replayed table always has it.
    """
    result, ax = with_all_dimensions(result), _axes(ax)
    t = result["t"].values
    entries: list[tuple[Artist, str]] = []
    for label, pair in _pairs(result):
        runs = pair["regret"].values
        (line,) = ax.plot(
            t, runs.mean(axis=0), color=(colors or {}).get(label), marker="o" * (len(t) == 1), label=label
        )
        ax.fill_between(t, *np.quantile(runs, band, axis=0), color=line.get_color(), alpha=0.2, linewidth=0)
        entries.append((line, label))

    instances = result["instance"].values.tolist()
    guides = []
    for name, dashes in zip(instances, ["--", ":", "-.", (0, (8, 2))], strict=False):
        instance, suffix = instance_of(result, name), f", {name}" if len(instances) > 1 else ""
        if has_lower_bound(instance) and (constant := lower_bound(instance)) > 0:
            guides.append((constant * np.log(t), f"lower bound, {constant:.3g} log t{suffix}", "0.2", dashes))
        if minimax or instance.laws.replayed:
            guides.append((minimax_rate(instance, t), f"√(Kt){suffix}", "0.6", dashes))
    for curve, label, shade, dashes in guides:
        entries.append((ax.plot(t, curve, color=shade, linestyle=dashes, label=label)[0], label))

    ax.set(xscale="log", xlabel="round t", ylabel=f"regret ({result.attrs['units']})")
    # Regret spans decades, but is 0 in the first rounds of some runs.
    ax.set_yscale("symlog", linthresh=_smallest_decade(result["regret"].mean("run").values))
    ax.set_ylim(None if result["regret"].min() < 0 else 0, 1.5 * ax.get_ylim()[1])
    return _finish(ax, result, entries)


def distribution(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The distribution of final regret over runs, as the share of runs at or below each value."""
    result, ax = with_all_dimensions(result), _axes(ax)
    entries = [(ax.ecdf(pair["regret"].values[:, -1], label=label), label) for label, pair in _pairs(result)]
    final = result["regret"].values[..., -1]
    if final.max() > 100 * final.min() > 0:
        ax.set_xscale("log")
    ax.set(
        xlabel=f"regret at t = {result['t'].values[-1]:,} ({result.attrs['units']})", ylabel="share of runs at or below"
    )
    return _finish(ax, result, entries)


def pulls(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each arm's mean pulls at the horizon."""
    result, ax = with_all_dimensions(result), _axes(ax)
    pairs = list(_pairs(result))
    width = 0.8 / len(pairs)
    entries = []
    for position, (label, pair) in enumerate(pairs):
        centres = result["arm"].values - 0.4 + (position + 0.5) * width
        entries.append((ax.bar(centres, pair["pulls"].mean("run").values, width, label=label), label))
    ax.set(xlabel="arm", ylabel="mean pulls")
    ax.set_yscale("symlog", linthresh=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return _finish(ax, result, entries)


def panels(*results: xr.Dataset) -> Figure:
    """A `regret` panel for each instance of each result. A policy has the same colour in all of them."""
    whole = [with_all_dimensions(result) for result in results]
    singles = [result.isel(instance=[i]) for result in whole for i in range(result.sizes["instance"])]
    policies = dict.fromkeys(policy for result in whole for policy in result["policy"].values.tolist())
    colors = {policy: f"C{position}" for position, policy in enumerate(policies)}
    columns = math.ceil(math.sqrt(len(singles)))
    rows = math.ceil(len(singles) / columns)
    figure = Figure(figsize=(5.5 * columns, 4 * rows), layout="constrained")
    for position, single in enumerate(singles, start=1):
        regret(single, figure.add_subplot(rows, columns, position), colors=colors)
    return figure


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # It picks a window system, which a given Axes does not need.

    return plt.subplots(layout="constrained")[1]


def _pairs(result: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """The runs of each policy on each instance, with a label."""
    instances = result["instance"].values.tolist()
    for i, instance in enumerate(instances):
        for p, policy in enumerate(result["policy"].values.tolist()):
            yield policy if len(instances) == 1 else f"{policy}, {instance}", result.isel(policy=p, instance=i)


def _smallest_decade(values: Any) -> float:
    """A power of ten near the least positive value, but at most six decades below the largest."""
    positive = values[values > 0]
    return 10.0 ** math.floor(math.log10(max(positive.min(), positive.max() * 1e-6))) if positive.size else 1.0


def _finish(ax: Axes, result: xr.Dataset, entries: Sequence[tuple[Any, str]]) -> Axes:
    """Add the title and the legend. Labels are the user's text, so `$` and a leading `_` mean nothing special."""
    with mpl.rc_context({"text.parse_math": False, "text.usetex": False}):
        if len(entries) <= _LONGEST_LEGEND:
            ax.legend(*zip(*entries, strict=True), frameon=False, fontsize="small")
    if result.sizes["instance"] == 1:
        ax.set_title(result["instance"].item(), parse_math=False, usetex=False)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    return ax
