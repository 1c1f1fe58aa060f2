"""The four experiments of Weinberger and Yemini's slides."""

from pathlib import Path

import pandas as pd

from imab_jax import plot
from imab_jax.instances.sources import Sources
from imab_jax.policies.base import Policy
from imab_jax.policies.entropy_kl import EntropyKLUCB
from imab_jax.policies.entropy_ucb import BernoulliUCB, BiasUCB, NearHalfUCB, TotalVariationUCB
from imab_jax.sweep.result import write_result
from imab_jax.sweep.simulate import simulate
from imab_jax.sweep.summary import summary

__all__ = ["instances", "run"]


def instances() -> dict[str, Sources]:
    """The four set-ups, by name."""
    return {
        "binary_a": Sources([[0.975, 0.025], [0.9999, 0.0001]]),
        "binary_b": Sources([[0.7, 0.3], [0.85, 0.15]]),
        "ternary_a": Sources([[0.0125, 0.0125, 0.975], [5e-5, 5e-5, 0.9999]]),
        "ternary_b": Sources([[0.15, 0.15, 0.7], [0.075, 0.075, 0.85]]),
    }


def run(out: str | Path, *, horizon: float = 1_500_000, runs: float = 100, seed: int = 0) -> pd.DataFrame:
    """Play `EntropyKLUCB` and every preset that fits on each set-up, and return the summary.

    It writes `binary.nc`, `ternary.nc` and `regret.png` in the folder `out`.
    """
    policies: dict[str, list[Policy]] = {
        "binary": [EntropyKLUCB(), BiasUCB(), TotalVariationUCB(), BernoulliUCB(), NearHalfUCB()],
        "ternary": [EntropyKLUCB(), BiasUCB(), TotalVariationUCB()],
    }
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    results = []
    for alphabet, fitting in policies.items():
        chosen = {name: sources for name, sources in instances().items() if name.startswith(alphabet)}
        results.append(simulate(chosen, fitting, horizon=horizon, runs=runs, seed=seed))
        write_result(results[-1], out / f"{alphabet}.nc")
    plot.panels(*results).savefig(out / "regret.png", dpi=110)
    return pd.concat(map(summary, results)).swaplevel().sort_values(["instance", "mean"])
