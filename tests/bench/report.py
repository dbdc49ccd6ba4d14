"""Prints Markdown tables, and keeps a verdict on each target."""

import dataclasses
import math
import operator
import statistics
from collections.abc import Iterable, Sequence

Row = list[str | float]

RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


def cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(title: str, heads: Sequence[str], rows: Iterable[Row]) -> None:
    print(f"\n### {title}\n")
    for row in (heads, ["---"] + ["---:"] * (len(heads) - 1), *rows):
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)


def complete(values: Sequence[float]) -> bool:
    return bool(values) and not any(map(math.isnan, values))


def mean(values: Sequence[float]) -> float:
    return statistics.geometric_mean(values) if complete(values) else math.nan


def least(values: Sequence[float]) -> float:
    return min(values) if complete(values) else math.nan


def most(values: Sequence[float]) -> float:
    return max(values) if complete(values) else math.nan


@dataclasses.dataclass
class Verdicts:
    rows: list[Row] = dataclasses.field(default_factory=list)

    def judge(self, target: str, what: str, measured: float, relation: str, bound: float) -> None:
        met = "met" if RELATIONS[relation](measured, bound) else "**missed**"
        self.rows.append(
            [target, what, f"{relation} {bound:g}", measured, "not measured" if math.isnan(measured) else met]
        )

    def print(self) -> None:
        if self.rows:
            table("Targets", ["Target", "Measure", "Goal", "Measured", "Verdict"], self.rows)
