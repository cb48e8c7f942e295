"""Finds the parts of mcugen. Data folders lie inside an installed wheel, and beside the package in a checkout."""

import importlib
import pkgutil
import sys
from pathlib import Path

VERSION = "0.2.0"

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
FIRMWARE = _ROOT / "firmware"
CMAKE = _ROOT / "cmake"


def import_modules(package: str) -> None:
    """Import every module of a package, in order of name, so that each registers what it defines."""
    for module in pkgutil.iter_modules(sys.modules[package].__path__):
        importlib.import_module(f"{package}.{module.name}")
