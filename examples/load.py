"""Loads an HTJ2K file with pyvips: python3 load.py FILE"""

import json
import sys
from pathlib import Path

import pyvips


def describe(label: str, image: pyvips.Image) -> None:
    print(f"{label}: {image.width}x{image.height}, mean {image.avg():.0f}, by {image.get('vips-loader')}")


def main(path: str) -> None:
    data = Path(path).read_bytes()
    describe("file", pyvips.Image.new_from_file(path))
    describe("buffer", pyvips.Image.new_from_buffer(data, ""))
    with open(path, "rb") as file:
        source = pyvips.SourceCustom()
        source.on_read(file.read)
        describe("stream", pyvips.Image.new_from_source(source, ""))
    describe("options", pyvips.Image.htj2kload(path, page=2, engine="cpu"))

    stats = json.loads(pyvips.Operation.call("htj2kstats"))
    print("stats:", json.dumps(stats))

    # Pixels are decoded on demand, so damage shows when they are used.
    try:
        pyvips.Image.new_from_buffer(data[: len(data) // 2], "").avg()
    except pyvips.Error as error:
        print("error:", error.detail)


if __name__ == "__main__":
    main(sys.argv[1])
