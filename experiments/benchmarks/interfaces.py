"""Each way in to the product, other than a warm `simulate`."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pandas as pd
from problems import OwnUCB, every_policy

import imab_jax as imab
from benchmarks.timing import LAWS, random_laws, rate, seconds, show

COMMAND = "from imab_jax.cli import main; main()"
# Unlike getrusage's, this peak does not start from that of the parent process.
REPORT_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1][:12]))"


def in_a_fresh_process(code, *arguments, cores=None):
    """Its seconds, its peak memory from Linux, and what it printed."""
    command = [*(["taskset", "-c", ",".join(map(str, cores))] if cores else []), sys.executable, "-c"]
    start = time.perf_counter()
    output = subprocess.check_output(
        [*command, f"{REPORT_PEAK}\n{code}", *map(str, arguments)], stderr=subprocess.DEVNULL
    )
    *printed, peak = output.strip().split(b"\n")
    return {"seconds": time.perf_counter() - start, "peak (MiB)": int(peak.split()[0]) // 1024}, printed


@partial(jax.jit, static_argnums=(0, 1, 3, 4))
def own_loop(policy, keeps_all, instance, runs, horizon):
    def one_run(key):
        def one_round(state, key):
            return imab.step(instance, policy, state, key)

        state, seen = jax.lax.scan(one_round, imab.init(instance, policy), jax.random.split(key, horizon))
        return (state, seen) if keeps_all else state.pulls

    key = jax.random.key(0)
    return one_run(key) if runs == 1 else jax.vmap(one_run)(jax.random.split(key, runs))


def step():
    jobs = {f"{runs} runs": (imab.BiasUCB(), False, runs, t) for runs, t in [(1, 100_000), (100, 10_000), (2048, 1000)]}
    jobs["1 run, with the whole state and every observation"] = imab.BiasUCB(), True, 1, 100_000
    jobs["1 run of EntropyKLUCB"] = imab.EntropyKLUCB(), False, 1, 100_000
    rows = {
        name: {label: rate(partial(own_loop, *job[:2]), imab.Sources(x), *job[2:]) for label, job in jobs.items()}
        for name, x in LAWS.items()
    }
    show("BiasUCB under a user's own scan that keeps the pulls, millions of rounds a second", rows)


def observe_and_ask(advisor):
    advisor.observe(0, 0)
    return advisor.next_source()


def calls():
    rows = {}
    for shape in [(2, 2), (50, 225), (200, 4096)]:
        laws = random_laws(*shape)
        counts = np.random.default_rng(0).multinomial(1000, laws)
        advisor, result = imab.Advisor(counts), imab.simulate(imab.Sources(laws), imab.BiasUCB(), horizon=2000, runs=1)
        for name, call in {
            "entropy": partial(imab.entropy, counts),
            "lower_bound": partial(imab.lower_bound, imab.Sources(laws)),
            "replay of 2,000 rounds": partial(imab.replay, result, 0),
            "Advisor.observe and next_source": partial(observe_and_ask, advisor),
            "Advisor.plan(1000)": partial(advisor.plan, 1000),
        }.items():
            first, warm = seconds(call), min(seconds(call) for _ in range(3))
            rows.setdefault(name, {})["{}x{}".format(*shape)] = f"{1e3 * first:.0f}, {1e3 * warm:.1f}"
    show("Milliseconds for a first call, and for a later one", rows)


def write_inputs(folder):
    rng = np.random.default_rng(0)
    for name, shape in [("small", (50, 225)), ("wide", (1000, 10_000))]:
        counts = pd.DataFrame(rng.multinomial(10 * shape[1], random_laws(*shape))).rename(columns="otu{}".format)
        counts.rename(index="s{}".format).rename_axis("site").to_csv(folder / f"{name}.csv")
    log = {"site": rng.integers(500, size=5_000_000), "species": rng.zipf(1.3, 5_000_000) % 5000}
    pd.DataFrame(log).to_csv(folder / "log.csv")
    np.save(folder / "laws.npy", LAWS["10x16"])
    for runs, horizon in [(2048, 300_000), (100_000, 1000)]:
        sweep = f'horizon = {horizon}\nruns = {runs}\npolicies = ["BiasUCB"]\n[instances]\nit = "laws.npy"'
        (folder / f"{runs}.toml").write_text(sweep)
    np.save(folder / "coins.npy", random_laws(5, 2))
    names = [str(policy) for policy in every_policy(imab.Sources) if type(policy) not in (imab.Batched, OwnUCB)]
    sweep = f'horizon = 10_000\nruns = 2048\npolicies = {names}\n[instances]\nit = "coins.npy"'
    (folder / "all.toml").write_text(sweep)


def commands():
    first = "import imab_jax as i; i.simulate(i.Sources([[.7, .3], [.85, .15]]), i.{}(), horizon=1000, runs=100)"
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        jobs = {
            "import imab_jax": ["import imab_jax"],
            "first simulate, BiasUCB": [first.format("BiasUCB")],
            "first simulate, EntropyKLUCB": [first.format("EntropyKLUCB")],
            "imab demo": [COMMAND, "demo", "--out", folder / "demo"],
            "imab run, 2,048 x 300,000": [COMMAND, "run", folder / "2048.toml", "--out", folder / "long"],
            "imab run, 100,000 x 1,000": [COMMAND, "run", folder / "100000.toml", "--out", folder / "many"],
            "imab run, ten policies": [COMMAND, "run", folder / "all.toml", "--out", folder / "all"],
            **{f"imab survey, {x}": [COMMAND, "survey", folder / f"{x}.csv"] for x in ("small", "wide", "log")},
        }
        with mock.patch.dict(os.environ, cache):
            rows = {name: in_a_fresh_process(*job)[0] for name, job in jobs.items()}
            for name in list(jobs)[1:4]:
                rows[name]["again, from JAX's cache"] = in_a_fresh_process(*jobs[name])[0]["seconds"]
        show("In a fresh process", rows)


SECTIONS = [step, calls, commands]
