"""Each estimator's bias and error against n, and how often and how tightly each radius covers the true entropy."""

import numpy as np
from drawing import new_figure, save
from problems import coins, zipf

import imab_jax as imab

METHODS = ["plugin", "miller_madow", "chao_shen", "grassberger", "james_stein", "chao_wang_jost"]
CENTRES = {"bias": "bias_corrected", "total_variation": "plugin", "bernoulli": "plugin", "near_half": "plugin"}
DELTA = 0.1


def samples(sources, sizes, repeats):
    """Counts, [sizes, repeats, symbols]."""
    return np.random.default_rng(0).multinomial(sizes[:, None], sources.pmfs[0], (len(sizes), repeats))


def draw_estimators(bias_ax, error_ax, repeats):
    sources, sizes = zipf(64, [1.0]), np.geomspace(10, 1e4, 13).astype(int)
    counts = samples(sources, sizes, repeats)
    for method in METHODS:
        errors = imab.entropy(counts, method) - sources.entropies[0]
        bias_ax.plot(sizes, errors.mean(axis=1), label=method)
        error_ax.plot(sizes, np.sqrt(np.mean(errors**2, axis=1)))
    bias_ax.set(xscale="log", xlabel="n", ylabel="bias (nats)", title="Zipf law on 64 symbols")
    error_ax.set(
        xscale="log", yscale="log", xlabel="n", ylabel="root mean square error (nats)", title=bias_ax.get_title()
    )
    bias_ax.legend(fontsize="small", frameon=False)


def draw_radii(coverage_ax, slack_ax, repeats):
    sources, sizes = coins(0.3), np.geomspace(10, 1e6, 16).astype(int)
    counts = samples(sources, sizes, repeats)
    for (kind, centre), marker in zip(CENTRES.items(), "osx+", strict=True):
        errors = np.abs(imab.entropy(counts, centre) - sources.entropies[0])
        radii = imab.confidence_radius(counts, DELTA, kind)
        valid = np.isfinite(radii).all(axis=1)
        coverage = np.mean(errors <= radii, axis=1)[valid]
        print(f"{kind}: covers in at least {coverage.min():.2%} of samples")
        coverage_ax.plot(sizes[valid], coverage, marker, fillstyle="none", label=kind)
        slack_ax.plot(sizes[valid], (radii.mean(axis=1) / np.quantile(errors, 1 - DELTA, axis=1))[valid])
    coverage_ax.axhline(1 - DELTA, color="k", linestyle="--", label="promised")
    title = f"A coin with p = 0.3, at δ = {DELTA}"
    coverage_ax.set(xscale="log", ylim=(0.88, 1.01), xlabel="n", ylabel="share of samples covered", title=title)
    slack_ax.set(xscale="log", yscale="log", xlabel="n", ylabel="radius / the radius that would do", title=title)
    coverage_ax.legend(fontsize="small", frameon=False, loc="center")


def figure(quick):
    drawn, axes = new_figure(2, 2)
    draw_estimators(*axes[:2], 20 if quick else 4000)
    draw_radii(*axes[2:], 20 if quick else 4000)
    return drawn


if __name__ == "__main__":
    save(figure)
