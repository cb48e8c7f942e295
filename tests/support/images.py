"""Firmware that opens images, and ways to damage one."""

import struct

from mcugen.image import LOADER
from mcugen.targets import find_target
from mcugen.verify.cross import CrossModel
from mcugen.verify.glue import Sources
from support.programs import ROOT, shell

ERRORS = {
    line.split()[1].removeprefix("MCUGEN_ERROR_"): int(line.split()[2])
    for line in LOADER.read_text().splitlines()
    if line.startswith("#define MCUGEN_ERROR_")
}


def flipped(image, bit):
    damaged = bytearray(image)
    damaged[bit // 8] ^= 1 << bit % 8
    return bytes(damaged)


class Firmware:
    """tests/image/slots.c on a target's board. It is linked once, and knows no model."""

    def __init__(self, folder, target, cflags=()):
        self.folder, self.board, self.script = folder, find_target(target).board, b""
        files = {path.name: path.read_bytes() for path in (ROOT / "firmware").iterdir() if path.is_file()}
        files |= {"harness.c": (ROOT / "tests/image/slots.c").read_bytes(), LOADER.name: LOADER.read_bytes()}
        sources = Sources({"none.c": b"typedef int none;\n"}, "none.c", files)
        (folder / "slots.elf").write_bytes(CrossModel(self.board, sources, list(cflags)).image())

    def open(self, slot, image, offset=0):
        """Writes a slot. Its reply is a status."""
        self.script += struct.pack("<4I", 0, slot, offset, len(image)) + image

    def run(self, slot, inputs):
        """Its reply is a status, then the outputs."""
        self.script += struct.pack("<4I", 1, slot, 0, 0) + b"".join(array.tobytes() for array in inputs)

    def replies(self):
        (self.folder / "input.bin").write_bytes(self.script)
        quiet = "-display none -monitor none -serial none -nic none"
        shell(f"qemu-system-arm -M {self.board.machine} {quiet} -semihosting -kernel slots.elf", self.folder)
        self.script = b""
        return (self.folder / "output.bin").read_bytes()
