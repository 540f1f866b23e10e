"""The page's address holds all that is shown, so that any view can be bookmarked and sent."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from django.http import QueryDict

OPEN, FOLDED = "open", "folded"
# Up to this many nodes, teams start open.
FEW = 40


@dataclass(frozen=True)
class Address:
    page: str
    query: QueryDict

    def changed(self, **changes: str | list[str]) -> str:
        kept = {name: values for name, values in self.query.lists() if name != "page"}
        lists = kept | {name: [new] if isinstance(new, str) else new for name, new in changes.items()}
        query = urlencode([(name, value) for name, values in lists.items() for value in values if value])
        return f"{self.page}?{query}" if query else self.page

    def asking(self, **question: str) -> str:
        """Another question about the same moment."""
        moment = {name: self.query.get(name, "") for name in ("on", "asOf")}
        return Address(self.page, QueryDict()).changed(**question, **moment)

    def toggled(self, group: str, *, is_open: bool) -> str:
        lists = {name: [other for other in self.query.getlist(name) if other != group] for name in ("open", "fold")}
        lists["fold" if is_open else "open"].append(group)
        return self.changed(**lists)

    def with_all(self, state: str) -> str:
        return self.changed(teams=state, open=[], fold=[])

    def open_groups(self, sizes: Mapping[str, int], favoured: set[str]) -> set[str]:
        """`favoured` are open even on a crowded map, since the question is about them."""
        state = self.query.get("teams")
        usual = set(sizes) if state == OPEN or sum(sizes.values()) <= FEW else favoured
        wanted = (set() if state == FOLDED else usual) | set(self.query.getlist("open"))
        return (wanted & sizes.keys()) - set(self.query.getlist("fold"))
