"""K_inf for rewards in [0, 1]: the least KL divergence to a law on [0, 1] with a higher mean."""

import numpy as np
import scipy  # It imports `optimize`, which takes 0.2 s, only when that is used.
from numpy.typing import NDArray
from scipy import special

from imab_jax.environments.rewards import BetaRewards, FiniteRewards, Rewards
from imab_jax.information.arm import TIE_TOLERANCE

Floats = NDArray[np.float64]


def losses_of(rewards: Rewards) -> tuple[Floats, Floats]:
    """Each arm's values of 1 − r and their weights, [arms, points]."""
    if isinstance(rewards, BetaRewards):
        # Tanh-sinh quadrature over the quantiles copes with densities that are singular or sharply peaked.
        x = np.linspace(-3.1, 3.1, 497)
        weights = np.cosh(x) / np.cosh(np.pi / 2 * np.sinh(x)) ** 2
        losses = special.betaincinv(rewards.b[:, None], rewards.a[:, None], special.expit(np.pi * np.sinh(x)))
        return losses, np.broadcast_to(weights / weights.sum(), losses.shape)
    assert isinstance(rewards, FiniteRewards)
    return np.where(rewards.pmfs > 0, 1 - rewards.values, 1), rewards.pmfs


def k_inf_of(gains: Floats, weights: Floats) -> float:
    """max E log(1 + η·gain) over η in [0, 1], where gain = (μ* − r)/(1 − μ*) (Honda and Takemura, 2010)."""

    def slope(eta: float) -> float:
        return float(weights @ (gains / (1 + eta * gains)))

    last = 1 - 1e-15
    if slope(0) <= 0:
        return 0.0
    eta = last if slope(last) >= 0 else scipy.optimize.brentq(slope, 0, last, xtol=1e-300, maxiter=500)
    return float(weights @ np.log1p(eta * gains))


def divergences(rewards: Rewards) -> Floats:
    """Each arm's K_inf at the best mean. For Bernoulli arms it is kl(μ, μ*)."""
    room = 1 - rewards.means.max()
    if room <= TIE_TOLERANCE:
        return np.full(rewards.arms, np.inf)
    return np.array([k_inf_of(losses / room - 1, weights) for losses, weights in zip(*losses_of(rewards), strict=True)])
