"""Every policy's rate."""

from functools import partial

import numpy as np
from problems import every_policy

import imab_jax as imab
from benchmarks.timing import (
    HORIZON,
    LAWS,
    RUNS,
    bias_ucb,
    random_laws,
    random_means,
    rate,
    seconds,
    show,
    simulated_pulls,
)

BINARY_ONLY = imab.BernoulliUCB | imab.NearHalfUCB


def policy_rate(make_instance, policy, laws):
    """Grow the job, first to the full horizon and then to all the runs, while it takes under half a second."""
    side = partial(simulated_pulls, make_instance, policy, laws)
    side(1, 1)
    runs, horizon = RUNS // 16, 3
    while (taken := seconds(partial(side, runs, horizon))) < 0.5 + (horizon < HORIZON) * 0.3 and runs < RUNS:
        runs, horizon = (runs, horizon * 10) if horizon < HORIZON else (runs * 4, horizon)
    return runs * horizon / taken / 1e6


def policies():
    laws = LAWS | {"200x64": random_laws(200, 64), "3x4096": random_laws(3, 4096)}
    means = {f"{arms} arms": random_means(arms) for arms in (3, 10, 50, 200)}
    for kind, make, cases in [(imab.Sources, imab.Sources, laws), (imab.Rewards, imab.Rewards.bernoulli, means)]:
        rows = {}
        for policy in every_policy(kind):
            is_binary = isinstance(policy, BINARY_ONLY)
            fitting = {"2x2": cases["2x2"], "10x2": random_laws(10, 2)} if is_binary else cases
            rows[str(policy)] = {name: policy_rate(make, policy, x) for name, x in fitting.items()}
        show(f"{kind.__name__}, millions of rounds a second", rows)


def kl_share(runs=RUNS // 2):
    """Both policies on one job, at the full horizon."""
    rows = {}
    for name, laws in (LAWS | {"3x4096": random_laws(3, 4096)}).items():
        ours = rate(partial(simulated_pulls, imab.Sources, imab.EntropyKLUCB()), laws, runs)
        rows[name] = {"EntropyKLUCB": ours, "share": ours / rate(bias_ucb, laws, runs)}
    show("EntropyKLUCB: millions of rounds a second, and its share of BiasUCB's rate", rows)


def runs():
    """On a ragged instance, with a horizon at which each job takes about a second."""
    rng = np.random.default_rng(1)
    laws = [rng.dirichlet(np.ones(size)) for size in (3, 7, 13, 5, 11)]
    cases = [(imab.Sources, laws, policy) for policy in every_policy(imab.Sources)]
    cases += [(imab.Rewards.bernoulli, random_means(7), policy) for policy in every_policy(imab.Rewards)[:-3]]
    rows = {}
    for make, given, policy in cases:
        if isinstance(policy, BINARY_ONLY):
            given = random_laws(5, 2)
        side, pace = partial(simulated_pulls, make, policy, given), policy_rate(make, policy, given) * 1e6
        jobs = [(count, int(np.clip(pace / max(count, 256), 30, HORIZON))) for count in (1, 100, 2048, 100_000)]
        rows[str(policy)] = {f"{n:,} runs": n * t / seconds(partial(side, n, t)) / 1e6 for n, t in jobs}
    show("Five ragged sources, or seven Bernoulli arms: millions of rounds a second", rows)


SECTIONS = [policies, kl_share, runs]
