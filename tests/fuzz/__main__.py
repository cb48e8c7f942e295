"""The long run. Case N is the same mutant every time, so `--first N --cases 1` repeats it."""

import traceback
from pathlib import Path

import click

from fuzz.campaign import Campaign, Hang, case


@click.command(help=__doc__)
@click.option("--cases", default=1000, show_default=True)
@click.option("--first", default=0, show_default=True, help="The number of the first case.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A folder for the mutants that fail.")
def main(cases, first, keep):
    campaign = Campaign()
    for number in range(first, first + cases):
        seed, target, model = case(number)
        try:
            campaign.run(model, target)
        except (Exception, Hang) as error:
            campaign.outcomes["FAILED"] += 1
            click.echo(
                f"case {number}, from {seed}, for {target}:\n{''.join(traceback.format_exception(error, limit=-3))}"
            )
            if keep:
                keep.mkdir(parents=True, exist_ok=True)
                (keep / f"{number}.tflite").write_bytes(model)
        done = number + 1 - first
        if done % 1000 == 0 or done == cases:
            click.echo(f"{done} cases: " + "; ".join(f"{count} {kind}" for kind, count in campaign.outcomes.items()))
    raise SystemExit(bool(campaign.outcomes["FAILED"]))


main()
