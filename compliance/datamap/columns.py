"""Sorts the nodes of any directed graph into columns, so that as much as possible flows from left to right."""

import math
from collections.abc import Mapping

import networkx as nx


def assign(
    graph: "nx.DiGraph[int]", heights: Mapping[int, float], width: float, *, aspect: float, spare: int
) -> dict[int, int]:
    """The picture is to be about `aspect` times as wide as high, and may take `spare` more columns to show a chain.

    A longer chain, or a taller column, is cut into columns of one height. Some edges then stay within a column.
    """
    total = sum(heights.values())
    wanted = max(1, min(len(graph), round(math.sqrt(total * aspect / width))))
    joined = graph.subgraph(node for node in graph if set(nx.all_neighbors(graph, node)) - {node}).copy()
    order = _flow_order(joined)
    column = _depths(joined, order)
    filled = _filled(column, heights)
    if len(filled) > wanted + spare or max(filled.values(), default=0) > 2 * max(total / wanted, *heights.values()):
        column = _cut(sorted(order, key=column.__getitem__), heights, wanted)
    filled = dict.fromkeys(range(wanted), 0.0) | _filled(column, heights)
    for node in sorted(graph.nodes - column.keys()):
        column[node] = min(filled, key=filled.__getitem__)
        filled[column[node]] += heights[node]
    used = {old: new for new, old in enumerate(sorted(set(column.values())))}
    return {node: used[column[node]] for node in graph}


def _flow_order(graph: "nx.DiGraph[int]") -> list[int]:
    """An order in which only edges of cycles point back, and few of those."""
    parts = nx.condensation(graph)
    members = {part: sorted(parts.nodes[part]["members"]) for part in parts}
    in_order = nx.lexicographical_topological_sort(parts, key=lambda part: members[part][0])
    return [node for part in in_order for node in _untangled(graph, members[part])]


def _untangled(graph: "nx.DiGraph[int]", members: list[int]) -> list[int]:
    """The heuristic of Eades, Lin and Smyth: sinks go last, and first goes what gives the most more than it takes."""
    if len(members) == 1:
        return members
    rest = graph.subgraph(members).copy()
    rest.remove_edges_from(list(nx.selfloop_edges(rest)))
    gives, takes = dict(rest.out_degree(weight="weight")), dict(rest.in_degree(weight="weight"))
    first: list[int] = []
    last: list[int] = []
    while rest:
        node = max(rest, key=lambda n: (not gives[n], not takes[n], gives[n] - takes[n], -n))
        (first if gives[node] else last).append(node)
        for source, target, weight in (*rest.in_edges(node, data="weight"), *rest.out_edges(node, data="weight")):
            gives[source] -= weight
            takes[target] -= weight
        rest.remove_node(node)
    return first + last[::-1]


def _depths(graph: "nx.DiGraph[int]", order: list[int]) -> dict[int, int]:
    depth: dict[int, int] = {}
    for node in order:
        depth[node] = max((depth[other] + 1 for other in nx.all_neighbors(graph, node) if other in depth), default=0)
    # What has more edges onward than back moves up to its nearest reader, which shortens the lines.
    for node in reversed(order):
        others = [depth[other] for other in nx.all_neighbors(graph, node) if other != node]
        onward = [found for found in others if found > depth[node]]
        if 2 * len(onward) > len(others):
            depth[node] = min(onward) - 1
    return depth


def _filled(column: Mapping[int, int], heights: Mapping[int, float]) -> dict[int, float]:
    filled: dict[int, float] = {}
    for node, at in column.items():
        filled[at] = filled.get(at, 0) + heights[node]
    return filled


def _cut(order: list[int], heights: Mapping[int, float], count: int) -> dict[int, int]:
    each, above, column = sum(heights[node] for node in order) / count, 0.0, {}
    for node in order:
        column[node] = int((above + heights[node] / 2) / each)
        above += heights[node]
    return column
