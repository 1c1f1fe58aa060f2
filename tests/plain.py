"""The policies as plain float64 Python, straight from their formulas. It shares no code with the package."""

import math
from collections import defaultdict

import numpy as np
from scipy import optimize, special, stats


def entropy(counts):
    n = sum(counts)
    return -math.fsum(c / n * math.log(c / n) for c in counts if c)


def bias(counts):
    return math.log1p((len(counts) - 1) / sum(counts))


def radius(kind, counts, delta):
    n, k = sum(counts), len(counts)
    q = min(counts) / n
    if kind == "bias":
        return bias(counts) + math.sqrt(2 * math.log(n) ** 2 * math.log(2 / delta) / n) if n >= 2 else math.inf
    if kind == "bernoulli":
        if delta > 0.5 or n < 200 * math.log(4 / delta):
            return math.inf
        big_l = math.log(6 / delta)
        return (q and math.sqrt(12 * q * big_l / n) * math.log(n / (q * big_l))) + 18 * big_l * math.log(n) / n
    if kind == "near_half":
        return 7 * (0.5 - q) * math.sqrt(math.log(4 / delta) / n) + 9 * math.log(4 / delta) / n
    epsilon = math.sqrt(2 * math.log(2 / delta) / n)
    zeta = 1 - sum(c * c for c in counts) / n**2
    d = math.sqrt(k * min(1 - 1 / k, zeta + 1 / n + epsilon) / n) + epsilon
    return d * math.log(k / d) if d <= 0.5 else math.inf


INDEXES = {
    "Greedy": lambda c, t: entropy(c),
    "BiasUCB": lambda c, t: entropy(c) + bias(c) + radius("bias", c, t**-2.1),
    "BernoulliUCB": lambda c, t: entropy(c) + radius("bernoulli", c, 6 * t**-2.1),
    "NearHalfUCB": lambda c, t: entropy(c) + radius("near_half", c, 4 * t**-2.1),
    "TotalVariationUCB": lambda c, t: entropy(c) + radius("total_variation", c, t**-2.1),
}


def candidates(name, table, t):
    """The arms among which the policy draws at random."""
    if name == "Uniform":
        return list(range(len(table)))
    indexes = [INDEXES[name](counts, t) if sum(counts) else math.inf for counts in table]
    ranks = [(index, -sum(counts) if index == math.inf else 0) for index, counts in zip(indexes, table, strict=True)]
    return [arm for arm, rank in enumerate(ranks) if rank == max(ranks)]


def law_of_pulls(name, pmfs, horizon):
    """The exact probability of each vector of pulls, by walking every history."""
    tables = {tuple((0,) * len(pmf) for pmf in pmfs): 1.0}
    for t in range(1, horizon + 1):
        following = defaultdict(float)
        for table, chance in tables.items():
            arms = candidates(name, table, t)
            for arm in arms:
                for symbol, p in enumerate(pmfs[arm]):
                    row = tuple(c + (s == symbol) for s, c in enumerate(table[arm]))
                    following[(*table[:arm], row, *table[arm + 1 :])] += chance * p / len(arms)
        tables = {table: chance for table, chance in following.items() if chance}
    law = defaultdict(float)
    for table, chance in tables.items():
        law[tuple(map(sum, table))] += chance
    return law


def fit(samples, law):
    """The chi-squared p-value of rows of samples under a law given as a dict. An impossible row gives 0."""
    rows, seen = np.unique(samples, axis=0, return_counts=True)
    observed = dict(zip(map(tuple, rows.tolist()), seen, strict=True))
    if not set(observed) <= set(law):
        return 0.0
    counts = np.array([observed.get(row, 0) for row in law])
    expected = len(samples) * np.array(list(law.values()))
    rare = expected < 10
    if rare.any():
        counts, expected = (np.append(x[~rare], x[rare].sum()) for x in (counts, expected))
    return stats.chisquare(counts, expected).pvalue if len(counts) > 1 else 1.0


def standard_errors_apart(first, second):
    """The largest distance between the column means of two samples."""
    error = np.sqrt(np.var(first, axis=0, ddof=1) / len(first) + np.var(second, axis=0, ddof=1) / len(second))
    return np.max(np.abs(np.mean(first, axis=0) - np.mean(second, axis=0)) / np.maximum(error, 1e-12))


def _family(p, c):
    """q ∝ p/ω(log p + c), by the Wright omega function, with its KL from p and its entropy."""
    seen = p > 0
    q = np.full(len(p), np.exp(-max(c, -700)))
    q[seen] = p[seen] / special.wrightomega(np.log(p[seen]) + c).real
    q /= q.sum()
    return special.kl_div(p, q).sum(), special.entr(q).sum()


def _crossing(p, which, target):
    position = optimize.brentq(lambda x: _family(p, math.sinh(x))[which] - target, -5, 25, xtol=1e-12)
    return _family(p, math.sinh(position))


def largest_entropy(counts, radius):
    """max { H(q) : KL(p̂‖q) ≤ radius }."""
    p = np.array(counts) / sum(counts)
    if radius >= math.log(len(p)) - entropy(counts) - 1e-14:
        return math.log(len(p))
    if radius < 1e-13:  # Float64 no longer resolves the KL, and the first-order gain is right to 1e-11.
        return entropy(counts) + math.sqrt(2 * radius * sum(x * (math.log(x) + entropy(counts)) ** 2 for x in p if x))
    return _crossing(p, 0, radius)[1]


def k_inf(counts, target):
    if target <= entropy(counts) + 1e-9:
        return 0.0
    return math.inf if target >= math.log(len(counts)) else _crossing(np.array(counts) / sum(counts), 1, target)[0]


def klucb_index(counts, t):
    return largest_entropy(counts, max(0, math.log(t / sum(counts))) / sum(counts)) + bias(counts)


def imed_target(counts, table):
    return max(entropy(row) for row in table if sum(row)) - bias(counts)
