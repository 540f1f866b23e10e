"""Lays out cards within their teams' frames, and the frames among each other, by the same method at both levels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from statistics import fmean
from typing import NamedTuple

import networkx as nx

from compliance.datamap import columns
from compliance.datamap.placing import Box, Pin, Plan, Point

# From one card to another, by their numbers.
Link = tuple[int, int]
_HEAD, _PAD, _ARC_ROOM, _EDGE = 38, 12, 18, 32
_CARD_GAP, _FRAME_GAP, _CARD_MARGIN, _FRAME_MARGIN = 48, 72, 6, 14
# What runs from right to left meets a card this far below its middle, so that no line has two directions.
_RETURN = 12
# A card that reads itself has a loop above its other lines.
_LOOP = 6, 19


@dataclass(frozen=True)
class Group:
    """The sizes of its cards, by their numbers. With no frame it is one card."""

    cards: Mapping[int, Point]
    is_framed: bool


@dataclass(frozen=True)
class Rectangle:
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    # In the order of the groups.
    frames: list[Rectangle]
    cards: dict[int, Rectangle]
    routes: dict[Link, list[Point]]


class _Way(NamedTuple):
    """The line between a card and one side of its frame, which all its links on that side and in that sense share."""

    card: int
    right: bool
    outward: bool


class _Inside:
    """One group's own plan."""

    def __init__(self, group: Group, links: Mapping[Link, int]) -> None:
        self.group, self.links = group, links
        heights = {card: height + 2 * _CARD_MARGIN for card, (_, height) in group.cards.items()}
        width = max(width for width, _ in group.cards.values()) + _CARD_GAP
        self.column = columns.assign(_graph(group.cards, links), heights, width, aspect=1.2, spare=len(heights) > 4)
        last = max(self.column.values())
        has_arcs = any(self.column[source] == self.column[target] == last for source, target in links)
        self.left, self.top = (_PAD, _HEAD) if group.is_framed else (0, 0)
        self.right = self.left + _ARC_ROOM * has_arcs
        self.margin = _FRAME_MARGIN if group.is_framed else _CARD_MARGIN
        self.arrange({})

    def arrange(self, ways: Mapping[_Way, list[float]]) -> None:
        """`ways` has the heights, from the frame's top, at which the other ends of each way lie."""
        self.boxes = {card: Box(self.column[card], *size, _CARD_MARGIN) for card, size in self.group.cards.items()}
        self.plan = plan = Plan(list(self.boxes.values()), _CARD_GAP)
        self.wires = {}
        for source, target in self.links:
            start, end = self.column[source], self.column[target]
            ends = self._pin(source, start <= end), self._pin(target, start < end)
            if source == target:
                ends = Pin(self.boxes[source], _LOOP[0]), Pin(self.boxes[source], _LOOP[1])
            self.wires[source, target] = plan.wire(*ends, (source, start < end))
        self.ways = {}
        for way, pulls in ways.items():
            pin, side = self._pin(way.card, way.right == way.outward), way.right * (len(plan.columns) - 1)
            self.ways[way] = [pin] if pin.box.column == side else plan.wire(pin, plan.lane(side, way), way)
            self.ways[way][-1].box.pulls += [pull - self.top for pull in pulls]
        plan.settle()
        self.size = self.left + plan.width + self.right, self.top + plan.height + self.left

    def _pin(self, card: int, is_rightward: bool) -> Pin:
        return Pin(self.boxes[card], self.boxes[card].height / 2 + (0 if is_rightward else _RETURN))

    def gate(self, way: _Way) -> float:
        return self.top + self.ways[way][-1].y

    def way_out(self, way: _Way, frame: Box) -> list[Point]:
        pins = self.ways[way]
        return self.within(frame, self.plan.route(pins) + self.plan.way_out(pins[-1], right=way.right))

    def within(self, frame: Box, points: Iterable[Point]) -> list[Point]:
        return [(frame.x + self.left + x, frame.y + self.top + y) for x, y in points]


