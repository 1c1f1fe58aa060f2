"""The six classical policies against the lecture's bounds."""

from drawing import new_figure, save

import imab_jax as imab

POLICIES = [imab.UCB(), imab.UCBV(), imab.KLUCB(), imab.MOSS(), imab.Exp3(), imab.Thompson()]
INSTANCES = {
    "Bernoulli arms with means 0.1, 0.5 and 0.9": imab.Rewards.bernoulli([0.1, 0.5, 0.9]),
    "Beta(3, 7), Beta(5, 5) and Beta(6, 4)": imab.Rewards.beta([3, 5, 6], [7, 5, 4]),
}


def figure(quick):
    result = imab.simulate(INSTANCES, POLICIES, horizon=100 if quick else 1e5, runs=256)
    result = result.sel(t=slice(10, None))
    drawn, axes = new_figure(1, 2)
    for ax, (name, rewards) in zip(axes, INSTANCES.items(), strict=True):
        imab.plot.regret(result.sel(instance=name), ax, band=(0.25, 0.75))
        for policy, color in [(imab.UCB(), "C0"), (imab.Exp3(), "C4")]:
            bound = imab.upper_bound(policy, rewards, result["t"])
            ax.plot(result["t"], bound, ":", color=color, label=f"upper bound for {policy}")
        ax.set(yscale="log", ylim=(0.5, 3e4))
        ax.legend(ncols=2, fontsize="x-small", frameon=False, loc="upper left")
    return drawn


if __name__ == "__main__":
    save(figure)
