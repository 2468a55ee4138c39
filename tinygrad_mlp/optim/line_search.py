"""Choosing how far to step along a downhill direction.

A step length t meets the strong Wolfe conditions if

    loss(t) ≤ loss(0) + 0.0001 · t · slope(0)      the loss falls enough, and
    |slope(t)| ≤ 0.9 · |slope(0)|                  the slope has flattened.

The search lengthens the step until it has passed such a point, and then narrows the interval
(Nocedal and Wright, Numerical Optimization, section 3.5). It tries the lengths that PyTorch tries.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.registry import Array

ENOUGH_DECREASE = 1e-4
FLAT_ENOUGH = 0.9
SMALLEST_MOVE = 1e-9  # of any parameter: an interval narrower than this is not divided again


class Point(NamedTuple):
    """What was found a step of length t along the direction."""

    t: float
    loss: float
    slope: float  # d loss / d t
    grad: Array


def strong_wolfe(
    probe: Callable[[float], Point], start: Point, t: float, reach: float, budget: int
) -> Point:
    """The best point found by trying t, and then at most `budget` other lengths.

    `reach` is the direction's largest element in size.
    """

    def falls_enough(point: Point) -> bool:  # False for NaN, so the search backs away from it
        return point.loss <= start.loss + ENOUGH_DECREASE * point.t * start.slope

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -FLAT_ENOUGH * start.slope

    last, point = start, probe(t)
    for tried in range(budget):
        if not falls_enough(point) or (tried > 1 and point.loss >= last.loss):
            break
        if is_flat(point):
            return point
        if point.slope >= 0:
            break
        shortest = point.t + 0.01 * (point.t - last.t)
        last, point = point, probe(_cubic_minimum(last, point, shortest, 10 * point.t))
    else:
        return point if point.loss < start.loss else start

    best, other = (point, last) if point.loss < last.loss else (last, point)
    was_near_an_end = False
    for _ in range(budget - tried):
        left, right = sorted((best.t, other.t))
        if (right - left) * reach < SMALLEST_MOVE:
            break
        t = _cubic_minimum(best, other, left, right)
        # A guess near an end hardly narrows the interval, so two in a row are not allowed.
        margin = 0.1 * (right - left)
        inside = min(max(t, left + margin), right - margin)
        if was_near_an_end or t in (left, right):
            t = inside
        was_near_an_end = t != inside

        point = probe(t)
        if not falls_enough(point) or point.loss >= best.loss:
            best, other = (point, best) if point.loss < best.loss else (best, point)
        elif is_flat(point):
            return point
        elif point.slope * (other.t - best.t) >= 0:  # uphill towards `other`: turn back
            best, other = point, best
        else:
            best = point
    return best


@np.errstate(all="ignore")
def _cubic_minimum(a: Point, b: Point, least: float, most: float) -> float:
    """Where the cubic with these two losses and slopes has its minimum, kept within bounds."""
    a, b = (a, b) if a.t <= b.t else (b, a)
    bend = a.slope + b.slope - 3 * np.divide(a.loss - b.loss, a.t - b.t)
    root = np.sqrt(bend * bend - a.slope * b.slope)  # NaN if the cubic has no minimum
    t = float(b.t - (b.t - a.t) * ((b.slope + root - bend) / (b.slope - a.slope + 2 * root)))
    return (least + most) / 2 if math.isnan(t) else min(max(t, least), most)
