"""Runs an image on a QEMU board, through the loader that firmware uses."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from mcugen.emit.templates import render
from mcugen.errors import UsageError
from mcugen.image.format import LOADER, Header
from mcugen.image.linking import image_board
from mcugen.lower import Program
from mcugen.verify import QemuRunner
from mcugen.verify.glue import find_file


class ImageRunner(QemuRunner):
    """The harness gets a stand-in for the generated C, which holds the image and passes each call on to the loader."""

    def __init__(
        self, program: Program, name: str, files: Mapping[str, str], image: bytes, cflags: Sequence[str], timeout: float
    ) -> None:
        image_board(program)
        header, manifest = Header.of(image), json.loads(files[find_file(files, f"{name}.json")])
        if header.model_sha256.hex() != manifest["model_sha256"]:
            raise UsageError("the image was made from another model file. Give that one.")
        if header.build_hash != int(manifest["build_hash"], 16):
            raise UsageError(
                "the image was made with other options, or by another version of mcugen. "
                "Give the --target, --name and other options that `mcugen image` had."
            )
        interface = render(
            "image/stand_in.h",
            name=name,
            header=files[find_file(files, f"{name}.h")],
            loader=LOADER.read_text(encoding="utf-8"),
            graph=program.graph,
            size=len(image),
        )
        slot = render("image/stand_in.c", words=np.frombuffer(image + bytes(-len(image) % 4), "<u4"))
        super().__init__(program, name, {f"{name}.h": interface, f"{name}.c": slot}, cflags, timeout)
