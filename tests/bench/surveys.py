"""Looks for slow corners: every engine beside its peer, on work that the targets do not name."""

import subprocess
import tempfile
from pathlib import Path

from measure import CPU, CUDA, NVJPEG2000, Meter
from report import Row, table

ENGINES = ["cpu", "cuda"] if Path("/proc/driver/nvidia").exists() else ["cpu"]
CALLERS = (1, 2, 4, 16, 64)
PAGES = range(6)

# Width and height for all the pixels, then for a tenth of them, and options for the test encoder.
GIGAPIXELS = {
    "Untiled": ((32768, 32768), (10362, 10362), ["--components", "1"]),
    "Untiled RGB": ((32768, 32768), (10362, 10362), ["--components", "3"]),
    "65,535 tiles": ((32640, 32896), (10368, 10368), ["--components", "1", "--tile", "128"]),
}

HEADS = [head for engine in ENGINES for head in (f"{engine}, ns a sample", "Times its peer")]


def compare(meter: Meter, path: Path, callers: int = 1, page: int = 0) -> Row:
    """Each engine's cost, and its ratio to the best way of running its peer."""
    if callers == 1:
        pairs = {"cpu": (CPU, ["openjph::1:1"]), "cuda": (CUDA, NVJPEG2000)}
    else:
        pairs = {
            "cpu": (f"engine:cpu:{callers}:1", [f"openjph::{callers}:1"]),
            "cuda": (f"engine:cuda:{callers}:1", [f"nvjpeg2k:{way}:{callers}:1" for way in ("image", "tiles")]),
        }
    contests = [pairs[engine] for engine in ENGINES]
    labels = [label for ours, peers in contests for label in (ours, *peers)]
    (t,) = meter.time(labels, [path], env={"BENCH_PAGE": str(page)})
    samples = t.report.get("samples", 1)
    return [figure for ours, peers in contests for figure in (1e6 * t.ms(ours) / samples, t.ms(*peers) / t.ms(ours))]


def corners(meter: Meter, files: list[Path]) -> None:
    table("Corners", ["Image", *HEADS], [[path.stem, *compare(meter, path)] for path in files])


def pages(meter: Meter, files: list[Path]) -> None:
    for path in files:
        rows: list[Row] = [[page, *compare(meter, path, page=page)] for page in PAGES]
        table(f"Pages of {path.stem}", ["Page", *HEADS], rows)


def callers(meter: Meter, files: list[Path]) -> None:
    for path in files:
        rows: list[Row] = [[count, *compare(meter, path, callers=count)] for count in CALLERS]
        table(f"Callers of {path.stem}", ["Callers", *HEADS], rows)


def convert_new(meter: Meter, size: tuple[int, int], options: list[str]) -> dict[str, tuple[float, float]]:
    """Milliseconds and resident megabytes of `vips rawsave` on a new image, for each engine."""
    with tempfile.NamedTemporaryFile(suffix=".jph") as image:
        shape = ["--repeat", "2", "--width", str(size[0]), "--height", str(size[1])]
        subprocess.run([meter.build / "tests/encoder/encode", *shape, *options, image.name], check=True)
        command: list[str | Path] = ["vips", "rawsave", image.name, "/dev/null"]
        return {engine: meter.once((command, meter.home() | {"VIPS_HTJ2K_ENGINE": engine})) for engine in ENGINES}


def gigapixel(meter: Meter, files: list[Path]) -> None:
    rows: list[Row] = []
    for name, (whole, tenth, options) in GIGAPIXELS.items():
        large, small = convert_new(meter, whole, options), convert_new(meter, tenth, options)
        rows += [[name, engine, *large[engine], small[engine][0]] for engine in ENGINES]
    table("`vips rawsave` of a gigapixel", ["Layout", "Engine", "ms", "MB resident", "ms for a tenth"], rows)


SURVEYS = {survey.__name__: survey for survey in (corners, pages, callers, gigapixel)}
