"""Baselines for KL-UCB and Thompson sampling on Bernoulli arms in Numba, tuned as the loop in yardstick.py is."""

import math

import numba as nb
import numpy as np

LAYERS, EDGE, AREA = 256, 3.6541528853610088, 4.92867323399e-3
"""Marsaglia and Tsang's ziggurat for the normal law: its layers, where its tail starts, and a layer's area."""


@nb.njit(inline="always")
def _split_mix(state):
    state += np.uint64(0x9E3779B97F4A7C15)
    z = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, z ^ (z >> np.uint64(31))


@nb.njit(inline="always")
def _uniform(state):
    state, word = _split_mix(state)
    return state, (np.int64(word >> np.uint64(11)) + 0.5) * 2.0**-53


@nb.njit(fastmath=True, error_model="numpy", inline="always")
def _index(wins, losses, ceiling, q):
    """The q at which −wins·log q − losses·log(1 − q) rises to `ceiling`, and its logs, by Newton's method."""
    mean = wins / (wins + losses)
    q = q if mean < q < 1 - 1e-9 else (1 + mean) / 2
    while True:
        log_q, log_rest = math.log(q), math.log(1 - q)
        step = (ceiling + wins * log_q + losses * log_rest) * q * (1 - q) / (losses * q - wins * (1 - q))
        # The error that is left is of the order of the step's square, so a warm start needs a single one.
        if abs(step) < 0.02 * min(q - mean, 1 - q) or 1 - q < 1e-9:
            return q + step, log_q + step / q, log_rest - step / (1 - q)
        q = min(q + step, (1 + q) / 2)


@nb.njit(parallel=True, fastmath=True, error_model="numpy")
def _klucb(means, runs, x_log_x, level):
    arms = len(means)
    pulls = np.zeros((runs, arms), np.int64)
    for run in nb.prange(runs):
        wins, losses, floor, index = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.zeros(arms)
        state, arm = np.uint64(run + 1) * np.uint64(0xD1342543DE82EF95), 0
        for t in range(len(level)):
            if t < arms:
                arm = t
            else:
                # Only the last choice's index is solved for. A rival's is larger if that value is inside its ball.
                leader = arm
                q, log_q, log_rest = _index(wins[arm], losses[arm], floor[arm] + level[t], index[arm])
                index[arm] = q
                for a in range(arms):
                    is_inside = -wins[a] * log_q - losses[a] * log_rest < floor[a] + level[t]
                    if (is_inside | (wins[a] * (1 - q) > losses[a] * q)) & (a != leader):
                        q, log_q, log_rest = _index(wins[a], losses[a], floor[a] + level[t], max(index[a], q))
                        index[a], arm = q, a
            state, u = _uniform(state)
            wins[arm] += u < means[arm]
            losses[arm] += u >= means[arm]
            good, bad = int(wins[arm]), int(losses[arm])
            floor[arm] = x_log_x[good + bad] - x_log_x[good] - x_log_x[bad]
        pulls[run] = wins + losses
    return pulls


def tuned_numba_klucb(means: np.ndarray, runs: int, horizon: int) -> np.ndarray:
    """Each run's pulls. All cores, and in most rounds one warm Newton step, for one arm."""
    n = np.maximum(np.arange(horizon + 1.0), 1)
    return _klucb(means, runs, n * np.log(n), np.log(n[1:]))


def _ziggurat():
    """Each layer's width, from the widest."""
    widths = [AREA / math.exp(-(EDGE**2) / 2), EDGE]
    while len(widths) < LAYERS:
        widths.append(math.sqrt(-2 * math.log(AREA / widths[-1] + math.exp(-(widths[-1] ** 2) / 2))))
    return np.array([*widths, 0])


WIDTHS = _ziggurat()
HEIGHTS = np.exp(-(WIDTHS**2) / 2)


@nb.njit(fastmath=True, error_model="numpy", inline="always")
def _gamma(state, d, c):
    """Marsaglia and Tsang's method. One word nearly always does: a layer, a place in it, and 24 bits to accept by."""
    while True:
        state, word = _split_mix(state)
        layer = word & np.uint64(LAYERS - 1)
        x = (np.int64(word) >> 32) * 2.0**-31 * WIDTHS[layer]
        if abs(x) >= WIDTHS[layer + np.uint64(1)]:
            state, u = _uniform(state)
            if layer > 0:
                if HEIGHTS[layer] + u * (HEIGHTS[layer + np.uint64(1)] - HEIGHTS[layer]) > math.exp(-x * x / 2):
                    continue
            else:
                state, v = _uniform(state)
                while math.log(u) ** 2 > -2 * EDGE**2 * math.log(v):
                    state, u = _uniform(state)
                    state, v = _uniform(state)
                x = math.copysign(EDGE - math.log(u) / EDGE, x)
        w, u = c * x, (np.int64(word >> np.uint64(8) & np.uint64(2**24 - 1)) + 0.5) * 2.0**-24
        cube, square = (1 + w) * (1 + w) * (1 + w), w * w
        if u * min(1 + w, 1) > 0.75 * d * square * square:
            return state, d * cube
        if w > -1 and math.log(1 - u) < x * x / 2 + d * (1 - cube + math.log(cube)):
            return state, d * cube


@nb.njit(parallel=True, fastmath=True, error_model="numpy")
def _thompson(means, runs, horizon, scales):
    arms = len(means)
    pulls = np.zeros((runs, arms), np.int64)
    for run in nb.prange(runs):
        counts, d, c = np.zeros((arms, 2), np.int64), np.full((arms, 2), 2 / 3), np.full((arms, 2), scales[0])
        state = np.uint64(run + 1) * np.uint64(0xD1342543DE82EF95)
        for t in range(horizon):
            arm, best = 0, -1.0
            for a in range(arms):
                state, bad = _gamma(state, d[a, 0], c[a, 0])
                state, good = _gamma(state, d[a, 1], c[a, 1])
                arm, best = (a, good / bad) if good / bad > best else (arm, best)
            arm = t if t < arms else arm
            state, u = _uniform(state)
            won = np.int64(u < means[arm])
            counts[arm, won] += 1
            d[arm, won], c[arm, won] = counts[arm, won] + 2 / 3, scales[counts[arm, won]]
        pulls[run] = counts[:, 0] + counts[:, 1]
    return pulls


def tuned_numba_thompson(means: np.ndarray, runs: int, horizon: int) -> np.ndarray:
    """Each run's pulls. All cores, an inlined generator and ziggurat, and no root or log in the usual draw."""
    return _thompson(means, runs, horizon, 1 / np.sqrt(9 * np.arange(horizon + 1.0) + 6))
