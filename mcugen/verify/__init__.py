"""Runs the generated C, on the host and in QEMU."""

from mcugen.verify.host import HostRunner
from mcugen.verify.qemu import QemuRunner

__all__ = ["HostRunner", "QemuRunner"]
