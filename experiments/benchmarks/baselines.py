"""`simulate` against tuned Numba and plain JAX."""

import os
import sys
from functools import partial

import numpy as np

import imab_jax as imab
from benchmarks.numba_classical import tuned_numba_klucb, tuned_numba_thompson
from benchmarks.numba_ucb import tuned_numba_ucb
from benchmarks.plain_thompson import plain_entropy_thompson, plain_thompson
from benchmarks.timing import (
    LAWS,
    ON_CPU,
    RUNS,
    bias_ucb,
    random_laws,
    random_means,
    rate,
    seconds,
    show,
    simulated_pulls,
    ucb,
)
from benchmarks.yardstick import textbook_jax, tuned_numba

klucb = partial(simulated_pulls, imab.Rewards.bernoulli, imab.KLUCB())
thompson = partial(simulated_pulls, imab.Rewards.bernoulli, imab.Thompson())
entropy_thompson = partial(simulated_pulls, imab.Sources, imab.EntropyThompson())


def against_numba(ours, baseline, laws):
    tiny = partial(ours, laws, 1, 1)
    compile_seconds = seconds(tiny) - seconds(tiny)
    row = {"compile (s)": compile_seconds, "imab_jax": rate(ours, laws), "tuned Numba": rate(baseline, laws)}
    return {**row, "ratio": row["imab_jax"] / row["tuned Numba"]}


def headline():
    rows = {name: against_numba(bias_ucb, tuned_numba, pmfs) for name, pmfs in LAWS.items()}
    for name, pmfs in LAWS.items():
        runs = min(RUNS, 2**28 // pmfs.size)  # It holds all runs' counts at once.
        rows[name]["textbook JAX"] = rate(textbook_jax, pmfs, runs, max(20, 8000 // pmfs.size) if ON_CPU else 1000)
    show("BiasUCB, millions of rounds a second", rows)
    arms = (3, 7, 10, 15, 25, 50)
    show("UCB, likewise", {f"{k} arms": against_numba(ucb, tuned_numba_ucb, random_means(k)) for k in arms})
    sides = {"KLUCB": (klucb, tuned_numba_klucb), "Thompson": (thompson, tuned_numba_thompson)}
    cases = {f"{name}, {k} arms": (*pair, random_means(k)) for name, pair in sides.items() for k in (3, 10, 50)}
    show("Likewise", {name: against_numba(*case) for name, case in cases.items()})


def shapes():
    """Fixed corners, and shapes that nobody has tuned to. Set $IMAB_SEED to draw those of an earlier run again."""
    seed = int(os.environ.get("IMAB_SEED", np.random.default_rng().integers(10**6)))
    rng = np.random.default_rng(seed)
    drawn = np.exp(rng.uniform(np.log(2), np.log([51, 226]), (4, 2))).astype(int).tolist()
    cases = {f"{a}x{k}": random_laws(a, k, seed) for a, k in [(2, 2), (50, 225), *drawn, (2, 4096), (200, 4096)]}
    cases["12x(2 to 60)"] = [rng.dirichlet(np.ones(size)) for size in rng.integers(2, 61, 12)]

    def ratio(laws, runs, horizon):
        # Numba's loop has one size of alphabet, so it gets the rows padded with zeros.
        return rate(bias_ucb, laws, runs, horizon, 1) / rate(tuned_numba, imab.Sources(laws).pmfs, runs, horizon, 1)

    jobs = [(1, 300_000), (100, 100_000), (500, 60_000), (2048, 30_000), (100_000, 1000)]
    rows = {
        name: {f"{runs:,} x {t:,}": ratio(laws, runs, t) for runs, t in jobs if runs * sum(map(len, laws)) < 2e9}
        for name, laws in cases.items()
    }
    show(f"BiasUCB's rate over tuned Numba's, by runs x rounds (seed {seed})", rows)


def thompsons():
    cases = {f"Thompson, {arms} arms": (thompson, plain_thompson, random_means(arms)) for arms in (3, 10, 50)}
    cases |= {f"EntropyThompson, {name}": (entropy_thompson, plain_entropy_thompson, x) for name, x in LAWS.items()}
    rows = {}
    for name, (ours, plain, laws) in cases.items():
        job = (laws, 128, max(4, 6000 // laws.size), 1)
        rows[name] = {"imab_jax": (mine := rate(ours, *job)), "ratio to plain JAX": mine / rate(plain, *job)}
    show("Thompson sampling, millions of rounds a second", rows)


def agreement(runs=256):
    """Check that all sides do the same work."""

    def distance(ours, baseline, laws, horizon=2000):
        first, second = ours(laws, runs, horizon), np.asarray(baseline(laws, runs, horizon))
        error = np.sqrt((first.var(axis=0, ddof=1) + second.var(axis=0, ddof=1)) / runs)
        return np.max(np.abs(first.mean(axis=0) - second.mean(axis=0)) / error)

    rows = {
        name: {"Numba": distance(bias_ucb, tuned_numba, pmfs), "plain JAX": distance(bias_ucb, textbook_jax, pmfs)}
        for name, pmfs in LAWS.items()
    }
    rows |= {f"UCB, {arms} arms": {"Numba": distance(ucb, tuned_numba_ucb, random_means(arms))} for arms in (3, 10, 50)}
    rows["KLUCB"] = {"Numba": distance(klucb, tuned_numba_klucb, random_means(10))}
    rows["Thompson"] = {
        "Numba": distance(thompson, tuned_numba_thompson, random_means(10)),
        "plain JAX": distance(thompson, plain_thompson, random_means(3), 300),
    }
    for symbols in (4, 64):
        apart = distance(entropy_thompson, plain_entropy_thompson, random_laws(3, symbols), 300)
        rows[f"EntropyThompson, 3x{symbols}"] = {"plain JAX": apart}
    if (show("The largest gap in an arm's mean pulls, in standard errors", rows) > 4).any(axis=None):
        sys.exit("The sides did not do the same work.")


SECTIONS = [headline, shapes, thompsons, agreement]
