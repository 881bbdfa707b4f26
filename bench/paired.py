"""Compares two series of times that were taken in turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import expm1, log, nan, sqrt
from statistics import median

LEAST_PAIRS = 6  # Fewer have no 95% interval.


@dataclass
class Change:
    """A relative change and its 95% confidence interval."""

    pairs: int
    estimate: float = nan
    low: float = nan
    high: float = nan

    def cells(self) -> dict[str, str]:
        known = self.pairs >= LEAST_PAIRS
        return {
            "pairs": str(self.pairs),
            "change": f"{self.estimate:+.2%}" if known else "",
            "95% interval": f"{self.low:+.2%} to {self.high:+.2%}" if known else "",
        }


def change(times: Sequence[float], base: Sequence[float]) -> Change:
    """The Hodges-Lehmann estimate of the pairs' ratio, which a few disturbed pairs do not move."""
    logs = [log(a / b) for a, b in zip(times, base, strict=False)]
    n = len(logs)
    if n < LEAST_PAIRS:
        return Change(n)
    means = sorted((a + b) / 2 for a, b in combinations_with_replacement(logs, 2))
    outside = max(0, int(len(means) / 2 - 1.96 * sqrt(n * (n + 1) * (2 * n + 1) / 24)) - 1)
    return Change(n, expm1(median(means)), expm1(means[outside]), expm1(means[-1 - outside]))
