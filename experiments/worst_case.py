"""Worst-case regret against √(KT): at each horizon, the worst mean over the gap of one arm that beats K − 1 others."""

import numpy as np
from classical_bounds import POLICIES
from drawing import new_figure, save

import imab_jax as imab


def figure(quick):
    gaps = np.geomspace(0.003, 0.5, 2 if quick else 16)
    drawn, axes = new_figure(1, 2, sharey=True)
    for ax, arms in zip(axes, [2, 10], strict=True):
        instances = [imab.Rewards.bernoulli([0.5 + gap / 2] + [0.5 - gap / 2] * (arms - 1)) for gap in gaps]
        result = imab.simulate(instances, POLICIES, horizon=100 if quick else 30_000, runs=256).sel(t=slice(30, None))
        worst = result["regret"].mean("run").max("instance") / imab.minimax_rate(instances[0], result["t"])
        for policy, curve in worst.to_pandas().iterrows():
            ax.plot(curve, label=policy)
        ax.axhline(1, color="k", linestyle="--", label="√(KT)")
        ax.set(xscale="log", xlabel="horizon T", title=f"K = {arms}")
    axes[0].set_ylabel("worst mean regret / √(KT)")
    drawn.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
    return drawn


if __name__ == "__main__":
    save(figure)
