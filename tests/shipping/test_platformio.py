"""PlatformIO's own build scripts, run by SCons as `pio run` runs them. `pio` itself would go online for its tools."""

import json
from pathlib import Path

import platformio
import pytest
from platformio.platform.base import PlatformBase
from support.programs import classifier, shell

import mcugen

PROJECT = {
    "platformio.ini": "[env:pc]\nplatform = desktop\n",
    "desktop/platform.json": json.dumps({"name": "desktop", "title": "PC", "description": "", "version": "1.0.0"}),
    "desktop/main.py": 'env = DefaultEnvironment()\nenv.Tool("gcc")\nDefault(env.BuildProgram())\n',
    "src/main.c": """
#include <net.h>
static net_arena_t arena;
int meals;
int main(void) { return net_run(&arena, NULL) || meals != NET_STEP_COUNT; }
""",
}
CONFIG = "extern int meals;\n#define NET_AFTER_STEP(step, layer) meals++\n"


@pytest.mark.parametrize("place", ["include", "src"])
def test_the_library_finds_the_projects_config_header(tmp_path, place):
    project = tmp_path / "my project"
    for path, text in {**PROJECT, f"{place}/mcugen_config.h": CONFIG}.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text)
    mcugen.compile(classifier(), target="cortex-m4", name="net", library=True, selftest=True).write(project / "lib/net")
    variables = {
        "PIOENV": "pc",
        "PROJECT_CONFIG": project / "platformio.ini",
        "BUILD_SCRIPT": project / "desktop/main.py",
    }
    arguments = " ".join(f"{key}={PlatformBase.encode_scons_arg(str(value))}" for key, value in variables.items())
    script = Path(platformio.__file__).with_name("builder") / "main.py"
    command = f"python -m SCons -Q --sconstruct '{script}' {arguments} && .pio/build/pc/program && echo fed"
    said = shell(command, project, PLATFORMIO_CORE_DIR=str(tmp_path), PLATFORMIO_SETTING_ENABLE_TELEMETRY="no")
    assert said.endswith("fed\n")
