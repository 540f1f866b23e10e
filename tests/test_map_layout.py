"""The layout of any graph is sound."""

import random
from itertools import combinations, pairwise

import pytest

from compliance.datamap import lettering
from compliance.datamap.layout import Group, Rectangle, lay_out, path


def any_mesh(seed):
    """With cycles, self-loops, lone cards and folded teams."""
    chance, groups, count = random.Random(seed), [], 0
    for _ in range(chance.randint(1, 14)):
        is_framed = chance.random() < 0.7
        size = chance.choice([1, 2, 3, 8, 20]) if is_framed else 1
        groups.append(Group({count + at: (200, chance.choice([54, 71])) for at in range(size)}, is_framed))
        count += size
    folded = {card for group in groups if not group.is_framed for card in group.cards}
    pairs = [(chance.randrange(count), chance.randrange(count)) for _ in range(chance.randint(0, 2 * count))]
    return groups, {(a, b): chance.randint(1, 5) for a, b in pairs if a != b or a not in folded}


def overlap(one, other):
    across = one.x < other.x + other.width and other.x < one.x + one.width
    return across and one.y < other.y + other.height and other.y < one.y + one.height


def holds(outer, x, y):
    return outer.x - 1 <= x <= outer.x + outer.width + 1 and outer.y - 1 <= y <= outer.y + outer.height + 1


@pytest.mark.parametrize("seed", range(30))
def test_nothing_overlaps_and_no_line_runs_behind_a_card(seed):
    groups, links = any_mesh(seed)
    placed = lay_out(groups, links)
    assert placed == lay_out(groups, links)
    for boxes in (placed.frames, placed.cards.values()):
        assert not any(overlap(*pair) for pair in combinations(boxes, 2))
    whole = Rectangle(0, 0, placed.width, placed.height)
    for group, frame in zip(groups, placed.frames, strict=True):
        for card in map(placed.cards.get, group.cards):
            corners = (card.x, card.y), (card.x + card.width, card.y + card.height)
            assert all(holds(outer, *corner) for outer in (frame, whole) for corner in corners)
    assert placed.routes.keys() == links.keys()
    for (source, target), route in placed.routes.items():
        assert holds(placed.cards[source], *route[0])
        assert holds(placed.cards[target], *route[-1])
        assert route[0] != route[-1]
        assert all(holds(whole, *point) for point in route)
        for (x0, y0), (x1, y1) in pairwise(route):
            stretch = Rectangle(min(x0, x1) + 1, min(y0, y1), abs(x1 - x0) - 2, abs(y1 - y0))
            assert stretch.width < 0 or not any(overlap(stretch, card) for card in placed.cards.values())
        assert path(route).startswith("M")


def test_a_chain_flows_from_left_to_right_whatever_its_numbers():
    order = [2, 0, 3, 1]
    placed = lay_out([Group({card: (200, 54)}, True) for card in range(4)], dict.fromkeys(pairwise(order), 1))
    assert sorted(placed.cards, key=lambda card: placed.cards[card].x) == order


@pytest.mark.parametrize(
    "links",
    [{}, {(0, card): 1 for card in range(1, 500)}, {(card, (card + 1) % 500): 1 for card in range(500)}],
    ids=["unjoined", "star", "ring"],
)
def test_500_cards_of_one_team_make_neither_a_tower_nor_a_ribbon(links):
    placed = lay_out([Group(dict.fromkeys(range(500), (200, 54)), True)], links)
    assert 0.5 < placed.width / placed.height < 3


@pytest.mark.parametrize(
    "name", ["Recommendations Daily Totals", "W" * 256, "注文" * 40, "urn:shop:" + "x_" * 90 + "eu"]
)
def test_a_long_name_fits_its_card_and_keeps_both_ends(name):
    lines = lettering.lines(name, 176, 13)
    assert len(lines) == 2
    assert all(lettering.width(line, 13) <= 176 for line in lines)
    assert (lines[0][:2], lines[1][-2:]) == (name[:2], name[-2:])
