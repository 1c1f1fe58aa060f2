"""Time `simulate` beside compiled baselines, in one run, and check that all sides do the same work.

Needs the `bench` extra. Run it on an idle machine. Name sections to run only those.
"""

import argparse
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from numba_ucb import tuned_numba_ucb
from yardstick import SHAPES, rounds_per_second, textbook_jax, tuned_numba

import imab_jax as imab

RUNS = 2048
HORIZON = 30_000
LAWS = {name: np.random.default_rng(0).dirichlet(np.ones(symbols), arms) for name, (arms, symbols) in SHAPES.items()}
MEANS = {f"{arms} arms": np.random.default_rng(0).random(arms) for arms in (3, 10, 50)}


def simulated_pulls(make_instance, policy, laws, runs, horizon):
    """The whole call as a user makes it, from the laws to the labelled result."""
    result = imab.simulate(make_instance(laws), policy, horizon=horizon, runs=runs, progress=False)
    return result["pulls"].values[0, 0]


bias_ucb = partial(simulated_pulls, imab.Sources, imab.BiasUCB())
ucb = partial(simulated_pulls, imab.Rewards.bernoulli, imab.UCB())


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rate(side, laws, runs=RUNS, horizon=HORIZON, repeats=3):
    """Millions of rounds a second."""
    return rounds_per_second(partial(side, laws, runs, horizon), runs * horizon, repeats) / 1e6


def against_numba(ours, baseline, laws):
    tiny = partial(ours, laws, 1, 1)
    compile_seconds = seconds(tiny) - seconds(tiny)
    row = {"compile (s)": compile_seconds, "imab_jax": rate(ours, laws), "tuned Numba": rate(baseline, laws)}
    return {**row, "ratio": row["imab_jax"] / row["tuned Numba"]}


def show(title, rows):
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)
    return table


def headline():
    rows = {name: against_numba(bias_ucb, tuned_numba, pmfs) for name, pmfs in LAWS.items()}
    for name, pmfs in LAWS.items():
        rows[name]["textbook JAX"] = rate(textbook_jax, pmfs, horizon=max(20, 8000 // pmfs.size))
    show("BiasUCB, millions of rounds a second", rows)
    show("UCB, likewise", {name: against_numba(ucb, tuned_numba_ucb, means) for name, means in MEANS.items()})


def agreement(runs=256, horizon=2000):
    def distance(ours, baseline, laws):
        first, second = ours(laws, runs, horizon), np.asarray(baseline(laws, runs, horizon))
        error = np.sqrt((first.var(axis=0, ddof=1) + second.var(axis=0, ddof=1)) / runs)
        return np.max(np.abs(first.mean(axis=0) - second.mean(axis=0)) / error)

    rows = {
        name: {"Numba": distance(bias_ucb, tuned_numba, pmfs), "textbook": distance(bias_ucb, textbook_jax, pmfs)}
        for name, pmfs in LAWS.items()
    }
    rows |= {name: {"Numba": distance(ucb, tuned_numba_ucb, means)} for name, means in MEANS.items()}
    if (show("The largest gap in an arm's mean pulls, in standard errors", rows) > 4).any(axis=None):
        sys.exit("The sides did not do the same work.")


class OwnUCB(imab.IndexPolicy):
    def index(self, arm, t):
        return arm.mean + jax.numpy.sqrt(jax.numpy.log(t) / arm.pulls)


def policy_rates(make_instance, policy, cases):
    """Slow policies get fewer runs and then a shorter horizon, so that each cell takes seconds."""
    row = {}
    for name, laws in cases.items():
        if getattr(policy, "radius", None) in ("bernoulli", "near_half") and laws.shape[1] != 2:
            continue
        side = partial(simulated_pulls, make_instance, policy)
        runs, horizon = 128, 30
        # Grow the job, first to the full horizon and then to all the runs, while it takes under a second.
        while (speed := rate(side, laws, runs, horizon, repeats=1)) * 1e6 > runs * horizon and runs < RUNS:
            runs, horizon = (runs, horizon * 10) if horizon < HORIZON else (runs * 4, horizon)
        row[name] = speed
    return row


def policies():
    slides = [imab.BiasUCB(), imab.BernoulliUCB(), imab.NearHalfUCB(), imab.TotalVariationUCB()]
    optimal = [imab.EntropyKLUCB(), imab.EntropyIMED(), imab.EntropyThompson(), imab.Batched(imab.EntropyKLUCB())]
    classical = [imab.UCB(), imab.UCBV(), imab.KLUCB(), imab.MOSS(), imab.Exp3(), imab.Thompson(), imab.RobustUCB(1)]
    either = [imab.Uniform(), imab.Greedy(), OwnUCB()]
    for title, make, listed, cases in [
        ("Sources", imab.Sources, slides + optimal + either, LAWS),
        ("Rewards", imab.Rewards.bernoulli, classical + either, MEANS),
    ]:
        show(f"{title}, millions of rounds a second", {str(p): policy_rates(make, p, cases) for p in listed})


def sweep_seconds(instances, runs, horizon, stored=False):
    """The median of three calls, each into a new store if `stored`."""

    def once():
        with tempfile.TemporaryDirectory() as folder:
            options = {"horizon": horizon, "runs": runs, "store": folder if stored else None, "progress": False}
            return seconds(partial(imab.simulate, instances, imab.BiasUCB(), **options))

    imab.simulate(instances, imab.BiasUCB(), horizon=1, runs=1)
    return np.median([once() for _ in range(3)])


def sweeps(runs=4000, horizon=100_000):
    rows = {}
    for name, shape in SHAPES.items():
        many = imab.families.dirichlet(*shape, count=1000)
        alone = sweep_seconds(many["0"], runs, horizon)
        rows[name] = {
            "one instance (s)": alone,
            "rate of 1,000 instances (%)": 100 * alone / sweep_seconds(many, runs // 1000, horizon),
            "cost of storing (%)": 100 * (sweep_seconds(many["0"], runs, horizon, stored=True) / alone - 1),
        }
    show(f"BiasUCB, {runs:,} runs of {horizon:,} rounds in all", rows)


def measure_growth(runs, horizon):
    bias_ucb(LAWS["10x16"], 1, 1)
    start = time.perf_counter()
    result = imab.simulate(imab.Sources(LAWS["10x16"]), imab.BiasUCB(), horizon=horizon, runs=runs, progress=False)
    # Unlike getrusage's, this peak does not start from that of the parent process.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    return {"seconds": time.perf_counter() - start, "peak (MiB)": peak, "result (MiB)": result.nbytes / 2**20}


def growth():
    """Each size runs in a fresh process. It reads the peak memory from Linux."""
    sizes = [(20_000, 3000), (200_000, 3000), (128, 300_000), (128, 3_000_000)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = {f"{r:,} runs of {t:,}": pool.submit(measure_growth, r, t).result() for r, t in sizes}
    show("BiasUCB on 10x16", rows)


SECTIONS = {section.__name__: section for section in (headline, agreement, policies, sweeps, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS), help=f"any of {', '.join(SECTIONS)}")
    chosen = parser.parse_args().sections
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    bias_ucb(np.eye(3), 1, 1)  # Imports are not compile time.
    for name in chosen:
        SECTIONS[name]()
