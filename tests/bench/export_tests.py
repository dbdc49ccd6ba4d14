"""Writes a shell script for each meson test whose SUITE/NAME matches, for a host without meson.

    export_tests.py BUILD_DIR PATTERN OUT_DIR

Prints the build products that those tests need, relative to BUILD_DIR.
"""

import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any


def script(test: dict[str, Any], build: Path) -> str:
    # The kit's own library path must stay in force.
    env = [f"{name}={value}" for name, value in test["env"].items() if name != "LD_LIBRARY_PATH"]
    return f"cd {shlex.quote(test['workdir'] or str(build))} && exec env {shlex.join(env + test['cmd'])}\n"


def main() -> None:
    build, pattern, out = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    targets = {each["id"]: each for each in json.loads((build / "meson-info/intro-targets.json").read_text())}
    out.mkdir()
    for test in json.loads((build / "meson-info/intro-tests.json").read_text()):
        name = f"{test['suite'][0].split(':')[-1]}/{test['name']}"
        if re.search(pattern, name):
            (out / re.sub(r"\W", "-", name)).write_text(script(test, build))
            for needed in test["depends"]:
                print(*(Path(file).relative_to(build) for file in targets[needed]["filename"]), sep="\n")


if __name__ == "__main__":
    main()
