"""Converts a folder of HTJ2K files to tiled, pyramidal TIFF on a Dask cluster.

    python3 convert_folder.py IN_DIR OUT_DIR [SCHEDULER_ADDRESS]

Without an address it starts a cluster on this machine. Every worker needs libvips, pyvips and the
module, and must see both folders under the same paths.
"""

import sys
from pathlib import Path

import pyvips
from dask.distributed import Client, as_completed

SUFFIXES = {".jph", ".jhc", ".jp2", ".j2c", ".j2k"}


def convert(source: Path, folder: Path) -> None:
    """The result gets its name only once it is whole."""
    partial = folder / f"{source.name}.partial"
    try:
        pyvips.Image.new_from_file(str(source)).tiffsave(str(partial), tile=True, pyramid=True, compression="deflate")
        partial.rename(folder / f"{source.name}.tif")
    finally:
        partial.unlink(missing_ok=True)


def main(source_dir: str, out_dir: str, scheduler: str | None = None) -> int:
    sources = sorted(path for path in Path(source_dir).resolve().iterdir() if path.suffix.lower() in SUFFIXES)
    folder = Path(out_dir).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    failed = 0

    # libvips has threads of its own, and one error buffer a process: give each task a process.
    with (
        Client(scheduler) if scheduler else Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client
    ):
        tasks = dict(zip(client.map(convert, sources, folder=folder), sources, strict=True))
        for task in as_completed(tasks):
            if error := task.exception():
                print(f"{tasks[task]}: {error}", file=sys.stderr)
                failed += 1
    print(f"{len(sources) - failed} converted, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
