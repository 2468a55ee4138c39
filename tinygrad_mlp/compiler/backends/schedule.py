"""Which values of a program are stored, by which loop, and where.

A run of elementwise calls becomes one loop, together with a sum that ends it. What has to be stored
gets a place in one workspace, and places are reused.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter

from ...kernels import primitives as p
from ..program import Program, Value
from .formulas import template

ALIGNMENT = 64
MOST_JOINED = 4  # arrays that one loop fills


@dataclass(eq=False)
class Job:
    """One loop nest, or one call. It fills some arrays: {where it is stored: the value}."""

    fills: dict[Value, Value] = field(default_factory=dict)
    check: Value | None = None  # instead: stop here if this is false
    reads: list[Value] = field(default_factory=list)  # the stored arrays, views and arguments


def is_reduction(value: Value) -> bool:
    reduces = value.primitive in (p.sum, p.extreme) and value.sources[0].size > 0
    return reduces and (
        value.dtype.kind == "f" or (value.dtype.kind == "b" and value.primitive is p.extreme)
    )


class Schedule:
    def __init__(self, program: Program) -> None:
        self.program, self.stored = program, set[Value]()
        self.jobs = self._plan_jobs()
        for job in self.jobs:
            job.reads = self._reads(job)
        self.offsets, self.size = self._plan_memory()

    def _plan_jobs(self) -> list[Job]:
        needs: defaultdict[Value, set[Job | None]] = defaultdict(set)  # None: it must be stored
        for value in self.program.lasting():
            needs[value].add(None)
        # For a value: the loops that read it through a view, or broadcast it.
        askew: defaultdict[Value, set[Job]] = defaultdict(set)
        jobs: list[Job] = []
        for block in reversed(self.program.blocks):
            if block.writes:
                jobs.append(Job(dict(block.writes)))
                for _, value in block.writes:
                    needs[value].add(jobs[-1])
            if block.check is not None:
                jobs.append(Job(check=block.check))
                needs[block.check].add(None)
            for value in reversed(block.values):
                looped, home = template(value) is not None, None
                if looped and len(needs[value]) == 1 and None not in needs[value]:
                    (home,) = needs[value]  # its only user's loop computes it on the way
                elif value.view is None and value.primitive is not None:
                    if not (looped and jobs and _can_join(value, jobs[-1], askew[value])):
                        jobs.append(Job())
                    jobs[-1].fills[value] = value
                    self.stored.add(value)
                    home = jobs[-1] if looped or is_reduction(value) else None
                for source in value.sources:
                    in_step = is_reduction(value) or source.shape == value.shape
                    needs[source].add(home if in_step else None)
                    if value.view is not None:
                        askew[source] |= askew[value] | {job for job in needs[value] if job}
                    elif home is not None and not in_step:
                        askew[source].add(home)
        return jobs[::-1]

    def _reads(self, job: Job) -> list[Value]:
        found, seen = {job.check} if job.check else set(), set(job.fills) & self.stored
        stack = [x for target, v in job.fills.items() for x in (v.sources if v is target else [v])]
        while stack:
            value = stack.pop()
            if value not in seen:
                seen.add(value)
                if value in self.stored or value.view is not None or value.primitive is None:
                    found.add(value)
                else:
                    stack += value.sources
        return sorted(found, key=attrgetter("time"))

    def _plan_memory(self) -> tuple[dict[Value, int], int]:
        last_use = {x.base: job for job in self.jobs for x in job.reads}
        lasting = {*self.program.outputs, *self.program.gradients}
        offsets: dict[Value, int] = {}
        free: defaultdict[int, list[int]] = defaultdict(list)
        size = 0

        def place(value: Value) -> None:
            nonlocal size
            room = _room(value)
            if free[room]:
                offsets[value] = free[room].pop()
            else:
                offsets[value], size = size, size + room

        for value in self.program.values():
            if value.constant is not None:
                place(value)
        for job in self.jobs:
            bases = dict.fromkeys(x.base for x in job.reads)
            spent = [
                x for x in bases if last_use[x] is job and x in self.stored and x not in lasting
            ]
            for target in [x for x in job.fills if x in self.stored]:
                if reusable := [x for x in spent if _can_overwrite(target, x, job.reads)]:
                    offsets[target] = offsets[reusable[0]]
                    spent.remove(reusable[0])
                else:
                    place(target)
            for value in spent:
                free[_room(value)].append(offsets[value])
        return offsets, size


def _can_join(value: Value, job: Job, askew: set[Job]) -> bool:
    """Whether the loop that comes next can compute this value as well, saving a pass."""
    alike = all(x is y and x.shape == value.shape and template(x) for x, y in job.fills.items())
    return 0 < len(job.fills) < MOST_JOINED and alike and job not in askew


def _can_overwrite(target: Value, old: Value, reads: list[Value]) -> bool:
    """Whether the target's loop reads each element of `old` only where it writes that element."""
    alike = (old.shape, old.dtype) == (target.shape, target.dtype)
    through_view = any(x is not old and x.base is old for x in reads)
    return alike and template(target) is not None and not through_view


def _room(value: Value) -> int:
    return -(-value.size * value.dtype.itemsize // ALIGNMENT) * ALIGNMENT
