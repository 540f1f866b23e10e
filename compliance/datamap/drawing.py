"""Turns an answer into the cards, frames and lines that the template draws."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import log2
from typing import ClassVar

from django.urls import reverse

from compliance.datamap import layout, lettering
from compliance.datamap.address import Address
from compliance.datamap.layout import Rectangle
from compliance.datamap.mesh import PEOPLE, PERSON, Edge, Key, Mesh, Node
from compliance.datamap.questions import Answer
from compliance.monitors.queries import FAILING, HEALTH, HEALTHY, UNKNOWN, UNMONITORED
from contracts.spec.classification import LEVELS, highest
from contracts.spec.model import ACTIVE
from meshgov.core.words import counted, listed

MOST_CARDS = 1000
_WIDTH, _FOLDED_WIDTH, _NAME_SIZE, _LINE, _PILL_SIZE = 200, 184, 13, 17, 10
_WORDS = {FAILING: "Failing", UNKNOWN: "Unknown", UNMONITORED: "Unmonitored", HEALTHY: "Healthy"}


def health_words(mesh: Mesh) -> dict[str, str]:
    return {FAILING: "Failing", UNKNOWN: "No incident", UNMONITORED: "No contract"} if mesh.is_past else _WORDS


@dataclass
class Card:
    """A node, or a folded team."""

    # The same on every drawing, so that the keyboard's focus survives a change.
    handle: str
    kind: str
    name: str
    label: str
    href: str
    status: str
    health: str | None = None
    classification: str | None = None
    note: str = ""
    is_subject: bool = False
    is_match: bool = False
    # Of a folded team: each health with the start and the length of its part of the bar.
    bar: list[tuple[str, float, float]] = field(default_factory=list)
    number: int = 0
    at: Rectangle = field(init=False)

    def __post_init__(self) -> None:
        self.width = _FOLDED_WIDTH if self.kind == "folded" else _WIDTH
        names = lettering.lines(self.name, self.width - (40 if self.kind == "folded" else 24), _NAME_SIZE)
        self.lines = [(text, 22 + at * _LINE) for at, text in enumerate(names)]
        self.note_y = 22 + len(names) * _LINE
        self.status_y = self.note_y + _LINE * bool(self.note) + 2
        self.height = self.status_y + 13 + 4 * bool(self.bar)
        self.pill_y = self.note_y if self.kind == "folded" else self.status_y
        self.pill_width = round(lettering.width(self.classification or "", _PILL_SIZE * 0.92)) + 12
        self.pill_x = self.width - self.pill_width - 8


@dataclass(frozen=True)
class Frame:
    group: str
    name: str
    title: str
    at: Rectangle
    only: str
    fold: str

    @property
    def middle(self) -> tuple[int, int]:
        return self.at.x + self.at.width // 2, self.at.y + self.at.height // 2

    @property
    def far_size(self) -> int:
        """Of the name that is written across the frame, when the cards are too small to read."""
        return round(min(80, 1.1 * self.at.width / max(1, lettering.width(self.title, 1))))


@dataclass(frozen=True)
class Line:
    """All the agreements from one card to another."""

    source: int
    target: int
    path: str
    thickness: float
    look: str
    is_inherited: bool
    label: str
    href: str


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    # In reading order: each open team's frame with its cards, or no frame and a folded team's card.
    groups: list[tuple[Frame | None, list[Card]]]
    lines: list[Line]
    # The teams that stay folded for want of room.
    refused: int
    # In the order of drawing, so that what matters most lies on top.
    looks: ClassVar = (*LEVELS, "affected")

    @property
    def open(self) -> int:
        return sum(1 for frame, _ in self.groups if frame)

    @property
    def has_match(self) -> bool:
        return any(card.is_match for _, cards in self.groups for card in cards)

    @property
    def folded(self) -> int:
        return len(self.groups) - self.open


def draw(answer: Answer, address: Address, matches: Iterable[Node] = ()) -> Drawing:
    mesh, found, subjects = answer.mesh, {node.key for node in matches}, {node.key for node in answer.subjects}
    members: dict[str, list[Node]] = {}
    for node in sorted(mesh.nodes.values(), key=lambda n: (mesh.group_name(n.group).casefold(), n.name.casefold())):
        members.setdefault(node.group, []).append(node)
    sizes = {group: len(nodes) for group, nodes in members.items()}
    wanted = address.open_groups(sizes, {node.group for node in answer.subjects})
    opened = _within_limit(wanted, sizes, address.query.getlist("open"))
    cards: dict[str, list[Card]] = {}
    number: dict[Key, int] = {}
    every: list[Card] = []
    for group, nodes in members.items():
        for behind in [[node] for node in nodes] if group in opened else [nodes]:
            card = _card(mesh, behind[0], address) if group in opened else _folded(mesh, behind, address)
            card.number, card.is_match = len(every), any(node.key in found for node in behind)
            card.is_subject = not address.query.get("team") and any(node.key in subjects for node in behind)
            number |= {node.key: card.number for node in behind}
            cards.setdefault(group, []).append(card)
            every.append(card)
    links: dict[layout.Link, list[Edge]] = {}
    for edge in mesh.edges:
        if edge.provider.group != edge.consumer.group or edge.provider.group in opened:
            links.setdefault((number[edge.provider.key], number[edge.consumer.key]), []).append(edge)
    placed = layout.lay_out(
        [layout.Group({c.number: (c.width, c.height) for c in own}, group in opened) for group, own in cards.items()],
        {link: len(edges) for link, edges in links.items()},
    )
    for card in every:
        card.at = placed.cards[card.number]
    groups = [
        (_frame(mesh, group, at, address) if group in opened else None, own)
        for (group, own), at in zip(cards.items(), placed.frames, strict=True)
    ]
    lines = [_line(every[a], every[b], edges, layout.path(placed.routes[a, b])) for (a, b), edges in links.items()]
    lines.sort(key=lambda line: Drawing.looks.index(line.look))
    return Drawing(placed.width, placed.height, groups, lines, refused=len(wanted - opened))


def _within_limit(wanted: set[str], sizes: dict[str, int], clicked: list[str]) -> set[str]:
    """Those that were opened last come first, and then the smallest."""
    opened, room = set(), MOST_CARDS
    for group in dict.fromkeys([*clicked[::-1], *sorted(sizes, key=sizes.__getitem__)]):
        if group in wanted and sizes[group] <= room:
            opened.add(group)
            room -= sizes[group]
    return opened


def _card(mesh: Mesh, node: Node, address: Address) -> Card:
    handle, team = "/".join(node.key), mesh.group_name(node.group)
    if not node.health:
        status = "Personal access" if node.key.type == PERSON else "Reads as a team"
        return Card(
            handle, "reader", node.name, f"{node.name}: {status.lower()}", address.asking(team=node.group), status
        )
    status, note = health_words(mesh)[node.health], "" if node.status == ACTIVE else (node.status or "").capitalize()
    facts = ", ".join(filter(None, (status, node.classification, note))).lower()
    return Card(
        handle,
        "product",
        node.name,
        f"{node.name}, by {team}: {facts}",
        address.asking(product=node.key.id),
        status,
        node.health,
        node.classification,
        note and lettering.lines(note, _WIDTH - 24, 11, most=1)[0],
    )


def _folded(mesh: Mesh, nodes: list[Node], address: Address) -> Card:
    group, words = nodes[0].group, health_words(mesh)
    name, counts = mesh.group_name(group), Counter(node.health for node in nodes if node.health)
    states, total = [state for state in HEALTH if counts[state]], counts.total()
    levels = [node.classification for node in nodes if node.classification]
    level = highest(levels) if levels else None
    size = counted(len(nodes), "reader") if group == PEOPLE or not total else counted(total, "product")
    bar, start = [], 12.0
    for state in states:
        bar.append((state, round(start, 1), length := round((_FOLDED_WIDTH - 24) * counts[state] / total, 1)))
        start += length
    shares = [f"{counts[state]} {words[state].lower()}" for state in states]
    return Card(
        f"fold/{group}",
        "folded",
        name,
        f"Open {name}: {', '.join([size, *shares, *([f'up to {level}'] if level else [])])}",
        address.toggled(group, is_open=False),
        shares[0]
        if len(states) > 1
        else words[states[0]]
        if states
        else "Personal access"
        if group == PEOPLE
        else "Reads as a team",
        states[0] if states else None,
        level,
        size,
        bar=bar,
    )


def _frame(mesh: Mesh, group: str, at: Rectangle, address: Address) -> Frame:
    name = mesh.group_name(group)
    (title,) = lettering.lines(name, at.width - 56, _NAME_SIZE, most=1)
    return Frame(group, name, title, at, address.asking(team=group), address.toggled(group, is_open=True))


def _line(source: Card, target: Card, edges: list[Edge], path: str) -> Line:
    level = highest(edge.agreement.basis.exposure for edge in edges)
    affected, inherited = sum(bool(e.incident_ids) for e in edges), sum(e.agreement.inherited for e in edges)
    first = edges[0].agreement
    facts = [counted(len(edges), "agreement") if edges[1:] else listed(first.basis.paths) or "no columns", level]
    facts += [f"{affected} affected by an incident"] * bool(affected) + [f"{inherited} never approved"] * bool(
        inherited
    )
    return Line(
        source.number,
        target.number,
        path,
        round(min(5, 1.5 + 0.6 * log2(len(edges))), 1),
        "affected" if affected else level,
        inherited == len(edges),
        f"{source.name} → {target.name}: {'; '.join(facts)}",
        "" if edges[1:] else reverse("agreement", args=[first.id]),
    )
