"""Takes measurements: inside one process through the timer, and of whole commands."""

import collections
import dataclasses
import json
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROUNDS = 3
OVERRUN = 4
DEVIATION_TOLERANCE = 0.05

CORES = len(os.sched_getaffinity(0))
CPU = "engine:cpu:1:1"
CUDA = f"engine:cuda:1:{CORES}"
NVJPEG2000 = ["nvjpeg2k:image:1:1", *(f"nvjpeg2k:tiles:1:{n}" for n in sorted({1, 4, CORES}))]

Command = tuple[list[str | Path], dict[str, str]]


@dataclasses.dataclass
class Timing:
    """The timer's report on one file."""

    path: Path
    report: dict[str, Any]

    def result(self, label: str) -> dict[str, Any]:
        return self.report.get("contenders", {}).get(label, {"error": self.report.get("error")})

    def ms(self, *labels: str) -> float:
        """The best of these contenders' medians, or NaN if none of them worked."""
        times = [self.result(label).get("times") for label in labels]
        return min((1000 * statistics.median(each) for each in times if each), default=math.nan)

    def defeats_nvjpeg2000(self) -> bool:
        return any("nvjpeg2kDecode" in each.get("error", "") for each in self.report.get("contenders", {}).values())

    def reject_outliers(self) -> None:
        """A contender through libvips whose picture is unlike the first one's has failed."""
        results = [each for each in self.report.get("contenders", {}).values() if "deviation" in each]
        for result in results[1:]:
            if not math.isclose(result["deviation"], results[0]["deviation"], rel_tol=DEVIATION_TOLERANCE):
                result.clear()
                result["error"] = "its picture is unlike ours"


@dataclasses.dataclass
class Meter:
    build: Path
    seconds: float
    failures: list[str] = dataclasses.field(default_factory=list)

    def home(self, stock: bool = False) -> dict[str, str]:
        return {"VIPSHOME": str(self.build / ("vips-home-stock" if stock else "vips-home"))}

    def time(
        self,
        labels: list[str],
        files: list[Path],
        env: dict[str, str] | None = None,
        cores: int | None = None,
        may_retry: bool = True,
    ) -> list[Timing]:
        command = [str(self.build / "tests/bench/timer"), str(self.seconds), ",".join(labels), *map(str, files)]
        env = self.home() | (env or {})
        if cores:
            command = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores])), *command]
            env["VIPS_CONCURRENCY"] = str(cores)
        if not files:
            return []
        run = subprocess.run(command, env=os.environ | env, stdout=subprocess.PIPE, text=True)
        reports = [json.loads(line) for line in run.stdout.splitlines() if line.startswith("{") and line.endswith("}")]
        reports += [{"error": f"the timer ended with status {run.returncode}"}] * (len(files) - len(reports))
        timings = [Timing(*pair) for pair in zip(files, reports, strict=True)]
        for index, timing in enumerate(timings):
            if may_retry and timing.defeats_nvjpeg2000():
                print(f"\nThe newest nvJPEG2000 fails on {timing.path.name}. 0.10 is timed instead, pixels unchecked.")
                env["NVJPEG2K_UNCHECKED"] = "1"
                env["LD_LIBRARY_PATH"] = f"{self.build / 'older'}:{os.environ.get('LD_LIBRARY_PATH', '')}"
                timings[index] = self.time(labels, [timing.path], env, cores, may_retry=False)[0]
                continue
            timing.reject_outliers()
            errors = {label: timing.result(label).get("error") for label in labels}
            self.failures += [
                f"{timing.path.name}, {label}: {error}"
                for label, error in errors.items()
                if error not in (None, "not tiled")
            ]
        return timings

    def once(self, command: Command) -> tuple[float, float]:
        """Milliseconds and peak resident megabytes of a whole process; NaN if it fails."""
        arguments, env = command
        start = time.perf_counter()
        quiet = [(os.POSIX_SPAWN_OPEN, sys.stdout.fileno(), os.devnull, os.O_WRONLY, 0)]
        child = os.posix_spawnp(arguments[0], tuple(arguments), os.environ | env, file_actions=quiet)
        _, status, usage = os.wait4(child, 0)
        elapsed = 1000 * (time.perf_counter() - start)
        if status:
            self.failures.append(f"{' '.join(map(str, arguments))}: wait status {status}")
            return math.nan, math.nan
        return elapsed, usage.ru_maxrss * 1024 / 1e6

    def commands(self, commands: dict[str, Command], rounds: int = ROUNDS) -> dict[str, list[float]]:
        """Runs the commands in turn, `rounds` times unless they are slow and more if they are quick."""
        times: dict[str, list[float]] = collections.defaultdict(list)

        def wants_more(name: str) -> bool:
            spent = sum(times[name]) / 1000
            return spent < self.seconds * (OVERRUN if len(times[name]) < rounds else 1)

        while names := [name for name in commands if wants_more(name)]:
            for name in names:
                times[name].append(self.once(commands[name])[0])
        return times
