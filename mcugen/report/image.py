"""The few lines that say what an image needs and gives."""

from pathlib import Path

from mcugen.api import Build
from mcugen.api.check import Checked, NotChecked
from mcugen.api.image import Image
from mcugen.image.format import Core, Extension, Header
from mcugen.report.summary import check_fact, print_heading, print_warnings, summary_facts
from mcugen.report.terminal import print_facts

_CORES = {Core.M0: "M0 or M0+", Core.M4: "M4 or M7", Core.M55: "M55 or M85"}
_EXTENSIONS = {
    Extension.UNALIGNED: "unaligned access",
    Extension.DSP: "DSP",
    Extension.SINGLE_PRECISION: "an FPU",
    Extension.DOUBLE_PRECISION: "double precision",
    Extension.FLOAT_VECTORS: "Helium's floats",
}


def print_image_summary(build: Build, image: Image, folder: Path, check: Checked | NotChecked) -> None:
    flash = f"{len(image.content):,} bytes: the whole image (exact)"
    print_heading(build)
    print_facts((label, flash if label == "Flash" else text) for label, text in summary_facts(build.manifest))
    print_facts([("Firmware", _describe_needs(Header.of(image.content))), check_fact(check)])
    print_facts([("Files", f"{folder}: {', '.join(image.files)}")])
    print_warnings(build)


def _describe_needs(header: Header) -> str:
    core = Core(header.core)
    extensions = (text for extension, text in _EXTENSIONS.items() if header.extensions & extension)
    needs = ", ".join([f"the {'hard' if header.hard_float else 'soft'} float ABI", *extensions])
    return f"must be built for a Cortex-{_CORES.get(core, core.name)}, with {needs}"
