"""Compiles a model to code that runs at any address, and proves that it does."""

import json
import re
import struct
from collections.abc import Mapping, Sequence

from mcugen.errors import BudgetError, RunError, UsageError
from mcugen.image.format import ALIGNMENT, LOADER, SOURCES, Code, Core, Extension, Needs, pack
from mcugen.lower import Program
from mcugen.ops.custom import Custom
from mcugen.targets import Board, Feature, Target
from mcugen.verify.cross import CrossModel
from mcugen.verify.elf import Elf
from mcugen.verify.glue import Sources, find_file, glue_sources
from mcugen.verify.tools import flag_list

_POSITION_INDEPENDENT = ("-fPIE", "-fno-lto")
# math.c and divide.c are compiled as the image is linked, and their arithmetic needs these whatever the user's flags.
_SUPPORT = "-O2 -fPIE -ffunction-sections -fdata-sections -fno-fast-math -ffp-contract=off -fno-builtin math.c divide.c"
_OTHER_ADDRESS = 0x6B5A49F0  # differs from 0 in every byte
_FPU = Extension.SINGLE_PRECISION | Extension.DOUBLE_PRECISION


class _ImageModel(CrossModel):
    def compiled(self) -> Elf:
        return Elf(self._object)

    def linked_at(self, address: int, run: str, reset: str) -> Elf:
        options = f"-Wl,--defsym=image_base={address},--pic-veneer,--build-id=none,-e,{run},-u,{reset}"
        return Elf(self._link(options, *_SUPPORT.split()))


def image_board(program: Program) -> Board:
    """Refuses a program that no image can hold."""
    target = program.target
    if target.board is None or not target.has(Feature.THUMB1):
        raise UsageError(f"images are for the Cortex-M targets, not {target.name}. Choose one, or use mcugen build.")
    if program.external_ports:
        raise UsageError("an image keeps its ports in the arena. Leave out --ports external, or use mcugen build.")
    if any(isinstance(layer.node.op, Custom) for layer in program.layers):
        raise UsageError("an image cannot call the firmware's functions for --custom operators. Use mcugen build.")
    return target.board


def link_image(
    program: Program, name: str, files: Mapping[str, str], cflags: Sequence[str], max_flash: int | None
) -> bytes:
    board, flags = image_board(program), [*flag_list(cflags), *_POSITION_INDEPENDENT]
    support = {path.name: path.read_bytes() for path in sorted(SOURCES.iterdir())}
    needs = _needs(board, flags, support)
    _check_flags(program.target, needs, [*board.flags, *flags])
    if needs.core is Core.M4 and needs.extensions & _FPU == Extension.SINGLE_PRECISION:
        flags.append("-mfpu=fpv4-sp-d16")  # no macro tells the loader an M4's FPU from an M7's, which has more
    linked = glue_sources(program, name, files, stepped=False)
    model = _ImageModel(board, Sources(linked.model, linked.main, support), flags)
    image = pack(program, json.loads(files[find_file(files, f"{name}.json")]), _proven_code(model, name, needs))
    if max_flash is not None and len(image) > max_flash:
        raise BudgetError(
            f"with its header and library routines, the image takes {len(image):,} bytes, and --max-flash is "
            f"{max_flash:,}. Raise the limit, or try --optimize size."
        )
    return image


def _needs(board: Board, flags: Sequence[str], support: Mapping[str, bytes]) -> Needs:
    if "-mbig-endian" in flags:
        raise UsageError("images are little-endian. Leave out -mbig-endian, or use mcugen build.")
    probe = {file: support[file] for file in ("needs.c", LOADER.name)}
    words = _ImageModel(board, Sources(probe, "needs.c", {}), flags).compiled().sections[".needs"].content
    core, hard_float, extensions = struct.unpack("<3I", words)
    return Needs(Core(core), bool(hard_float), Extension(extensions))


def _check_flags(target: Target, needs: Needs, flags: Sequence[str]) -> None:
    """The flags must keep the target's assembly, and describe a core that the loader can tell from others."""
    is_mainline = needs.core not in (Core.NONE, Core.M0, Core.M23)
    present = {
        Feature.THUMB1: needs.core is not Core.NONE,
        Feature.THUMB2: is_mainline,
        Feature.DSP: Extension.DSP in needs.extensions,
        Feature.HELIUM: needs.core is Core.M55,
    }
    if any(target.has(feature) and not is_present for feature, is_present in present.items()):
        raise UsageError(
            f"these --cflags turn off instructions that the {target.name} kernels need. Change them, or the target. "
            "Helium needs -mfloat-abi=hard or softfp."
        )
    if needs.core is Core.M33 and any(re.match(r"-mcpu=cortex-m(52|55|85)|-march=armv8\.1", flag) for flag in flags):
        raise UsageError(
            "without Helium, the loader takes this core for a Cortex-M33. Use --target cortex-m33 and its own -mcpu: "
            "that image runs on both."
        )


def _proven_code(model: _ImageModel, name: str, needs: Needs) -> Code:
    """Code that has no variables, and is the same bytes wherever it is linked, holds no address of its own."""
    entries = f"{name}_run", f"{name}_reset"
    elf = model.linked_at(0, *entries)
    if others := [title for title, section in elf.sections.items() if section.takes_memory and title != ".image"]:
        raise _unfit(f"it has the section {' and '.join(others)}, and an image holds only code and constants")
    code = elf.sections[".image"]
    address = _OTHER_ADDRESS & -max(code.alignment, ALIGNMENT)
    moved = model.linked_at(address, *entries).sections[".image"].content
    if moved != code.content:
        first = next((at for at, (a, b) in enumerate(zip(code.content, moved, strict=False)) if a != b), len(moved))
        raise _unfit(f"{elf.symbol_at(first) or 'a table'} holds an absolute address")
    run, reset = (elf.symbols[entry].address for entry in entries)
    return Code(code.content, run, reset, code.alignment, needs)


def _unfit(cause: str) -> RunError:
    return RunError(
        f"the compiled model cannot be an image: {cause}. Leave out any --cflags that add checks, hooks or sections. "
        "Otherwise, report this with the compiler's version, and use mcugen build meanwhile."
    )
