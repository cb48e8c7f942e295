"""The long run of random graphs. A seed gives the same model and options every time."""

import multiprocessing
import traceback
from pathlib import Path

import click

from support.random_graphs import Trial


def _try(seed, target, floats, place, keep):
    trial = Trial(seed, target, floats)
    try:
        trial.judge(place)
    except Exception as error:
        click.echo(f"{trial}\n{''.join(traceback.format_exception(error, limit=-1))}")
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            (keep / f"{seed}.tflite").write_bytes(trial.content)
        raise SystemExit(1) from None


@click.command(help=__doc__)
@click.option("--first", default=0, show_default=True, help="The first seed.")
@click.option("--count", default=200, show_default=True)
@click.option("--step", default=1, show_default=True, help="Between seeds. The odd ones give the graphs that stream.")
@click.option("--target", help="Default: each seed picks one.")
@click.option("--float", "floats", is_flag=True, help="Turn the graphs into float.")
@click.option("--on", "place", type=click.Choice(["host", "qemu"]), default="host", show_default=True)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A folder for the models that fail.")
def main(first, count, step, target, floats, place, keep):
    failed = []
    for seed in range(first, first + count * step, step):
        # Wrong C may crash, and TFLite Micro aborts on some models.
        worker = multiprocessing.get_context("fork").Process(target=_try, args=(seed, target, floats, place, keep))
        worker.start()
        worker.join()
        if worker.exitcode < 0:
            click.echo(f"seed {seed}: stopped by signal {-worker.exitcode}")
        failed += [seed] * bool(worker.exitcode)
    click.echo(f"{count - len(failed)} of {count} graphs are exact" + f"; these failed: {failed}" * bool(failed))
    raise SystemExit(bool(failed))


main()