class _Outside:
    """The plan of all the frames."""

    def __init__(self, groups: Sequence[Group], links: Mapping[Link, int]) -> None:
        self.home = home = {card: at for at, group in enumerate(groups) for card in group.cards}
        inner: list[dict[Link, int]] = [{} for _ in groups]
        between: Counter[Link] = Counter()
        for (source, target), weight in links.items():
            if home[source] == home[target]:
                inner[home[source]][source, target] = weight
            else:
                between[home[source], home[target]] += weight
        self.insides = [_Inside(group, own) for group, own in zip(groups, inner, strict=True)]
        crossing = [link for link in links if home[link[0]] != home[link[1]]]
        # Many lines need more room between the columns to be told apart.
        self.gap = _FRAME_GAP + min(len(crossing) / 3, 2 * _FRAME_GAP)
        heights = {at: inside.size[1] + 2 * inside.margin for at, inside in enumerate(self.insides)}
        width = fmean(inside.size[0] for inside in self.insides) + self.gap
        spare = 2 if len(groups) < 12 else 1
        self.column = columns.assign(_graph(heights, between), heights, width, aspect=2.6, spare=spare)
        self.ways: dict[Link, tuple[_Way, _Way]] = {}
        for source, target in crossing:
            start, end = self.column[home[source]], self.column[home[target]]
            self.ways[source, target] = _Way(source, start <= end, True), _Way(target, start >= end, False)
        self.pulls: list[dict[_Way, list[float]]] = [{} for _ in groups]
        for way in chain.from_iterable(self.ways.values()):
            self.pulls[home[way.card]][way] = []

    def arrange(self) -> tuple[int, Layout]:
        """With the number of crossings. Each call learns where the frames lie, for the next to turn the cards by."""
        for inside, pulls in zip(self.insides, self.pulls, strict=True):
            inside.arrange(pulls)
        frames = [Box(self.column[at], *inside.size, inside.margin) for at, inside in enumerate(self.insides)]
        plan = Plan(frames, self.gap, slack=1.1)
        gates = {way: Pin(frames[at], self.insides[at].gate(way)) for at, own in enumerate(self.pulls) for way in own}
        wires = {link: plan.wire(gates[out], gates[into], out) for link, (out, into) in self.ways.items()}
        plan.settle()
        self.pulls = [{way: [] for way in own} for own in self.pulls]
        routes, cards = {}, {}
        for link, ways in self.ways.items():
            for way, next_pin in zip(ways, (wires[link][1], wires[link][-2]), strict=True):
                self.pulls[self.home[way.card]][way].append(next_pin.y - gates[way].box.y)
            leaving, arriving = (self.insides[self.home[way.card]].way_out(way, gates[way].box) for way in ways)
            routes[link] = leaving + plan.route(wires[link]) + arriving[::-1]
        for inside, frame in zip(self.insides, frames, strict=True):
            routes |= {link: inside.within(frame, inside.plan.route(pins)) for link, pins in inside.wires.items()}
            for card, box in inside.boxes.items():
                cards[card] = _rectangle(*inside.within(frame, [(box.x, box.y)])[0], box)
        return plan.crossings() + sum(inside.plan.crossings() for inside in self.insides), Layout(
            round(plan.width + 2 * _EDGE),
            round(plan.height + 2 * _EDGE),
            [_rectangle(frame.x, frame.y, frame) for frame in frames],
            cards,
            {link: [(round(x + _EDGE, 1), round(y + _EDGE, 1)) for x, y in route] for link, route in routes.items()},
        )


def lay_out(groups: Sequence[Group], links: Mapping[Link, int]) -> Layout:
    """`links` has the weight of each. The same input always gives the same picture."""
    outside = _Outside(groups, links)
    rounds = [outside.arrange() for _ in range(5 if len(links) < 60 else 2)]
    return min(reversed(rounds), key=lambda one: one[0])[1]


def path(route: list[Point]) -> str:
    """As SVG draws it: level stretches, S-curves from one column to the next, and arcs back into the same column."""
    steps = [f"M{route[0][0]:g} {route[0][1]:g}"]
    for (x0, y0), (x1, y1) in pairwise(route):
        if abs(y1 - y0) < 0.2:
            steps += [f"H{x1:g}"] if x1 != x0 else []
        else:
            bend = (x0 + x1) / 2 if x1 != x0 else x0 + min(34, 24 + abs(y1 - y0) / 20)
            steps.append(f"C{bend:.1f} {y0:g} {bend:.1f} {y1:g} {x1:g} {y1:g}")
    return "".join(steps)


def _graph(nodes: Iterable[int], weights: Mapping[Link, int]) -> "nx.DiGraph[int]":
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_weighted_edges_from((*link, weight) for link, weight in weights.items())
    return graph


def _rectangle(x: float, y: float, box: Box) -> Rectangle:
    return Rectangle(round(x + _EDGE), round(y + _EDGE), round(box.width), round(box.height))
