"""mcugen works from its wheel, away from the checkout."""

import shutil
import sys
from pathlib import Path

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
    assert "RAM" in installed("build digits.tflite --target cortex-m4 --selftest --library")
    assert "QEMU" in installed("verify digits.tflite --target cortex-m4")
    installed("inspect digits.tflite --target cortex-m4 --html report.html")
    assert (tmp_path / "report.html").stat().st_size
