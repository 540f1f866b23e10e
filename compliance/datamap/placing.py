"""Places boxes within their columns, and leads wires between them, so that few cross and none runs behind a box."""

import bisect
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

Point = tuple[float, float]
_SWEEPS = 4
_LANE_MARGIN = 3


@dataclass(eq=False)
class Box:
    """One with no width is a lane: the room that a wire takes to pass through a column."""

    column: int
    width: float = 0
    height: float = 0
    margin: float = _LANE_MARGIN
    x: float = 0
    y: float = 0
    # The heights of things outside this plan, towards which it is drawn.
    pulls: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Pin:
    """Where a wire meets a box, from the box's top."""

    box: Box
    offset: float = 0

    @property
    def y(self) -> float:
        return self.box.y + self.offset


class Plan:
    def __init__(self, boxes: list[Box], gap: float, *, slack: float = 1) -> None:
        """With `slack` above 1, the plan may be that much higher than its fullest column, for straighter wires."""
        self.columns: list[list[Box]] = [[] for _ in range(max(box.column for box in boxes) + 1)]
        for box in boxes:
            self.columns[box.column].append(box)
        self.slack, self.width, self.height = slack, -gap, 0.0
        # The left and the right edge of each column.
        self.spans: list[Point] = []
        for column in self.columns:
            left, widest = self.width + gap, max(box.width for box in column)
            self.width = left + widest
            self.spans.append((left, self.width))
            for box in column:
                box.x = left + (widest - box.width) / 2
        self._lanes: dict[Hashable, Box] = {}
        # Each piece of wire between two neighbouring columns, once. A dict, since a set's order would vary.
        self._pieces: dict[tuple[Pin, Pin], None] = {}

    def lane(self, column: int, bundle: Hashable) -> Pin:
        if (column, bundle) not in self._lanes:
            self._lanes[column, bundle] = box = Box(column)
            self.columns[column].append(box)
        return Pin(self._lanes[column, bundle])

    def wire(self, start: Pin, end: Pin, bundle: Hashable) -> list[Pin]:
        """Wires of one bundle share their lanes."""
        step = 1 if start.box.column <= end.box.column else -1
        pins = [start, *(self.lane(at, bundle) for at in range(start.box.column + step, end.box.column, step)), end]
        self._pieces |= dict.fromkeys(pairwise(pins[::step]))
        return pins

    def settle(self) -> None:
        self.height = self.slack * max(sum(box.height + 2 * box.margin for box in column) for column in self.columns)
        ties: dict[Box, list[tuple[Pin, Pin]]] = defaultdict(list)
        for one, other in self._pieces:
            if one.box is not other.box:
                ties[one.box].append((one, other))
                ties[other.box].append((other, one))
        for column in self.columns:
            self._pack(column, {box: (self.height - box.height) / 2 for box in column})
        tried = []
        for side in (-1, 1, 0) * _SWEEPS:
            self._sweep(ties, side, reorder=True)
            tried.append((self.crossings(), [[(box, box.y) for box in column] for column in self.columns]))
        # Of equals the last, since it has had the most time to follow the pulls.
        for column, best in zip(self.columns, min(tried[::-1], key=lambda one: one[0])[1], strict=True):
            column[:] = [box for box, _ in best]
            for box, y in best:
                box.y = y
        for _ in range(2 * _SWEEPS):
            self._sweep(ties, 0, reorder=False)
        self._trim()

    def route(self, pins: list[Pin]) -> list[Point]:
        """Level within a column. A wire between boxes of one column leaves and returns on the right."""
        points: list[Point] = []
        for one, other in pairwise(pins):
            points += self.way_out(one, right=one.box.column <= other.box.column)
            points += self.way_out(other, right=other.box.column <= one.box.column)[::-1]
        return points

    def way_out(self, pin: Pin, *, right: bool) -> list[Point]:
        """From a box's side to the edge of its column."""
        edge = self.spans[pin.box.column][right]
        return [(pin.box.x + right * pin.box.width if pin.box.width else edge, pin.y), (edge, pin.y)]

    def _sweep(self, ties: dict[Box, list[tuple[Pin, Pin]]], side: int, *, reorder: bool) -> None:
        """Moves each box level with its neighbours: those on the left (-1), on the right (1), or all."""
        for column in self.columns[:: -1 if side > 0 else 1]:
            wishes = {}
            for box in column:
                near = [far.y - own.offset for own, far in ties[box] if side in (0, far.box.column - box.column)]
                wishes[box] = fmean([*near, *(pull - box.height / 2 for pull in box.pulls)] or [box.y])
            if reorder:
                column.sort(key=lambda box, wishes=wishes: wishes[box] + box.height / 2)  # type: ignore[misc]
            self._pack(column, wishes)

    def _pack(self, column: list[Box], wishes: dict[Box, float]) -> None:
        """As near to the wishes as the order allows: boxes that would overlap move together, by their mean wish."""
        tops, taken = [], 0.0
        for box in column:
            tops.append(taken + box.margin)
            taken += box.height + 2 * box.margin
        runs: list[tuple[float, int]] = []
        for box, top in zip(column, tops, strict=True):
            shift, count = wishes[box] - top, 1
            while runs and runs[-1][0] > shift:
                before, many = runs.pop()
                shift, count = (before * many + shift * count) / (many + count), many + count
            runs.append((shift, count))
        shifts = (min(max(shift, 0), self.height - taken) for shift, count in runs for _ in range(count))
        for box, top, shift in zip(column, tops, shifts, strict=True):
            box.y = top + shift

    def crossings(self) -> int:
        count = 0
        ends: dict[int, list[float]] = defaultdict(list)
        for column, _, y in sorted((a.box.column, a.y, b.y) for a, b in self._pieces if a.box.column != b.box.column):
            at = bisect.bisect(ends[column], y)
            count += len(ends[column]) - at
            ends[column].insert(at, y)
        return count

    def _trim(self) -> None:
        boxes = [box for column in self.columns for box in column]
        top = min(box.y for box in boxes)
        for box in boxes:
            box.y -= top
        self.height = max(box.y + box.height for box in boxes)
