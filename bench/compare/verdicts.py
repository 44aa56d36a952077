"""Whether the rounds of a measurement show that it is within a limit, and by more than their noise."""

import math
import statistics
from enum import Enum, auto
from typing import TypedDict

CONFIDENCE = 0.95
LEAST_ROUNDS = 3
MET, UNCLEAR, NOT_MET = "met", "UNCLEAR", "NOT MET"


class Rule(Enum):
    BOUND = auto()  # the confidence bound on the median is within the limit
    WORST = auto()  # every round is, however few there are
    MEDIAN = auto()  # the median is: for a limit that already allows for noise


class Goal(TypedDict):
    limit: float
    at_least: bool  # else the limit is an upper bound
    unit: str
    median: float
    bound: float  # what the verdict holds against the limit
    verdict: str


def bound_rank(rounds: int) -> tuple[int, float]:
    """How many of the worst rounds the bound passes over, and the confidence that the true median is within it.

    This is the sign test: each round falls on the bad side of the true median with a chance of a half, whatever the
    shape of the noise. Under five rounds even the worst one gives less than CONFIDENCE.
    """

    def confidence(skipped: int) -> float:
        return 1 - sum(math.comb(rounds, bad) for bad in range(skipped + 1)) / (1 << rounds)

    skipped = 0
    while confidence(skipped + 1) >= CONFIDENCE:
        skipped += 1
    return skipped, confidence(skipped)


def goal(values: list[float], limit: float, unit: str, rule: Rule = Rule.BOUND, at_least: bool = False) -> Goal | None:
    """values has one figure for each round. None if there is none."""
    if not values:
        return None

    def within(value: float) -> bool:
        return value >= limit if at_least else value <= limit

    median, worst_first = statistics.median(values), sorted(values, reverse=not at_least)
    bounds = {Rule.BOUND: worst_first[bound_rank(len(values))[0]], Rule.WORST: worst_first[0], Rule.MEDIAN: median}
    bound = bounds[rule]
    if within(bound) and (rule is Rule.WORST or len(values) >= LEAST_ROUNDS):
        verdict = MET
    else:
        verdict = UNCLEAR if within(median) and rule is not Rule.WORST else NOT_MET
    return {"limit": limit, "at_least": at_least, "unit": unit, "median": median, "bound": bound, "verdict": verdict}
