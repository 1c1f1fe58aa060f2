"""Open problem 2: regret as the alphabet grows from 2 to 1,024, on three Zipf arms."""

import numpy as np
from drawing import final_regret_lines, new_figure, save
from problems import zipf

import imab_jax as imab


def figure(quick):
    sizes, horizon = ([2, 8], 1000) if quick else (2 ** np.arange(1, 11), 300_000)
    instances = [zipf(size, [0.8, 1.0, 1.2]) for size in sizes]
    policies = [imab.EntropyKLUCB(), imab.EntropyIMED(), imab.Batched(imab.EntropyThompson(), 0.05)]
    result = imab.simulate(instances, [*policies, imab.BiasUCB(), imab.TotalVariationUCB()], horizon=horizon, runs=64)

    drawn, (ax,) = new_figure(1, 1)
    final_regret_lines(ax, sizes, result)
    ax.plot(sizes, [imab.lower_bound(sources) * np.log(horizon) for sources in instances], "k--", label="C log T")
    ax.set_xscale("log", base=2)
    ax.set(yscale="log", xlabel="symbols", ylabel=f"mean regret at T = {horizon:,} (nats)")
    drawn.legend(loc="outside lower center", ncols=2, fontsize="small", frameon=False)
    return drawn


if __name__ == "__main__":
    save(figure)
