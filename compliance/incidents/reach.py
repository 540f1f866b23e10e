"""Whom a failure reaches: the agreements that read what fails, and the products behind them."""

from collections.abc import Iterable, Sequence

from agreements.models import Agreement
from compliance.incidents.events import LEVELS, Failure
from contracts.spec.model import Contract, Table
from meshgov.core import names

# Old data is old in every column, whichever one tells its age.
_AGES = ("latency", "freshness")


def in_force(**where: object) -> list[Agreement]:
    return list(Agreement.objects.filter(active=True, **where).defer("labels", "approvals", "provisioning"))


def paths_of(failure: Failure, contract: Contract) -> list[str] | None:
    """The tables and columns that it is about. None stands for all, also where a posted name is not the contract's."""
    if not (table := contract.table(failure.model or "")):
        return None
    if failure.type == "unknown":
        return []
    is_age = failure.source == LEVELS or any(word in failure.type.lower() for word in _AGES)
    if failure.field and not is_age:
        # A comma may join two columns, or be part of one's name.
        for labels in ([failure.field], failure.field.split(",")):
            if all(found := [_path(contract, table, label.strip()) for label in labels]):
                return found
    return [names.join(table.name)]


def _path(contract: Contract, table: Table, label: str) -> str:
    """A check's field is never quoted, so a dot in it may or may not lead to a nested field."""
    found = contract.find(names.join(table.name, label)) or contract.find(names.join(table.name, *label.split(".")))
    return found.path if found else ""


def _overlap(one: str, other: str) -> bool:
    return all(a == b for a, b in zip(names.split(one), names.split(other), strict=False))


def reaches(failure: Failure, agreement: Agreement, contract: Contract) -> bool:
    if failure.access_ids is not None:
        return agreement.id in failure.access_ids
    if failure.server and failure.server != agreement.basis.server.get("server"):
        return False
    paths = paths_of(failure, contract)
    return paths is None or any(_overlap(path, read) for path in paths for read in agreement.basis.paths)


def affected(failures: Sequence[Failure], agreements: Iterable[Agreement], contract: Contract) -> list[str]:
    return [a.id for a in agreements if any(reaches(failure, a, contract) for failure in failures)]


def downstream(agreements: Sequence[Agreement]) -> dict[str, list[str]]:
    """Each product that is fed by these agreements' consumers, nearest first, with the products on the way to it."""
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    edges = Agreement.objects.filter(active=True).exclude(consumer_product="")
    graph.add_edges_from(edges.values_list("product_id", "consumer_product"))
    # A cycle leads back to the provider, which is not downstream of itself.
    graph.remove_nodes_from({agreement.product_id for agreement in agreements})
    first = sorted({agreement.consumer_product for agreement in agreements} & set(graph))
    ways = networkx.multi_source_dijkstra_path(graph, set(first)) if first else {}
    return {way[-1]: way[:-1] for way in sorted(ways.values(), key=lambda way: (len(way), way)) if way[1:]}


def was_removed(failure: Failure, earlier: Contract, live: Contract) -> bool:
    """Whether it is about a server, table or column that the earlier version has, and the live one has not."""
    servers = [{server.server for server in version.servers} for version in (earlier, live)]
    paths = paths_of(failure, earlier) or ()
    return failure.server in servers[0] - servers[1] or any(not (live.find(path) or live.table(path)) for path in paths)
