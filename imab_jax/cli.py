"""The `imab` command. It imports the simulator only inside a command, so that `--help` answers at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import imab_jax as imab

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"imab {imab.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Simulate informational multi-armed bandits."""


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for regret.png, binary.nc and ternary.nc.")],
    horizon: Annotated[float, typer.Option(metavar="N", help="Rounds in a run.")] = 1_500_000,
    runs: Annotated[float, typer.Option(metavar="N", help="Runs of each policy on each set-up.")] = 100,
    seed: Annotated[int, typer.Option(metavar="N", help="The random seed.")] = 0,
) -> None:
    """Run the four experiments of Weinberger and Yemini's slides."""
    table = imab.demo.run(out, horizon=horizon, runs=runs, seed=seed)
    print(f"Regret in nats after {horizon:,.0f} rounds, over {runs:,.0f} runs\n")
    print(table.to_string(float_format="{:,.1f}".format, formatters={"best_arm_share": "{:.2%}".format}))
    print(f"\nWrote regret.png, binary.nc and ternary.nc in {out}")


def main() -> None:
    """Run the command. Bad input ends with a short message and no traceback."""
    try:
        app()
    except (ValueError, TypeError, OSError) as error:
        sys.exit(f"imab: {error}")
