"""Holds a report of `crew eval --json`, on standard input, to SciPy. It prints how many figures agreed."""

import json
import math
import sys
from importlib import import_module
from typing import Any

# By name, because SciPy ships without types.
stats = import_module("scipy.stats")
numpy = import_module("numpy")
# Past this many differences both sides draw at random, and each is within four standard errors.
MAX_COUNTED = 20
DRAWS = 10_000


def rates(score: dict[str, Any]) -> list[float]:
    return [case["pass_rate"] for case in score["cases"]]


def check_interval(score: dict[str, Any]) -> bool:
    """SciPy takes only a whole number of passes."""
    passes = sum(rates(score))
    if not math.isclose(passes, round(passes), abs_tol=1e-9):
        return False
    theirs = stats.binomtest(round(passes), len(score["cases"])).proportion_ci(0.95, method="wilson")
    assert numpy.allclose(score["interval"], theirs, rtol=0, atol=1e-12), (score["model"], score["interval"], theirs)
    return True


def rounded_sum(sample: Any, axis: int) -> Any:
    return numpy.round(numpy.sum(sample, axis=axis), 9)


def check_p_value(score: dict[str, Any], first: dict[str, Any]) -> bool:
    """SciPy needs two differences. Those that are 0 change nothing, and would make an exact count too long."""
    differences = [own - other for own, other in zip(rates(score), rates(first), strict=True) if own != other]
    if len(differences) < 2:
        return False
    is_exact = len(differences) <= MAX_COUNTED
    draws = math.inf if is_exact else 10 * DRAWS
    theirs = stats.permutation_test(
        (differences,), rounded_sum, permutation_type="samples", n_resamples=draws, batch=DRAWS, rng=1
    ).pvalue
    ours = score["against_first"]["p_value"]
    tolerance = 1e-12 if is_exact else 4 * math.sqrt(max(theirs * (1 - theirs), 1e-3) / DRAWS) * 1.2
    assert abs(ours - theirs) <= tolerance, (score["model"], ours, theirs)
    return True


scores = json.load(sys.stdin)["models"]
intervals = sum(map(check_interval, scores))
p_values = sum(check_p_value(score, scores[0]) for score in scores[1:])
print(json.dumps({"intervals": intervals, "p_values": p_values}))
