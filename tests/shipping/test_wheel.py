"""mcugen works from its wheel, away from the checkout."""

import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support.programs import DIGITS, ROOT, shell


def test_an_installed_wheel_builds_and_verifies_the_example(tmp_path):
    shell(f"python -m hatchling build -t wheel -d '{tmp_path}/dist'", ROOT)
    shell("python -m venv --without-pip 'my vénv'", tmp_path)
    shell("python -m pip --python 'my vénv/bin/python' install -q --no-index --no-deps dist/*.whl", tmp_path)
    # The dependencies are borrowed. A folder named in a .pth file has its own .pth files ignored, the checkout's too.
    (packages,) = tmp_path.glob("my vénv/lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(path for path in sys.path if Path(path).name == "site-packages"))
    shutil.copy(DIGITS, tmp_path)

    def installed(arguments):
        return shell(f"'my vénv/bin/mcugen' {arguments}", tmp_path, PYTHONPATH="")

    module = Path(installed("cmake-module").strip())
    assert module.is_relative_to(packages)
    assert "mcugen_add_model" in module.read_text()
    assert module.with_name("flags.cmake").exists()
    assert "RAM" in installed("build digits.tflite --target cortex-m4 --selftest --library")
    assert "QEMU" in installed("verify digits.tflite --target cortex-m4")
    installed("inspect digits.tflite --target cortex-m4 --html report.html")
    assert (tmp_path / "report.html").stat().st_size


@pytest.mark.parametrize(
    ("difference", "has_wheel"),
    [
        ({}, True),
        ({"python_version": "3.14"}, True),
        ({"python_version": "3.15"}, False),
        ({"implementation_name": "pypy"}, False),
        ({"platform_machine": "aarch64"}, False),
        ({"sys_platform": "darwin"}, False),
    ],
)
def test_the_verify_extra_asks_only_for_a_wheel_that_exists(difference, has_wheel):
    (pin,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["verify"]
    computer = {"sys_platform": "linux", "platform_machine": "x86_64", "implementation_name": "cpython"}
    assert Requirement(pin).marker.evaluate({**computer, "python_version": "3.11", **difference}) == has_wheel
