"""The command line. Each module adds its commands to the group."""

import atexit
import gc
import signal

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000  # a build keeps most of what it makes, so collecting often only costs time


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or Python spends a tenth of a second collecting as it exits
    # Importing takes a while, and an import that is interrupted can raise anything. There is nothing to clean up yet,
    # so until it is over Ctrl-C simply ends the process.
    is_interruptible = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_interruptible:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from mcugen.cli.failures import failures_reported
    from mcugen.cli.group import commands

    with failures_reported():
        if is_interruptible:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        commands(prog_name="mcugen")
