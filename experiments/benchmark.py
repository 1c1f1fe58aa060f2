"""Time `simulate` beside the two baselines in yardstick.py, in one run, and check that all do the same work.

Needs the `bench` extra. Run it on an idle machine.
"""

import sys
import time
from functools import partial

import jax
import numpy as np
import pandas as pd
from yardstick import SHAPES, rounds_per_second, textbook_jax, tuned_numba

import imab_jax as imab

RUNS = 2048
HORIZON = 30_000


def random_laws(arms: int, symbols: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.ones(symbols), arms)


def simulated_pulls(pmfs: np.ndarray, runs: int, horizon: int) -> np.ndarray:
    """The whole call as a user makes it, from the laws to the labelled result."""
    result = imab.simulate(imab.Sources(pmfs), imab.BiasUCB(), horizon=horizon, runs=runs, progress=False)
    return result["pulls"].values[0, 0]


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def against_baselines(pmfs: np.ndarray) -> dict[str, float]:
    """Millions of rounds a second on each side, and our compile time."""
    tiny = partial(simulated_pulls, pmfs, 1, 1)
    compile_seconds = seconds(tiny) - seconds(tiny)
    short = max(20, 8000 // pmfs.size)
    ours = rounds_per_second(partial(simulated_pulls, pmfs, RUNS, HORIZON), RUNS * HORIZON) / 1e6
    numba = rounds_per_second(partial(tuned_numba, pmfs, RUNS, HORIZON), RUNS * HORIZON) / 1e6
    textbook = rounds_per_second(partial(textbook_jax, pmfs, RUNS, short), RUNS * short) / 1e6
    return {
        "imab_jax": ours,
        "tuned Numba": numba,
        "textbook JAX": textbook,
        "vs Numba": ours / numba,
        "vs textbook": ours / textbook,
        "compile (s)": compile_seconds,
    }


def disagreement(pmfs: np.ndarray, runs: int = 256, horizon: int = 2000) -> dict[str, float]:
    """The largest difference in an arm's mean pulls between us and each baseline, in combined standard errors."""
    ours = simulated_pulls(pmfs, runs, horizon)

    def distance(baseline) -> float:
        theirs = np.asarray(baseline(pmfs, runs, horizon))
        error = np.sqrt((ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)) / runs)
        return float(np.max(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) / error))

    return {"tuned Numba": distance(tuned_numba), "textbook JAX": distance(textbook_jax)}


def show(title: str, rows: dict[str, dict[str, float]]) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)
    return table


def main() -> None:
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    simulated_pulls(random_laws(3, 3), 1, 1)  # Imports are not compile time.
    laws = {name: random_laws(*shape) for name, shape in SHAPES.items()}
    show("BiasUCB, millions of rounds a second", {name: against_baselines(pmfs) for name, pmfs in laws.items()})
    distances = show("Mean pulls apart, in standard errors", {name: disagreement(pmfs) for name, pmfs in laws.items()})
    if not (distances <= 4).all(axis=None):
        sys.exit("The sides did not do the same work.")


if __name__ == "__main__":
    main()
