"""Every expected failure, with the exit status that the command line gives it."""


class Error(Exception):
    """An expected failure. The message names the cause and the fix."""

    exit_status = 1


class ModelError(Error):
    """The model is unreadable, corrupt, or uses something that mcugen does not handle."""


class BudgetError(Error):
    """No plan fits the RAM or flash limit."""


class OutputError(Error):
    """The generated files could not be written."""


class RunError(Error):
    """The generated C did not compile, faulted, timed out or returned an error."""


class MismatchError(Error, AssertionError):
    """The outputs differ from the expected ones. Test frameworks count it as a failed assertion."""


class UsageError(Error):
    """An option or an argument is wrong."""

    exit_status = 2


class ToolMissingError(Error):
    """A compiler or emulator is needed and was not found."""

    exit_status = 3
