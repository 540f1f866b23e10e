"""Which fields a collection has. Its two ends give a first guess, which the pass over all of it puts right."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from contracts.checks.fields import ITEMS, folded
from contracts.checks.stored import A_DOCUMENT, Held, Stored, stored_as
from contracts.platforms.mongodb import expressions as x
from contracts.platforms.mongodb.scan import Scan
from contracts.platforms.mongodb.session import Collection, Document, Session
from contracts.spec.domain import TEMPORAL, Domain
from contracts.spec.model import Table

ID = "_id"
# How many documents are looked at, at each end, and how many names are fetched at once.
GLANCE = MOST_NAMES = 1000
ANY = A_DOCUMENT._replace(spelled="BSON")
_NAMES = x.let("pairs", {"$objectToArray": "$$ROOT"}, lambda pairs: f"{pairs}.k")
_TYPES = {"string": "text", "objectId": "text", "binData": "bytes", "int": "int", "long": "bigint", "double": "double"}
_TYPES |= {"decimal": "decimal", "number": "decimal", "bool": "boolean", "boolean": "boolean", "object": "object"}
_TYPES |= {"date": "timestamptz", "timestamp": "timestamptz", "array": "array"}


class Names:
    def __init__(self, session: Session, collection: Collection, table: Table, notes: list[str]) -> None:
        self.session, self.collection, self.table, self.notes = session, collection, table, notes
        self.seen: list[str] = []
        # The contract's columns that no document has shown yet. They are measured in case one has them.
        self.assumed: list[str] = []
        self.is_settled = False

    def glance(self) -> None:
        few: list[Document] = [{"$limit": GLANCE}]
        self._add(self._fetch(few))
        if self.seen and not self.collection.is_view:
            self._add(self._fetch(few, hint={"$natural": -1}))
        self.assumed = self._absent(self.seen)
        # An empty collection lacks no column.
        self.is_settled = not self.seen

    def _absent(self, names: Iterable[str]) -> list[str]:
        known = set(map(folded, names))
        wanted = dict.fromkeys(column.physical for column in self.table.properties)
        return [name for name in wanted if folded(name) not in known]

    def _add(self, names: list[str]) -> None:
        if len(names) > MOST_NAMES:
            self.notes.append(f"{self.collection.name} has over {MOST_NAMES:,} field names. Not all are listed.")
        self.seen = list(dict.fromkeys([*self.seen, *names[:MOST_NAMES]]))

    def _fetch(self, before: list[Document], names: x.Expression = _NAMES, **options: Any) -> list[str]:
        stages: list[Document] = [
            {"$project": {"name": names}},
            {"$unwind": "$name"},
            {"$group": {"_id": x.exactly("$name", self.collection.may_fold), "name": {"$first": "$name"}}},
            {"$sort": {"name": 1}},
            {"$limit": MOST_NAMES + 1},
        ]
        return [row["name"] for row in self.session.aggregate(self.collection, [*before, *stages], **options)]

    def _sets(self) -> list[x.Expression]:
        """A document's names, and those that are known."""
        sets = [_NAMES, x.literal([*self.seen, *self.assumed])]
        return (
            [x.mapped(names, "one", x.exactly("$$one", True)) for names in sets] if self.collection.may_fold else sets
        )

    def watch(self, scan: Scan) -> Callable[[], bool]:
        """Once the scan has run, the function tells whether the guess was wrong."""
        if self.is_settled:
            return lambda: False
        others: x.Expression = {"$setDifference": self._sets()}
        others = x.mapped(others, "one", "$$one.is") if self.collection.may_fold else others
        has_others = scan.count(None, scan.values.named(x.no({"$setIsSubset": self._sets()})))
        holders = {
            name: scan.count(None, scan.values.named(x.no(x.is_a(x.member("$$ROOT", name), "missing"))))
            for name in self.assumed
        }

        def settle() -> bool:
            self.seen += [name for name, count in holders.items() if count()]
            if has_others():
                self._add(self._fetch(scan.documents.narrowing, others))
            self.assumed, self.is_settled = [], True
            return bool(has_others()) or not all(count() for count in holders.values())

        return settle

    def held(self) -> list[Held]:
        return _with_implicit_id((name, ANY) for name in (*self.seen, *self.assumed))

    def declared(self) -> list[Held]:
        """For `--schema-only`. Documents are looked at only if the validator leaves out a column of the contract."""
        schema = (self.collection.options or {}).get("validator", {}).get("$jsonSchema", {})
        kinds = {folded(column.physical): Domain(column).type for column in self.table.properties}
        found = {name: _stored(one, kinds.get(folded(name))) for name, one in schema.get("properties", {}).items()}
        found = dict.fromkeys([*schema.get("required", ()), *[ID] * (not self.collection.is_view)], ANY) | found
        if self._absent(found):
            self.glance()
            why = f"{self.collection.name} does not declare all columns"
            self.notes.append(f"{why}, so their names were taken from at most {2 * GLANCE:,} documents.")
            found = dict.fromkeys(self.seen or self.assumed, ANY) | found
        return _with_implicit_id(found.items())


def _with_implicit_id(held: Iterable[tuple[str, Stored]]) -> list[Held]:
    return [Held(name, stored._replace(is_implicit=name == ID)) for name, stored in held]


def _stored(schema: Mapping[str, Any], promised: str | None = None) -> Stored:
    given = schema.get("bsonType", schema.get("type", []))
    types = [name for name in ([given] if isinstance(given, str) else given) if name != "null"]
    found = [stored_as(_TYPES.get(name, "json")) for name in types]
    # Only its values can tell whether a text is a time.
    if len({one.kind for one in found}) != 1 or (found[0].kind == "string" and promised in TEMPORAL):
        return ANY
    items = schema.get("items")
    inner = (Held(ITEMS, _stored(items)),) if found[0].kind == "array" and isinstance(items, Mapping) else None
    return found[0]._replace(spelled=" or ".join(types), inner=inner)
