"""mcugen doctor and mcugen targets: what this computer and this release can do."""

from mcugen.cli.group import commands
from mcugen.errors import ToolMissingError
from mcugen.report.terminal import print_facts, print_table
from mcugen.targets import PARTS, TARGETS, TOOLCHAINS, Part, Tool, Toolchain
from mcugen.verify.cache import cache_folder
from mcugen.verify.cross import find_linker
from mcugen.verify.reference import INTERPRETERS
from mcugen.verify.tools import HOST_CC, version


@commands.command()
def targets() -> None:
    """List the processors, the QEMU board that runs each, and the parts."""
    rows = [
        (target.name, target.summary, *((target.board.machine, target.board.note) if target.board else ("", "")))
        for target in TARGETS.values()
    ]
    print_table(["Target", "Kernels", "QEMU board", "Note"], rows)
    print()
    parts = [(part.name, part.megahertz, _targets_with(part), part.summary) for part in PARTS.values()]
    print_table(["Part", "MHz", "Targets", "Memory"], parts, numeric=["MHz"])


def _targets_with(part: Part) -> str:
    having = [target for target in TARGETS.values() if part.name in target.parts]
    if len(having) == len(TARGETS):
        return "all"
    return ", ".join(target.name + " (default)" * (target.part == part) for target in having)


@commands.command()
def doctor() -> None:
    """Say which tools were found, and how to install the rest."""
    missing = [] if _report(HOST_CC) else [HOST_CC.title]
    for toolchain in TOOLCHAINS:
        lacking = [tool.title for tool in (toolchain.compiler, toolchain.emulator) if not _report(tool, toolchain)]
        missing += [] if toolchain.is_optional else lacking
    for interpreter in INTERPRETERS:
        print(f"{interpreter.title}, an optional reference for verify")
        found = interpreter.version()
        print_facts([("Found", found) if found else ("Not found", f"it comes with {interpreter.install}")])
    print("Cache of compiled code")
    print_facts([("Folder", str(cache_folder() or "none; the cache is off"))])
    if missing:
        raise ToolMissingError(f"missing: {', '.join(missing)}. `build` and `inspect` work without any of these tools.")


def _users(toolchain: Toolchain) -> str:
    return " and ".join(
        name for name, target in TARGETS.items() if target.board and target.board.toolchain == toolchain
    )


def _report(tool: Tool, toolchain: Toolchain | None = None) -> bool:
    purpose = f", only for running {_users(toolchain)}" if toolchain and toolchain.is_optional else ""
    print(f"{tool.title}{purpose} ({tool.variable} names another)")
    try:
        path = tool.find()
        print_facts([("Found", path), ("", version(path))])
        if toolchain and tool is toolchain.compiler:
            find_linker(toolchain)
    except ToolMissingError as error:
        print_facts([("Problem", str(error).partition(". ")[0]), *tool.install.items()])
        return False
    return True
