"""mcugen passes."""

import inspect

from mcugen.cli.group import commands
from mcugen.passes import DEFAULT_PASSES, PASSES
from mcugen.report.terminal import print_table


@commands.command()
def passes() -> None:
    """List the graph passes and their default order."""
    rows = [(name, ", ".join(step.needs), (inspect.getdoc(step) or "").split("\n")[0]) for name, step in PASSES.items()]
    print_table(["Pass", "Needs", "What it does"], rows)
    print(f"\nThe default is:\n  --passes {','.join(DEFAULT_PASSES)}")
