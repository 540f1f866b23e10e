"""The teams, contracts, products and inherited agreements that describe a database as it is."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from agreements.adoption.known import Known, Offered
from agreements.documents import ACCESS, CONTRACTS, PRODUCTS, TEAMS, File
from agreements.provisioning import audit, readers
from agreements.provisioning.platform import Observation
from agreements.provisioning.readers import Reader
from contracts.formats import odcs
from contracts.formats.loading import load_value
from contracts.platforms import database, described
from contracts.platforms.database import Described
from contracts.spec.classification import RESTRICTED
from contracts.spec.model import ACTIVE, MAX_COLUMNS, Contract
from contracts.spec.personal import looks_personal
from contracts.spec.repairs.standard import API_VERSION
from contracts.spec.versions import FIRST
from meshgov.core import names
from meshgov.core.connections.location import Location
from meshgov.core.errors import Invalid
from meshgov.core.values import Json, stated
from meshgov.core.words import counted, listed

SERVER, PORT = "prod", "tables"


@dataclass(frozen=True)
class Choices:
    name: str
    # The owner of what no connection assigns. With none, that is left out.
    team: str = ""
    schemas: Collection[str] = ()
    # The team behind each pattern of logins.
    readers: Mapping[str, str] = field(default_factory=dict)
    ignored: Collection[str] = ()


@dataclass
class Plan:
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def summary(self) -> str:
        counts = Counter(file.collection for file in self.files)
        nouns = {CONTRACTS: "contract", PRODUCTS: "product", TEAMS: "team", ACCESS: "inherited agreement"}
        return listed(counted(counts[collection], noun) for collection, noun in nouns.items())


def _id(*parts: str) -> str:
    """A name that cannot stand in an id as it is gets a mark, so that two such names stay apart."""
    text = ".".join(parts)
    safe = re.sub(r"[^\w.@-]+", "-", text)[:200]
    is_clear = safe == text and not any("." in part for part in parts[1:])
    return text if is_clear else f"{safe}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:6]}"


class Survey:
    """One look at a database: its tables, and who reads them."""

    def __init__(self, at: Location, password: str | None) -> None:
        self.at, self.description, self.seen = at, database.describe(at, password), audit.observe(at, password)
        # What comes through our own roles has its agreement.
        by_hand = (reader.without_roles() for reader in readers.everyone(self.seen) if not reader.standing)
        self.readers = [reader for reader in by_hand if reader.columns]

    def plan(self, choices: Choices, known: Known, edited: Callable[[str], Contract | None] = lambda _: None) -> Plan:
        """`edited` gives the contract that somebody has at a path already. Agreements then name only what is in it."""
        database.require_schemas(choices.schemas, (table.schema for table in self.description.tables))
        if not self.description.tables:
            raise Invalid("no-tables", f"{self.at} has no tables that this account can see.")
        return _Planner(self, choices, known).plan(edited)


class _Planner:
    def __init__(self, survey: Survey, choices: Choices, known: Known) -> None:
        self.survey, self.choices, self.known = survey, choices, known
        self.result, self.offered, self.taken = Plan(), dict(known.tables), set(known.ids)
        chosen = (t for t in survey.description.tables if not choices.schemas or t.schema in choices.schemas)
        self.tables = [table for table in chosen if table.width]

    def plan(self, edited: Callable[[str], Contract | None]) -> Plan:
        for id, team, tables in self._parts():
            if f"{CONTRACTS}/{id}" not in self.taken and f"{PRODUCTS}/{id}" not in self.taken:
                self._offer(id, team, tables, edited)
            if absent := [t.name for t in tables if names.join(t.schema, t.name) not in self.offered]:
                problem = f"The contract {id} exists, and lacks {listed(absent)}"
                self.result.notes.append(f"{problem}. Add that to it, or adopt under another name.")
        for (product, port, login), rows in self._readings().items():
            self._inherit(product, port, login, rows)
        self._note_partitions()
        return Plan(self.result.files, list(dict.fromkeys(self.result.notes)))

    def _add(self, file: File) -> None:
        if (key := f"{file.collection}/{file.id}") not in self.taken:
            self.taken.add(key)
            self.result.files.append(file)

    def _parts(self) -> Iterator[tuple[str, str, list[Described]]]:
        """A schema is one contract, unless teams share it or it has more columns than a contract may."""
        groups: defaultdict[tuple[str, str], list[Described]] = defaultdict(list)
        for table in self.tables:
            owners = self.known.owners_of(table.schema, table.name)
            team = owners[0] if owners and self.choices.team not in owners else self.choices.team
            if names.join(table.schema, table.name) not in self.known.tables:
                groups[table.schema, team].append(table)
        sharers = Counter(schema for schema, team in groups if team)
        for (schema, team), tables in groups.items():
            self._note_owner(schema, team, tables)
            stem = [self.choices.name, schema, *[team] * (sharers[schema] > 1)][self.choices.name == schema :]
            for number, chunk in enumerate(_chunks(tables) if team else (), 1):
                yield _id(*stem, *[str(number)] * (number > 1)), team, chunk

    def _note_owner(self, schema: str, team: str, tables: list[Described]) -> None:
        unassigned = [t for t in tables if self.known.owners is not None and not self.known.owners_of(*t[:2])]
        if unassigned:
            fate = f"Assign that to {team} before you publish" if team else "That is left out"
            self.result.notes.append(
                f"The connection assigns {counted(len(unassigned), 'table')} in {schema} to no team. {fate}."
            )
        elif self.choices.team not in ("", team):
            self.result.notes.append(f"The connection assigns tables in {schema} to {team}, so {team} owns those.")

    def _offer(self, id: str, team: str, tables: list[Described], edited: Callable[[str], Contract | None]) -> None:
        contract = edited(File(CONTRACTS, id, {}).path) or self._contract(id, team, tables)
        if all(server.address != self.survey.at.address for server in contract.servers):
            problem = f"The contract {id} in this folder names another database than {self.survey.at}"
            self.result.notes.append(f"{problem}. Unless that is the same one, adopt under another name.")
        port = {"name": PORT, "version": "1", "contractId": contract.id}
        head = {"apiVersion": "v1.0.0", "kind": "DataProduct", "id": id, "name": contract.name or id, "status": ACTIVE}
        about = {"description": {"purpose": contract.description.purpose}, "team": {"name": team}}
        self._add(File(TEAMS, team, {"id": team, "name": team, "type": "Team", "members": []}, create_only=True))
        self._add(File(CONTRACTS, id, odcs.document(contract)))
        self._add(File(PRODUCTS, id, head | about | {"outputPorts": [port]}))
        for server in (server for server in contract.servers if server.address):
            for found in contract.columns:
                table = self.offered.setdefault(
                    names.join(*server.locate(found.table)), Offered(product_id=id, port=PORT, paths={})
                )
                table.paths[found.column.physical] = found.path

    def _contract(self, id: str, team: str, tables: list[Described]) -> Contract:
        """A constraint that no contract can hold is left out, so that it does not keep the whole database out."""
        notes: list[str] = []
        try:
            contract = self._describe(id, team, tables, notes)
        except Invalid:
            notes = []
            contract = self._describe(id, team, [self._without_obstacles(table, notes) for table in tables], notes)
        self.result.notes += notes
        return contract

    def _without_obstacles(self, table: Described, notes: list[str]) -> Described:
        columns, constraints = table.parts[: table.width], table.parts[table.width :]
        keys = [key for _, key in table.references]

        def fits(parts: list[str]) -> bool:
            try:
                self._describe("trial", "trial", [table._replace(parts=[*columns, *parts], references=[])], [])
            except Invalid:
                return False
            return True

        if not (constraints or keys) or fits([*constraints, *keys]):
            return table
        kept: list[str] = []
        for part in (*constraints, *keys):
            if fits([*kept, part]):
                kept.append(part)
            else:
                notes.append(f"{names.join(*table[:2])} has a constraint that its contract leaves out: {part}")
        references = [(target, key) for target, key in table.references if key in kept]
        return table._replace(parts=[*columns, *(part for part in constraints if part in kept)], references=references)

    def _describe(self, id: str, team: str, tables: list[Described], notes: list[str]) -> Contract:
        description, schema = self.survey.description, tables[0].schema
        read = described.as_tables(description, tables, notes)
        for table, data in zip(tables, read, strict=True):
            personal = _personal(table, [c["name"] for c in data["properties"]], self.survey.seen)
            data["properties"] = [
                {**column, "classification": RESTRICTED} if column["name"] in personal else column
                for column in data["properties"]
            ]
        purpose = description.schema_comments.get(schema) or f"The tables of {schema} in {self.survey.at.database}."
        head = {"apiVersion": API_VERSION, "kind": "DataContract", "id": id, "name": schema, "version": FIRST}
        about = {"status": ACTIVE, "team": {"name": team}, "description": {"purpose": purpose}}
        body = {"servers": [described.server_of(description, schema, SERVER)], "schema": read}
        return load_value(head | about | body).usable().contract

    def _readings(self) -> dict[tuple[str, str, str], list[Reader]]:
        agreed = {principal: set(cells) for principal, cells in self.known.agreed.items()}
        chosen, found, portless = {table[:2] for table in self.tables}, defaultdict(list), set()
        for reader in self.survey.readers:
            table = self.offered.get(reader.label)
            if not table or reader[1:3] not in chosen or self._ignores(reader):
                continue
            theirs = [agreed[role] for role in self.survey.seen.acts_as(reader.principal) if role in agreed]
            new = [c for c in reader.columns if not any(names.join(*reader[1:3], c) in cells for cells in theirs)]
            if not table.port and new:
                portless.add(reader.label)
            elif (left := reader.only(table.paths.keys() & new)).columns:
                found[table.product_id, table.port, reader.principal].append(left)
        if portless:
            self.result.notes.append(f"No port offers {listed(sorted(portless))}, so its readers get no agreement.")
        return found

    def _note_partitions(self) -> None:
        """An agreement on the whole table would give these readers more than they have, once it is kept."""
        chosen, alone = {table[:2] for table in self.tables}, defaultdict[str, dict[str, None]](dict)
        whole_readers = {reader[:3] for reader in self.survey.readers}
        for reader in self.survey.readers:
            whole = reader.tables[-1]
            if whole in chosen and (reader.principal, *whole) not in whole_readers and not self._ignores(reader):
                alone[reader.principal][names.join(*whole)] = None
        for login, tables in alone.items():
            self.result.notes.append(
                f"{login} reads only partitions of {listed(tables)}, and gets no agreement for that. It shows as drift."
            )

    def _ignores(self, reader: Reader) -> bool:
        return any(names.fits(reader.principal, pattern) for pattern in (*self.choices.ignored, self.known.steward))

    def _inherit(self, product: str, port: str, login: str, rows: list[Reader]) -> None:
        id = _id(product, *[port] * (port != PORT), login)
        if "*" in login or login != login.strip() or login.lower() == "public":
            self.result.notes.append(f"No agreement can name the login {names.quoted(login)}. It shows as drift.")
            return
        if f"{ACCESS}/{id}" in self.taken:
            self.result.notes.append(
                f"{login} reads more of {product} than {id} covers. That stays in the drift report."
            )
            return
        ways = listed(dict.fromkeys(way.words for reader in rows for way in reader.ways), most=4)
        columns = [self.offered[reader.label].paths[column] for reader in rows for column in reader.columns]
        document = {
            "id": id,
            "inherited": True,
            "provider": {"dataProductId": product, "outputPortId": port},
            "consumer": self._consumer(login),
            "info": {"purpose": f"Not known. {login} could read this before there were agreements, through {ways}."},
            "terms": {"principal": login, "columns": columns},
        }
        self._add(File(ACCESS, id, document))

    def _consumer(self, login: str) -> Json:
        stated_team = next((team for role, team in self.choices.readers.items() if names.fits(login, role)), "")
        # A login's own entry goes before a pattern, and before that of a role which it uses.
        roles = [login, *sorted(set(self.survey.seen.acts_as(login)) - {login})]
        listings = sorted(
            (at, pattern != role, who)
            for who, patterns in self.known.principals.items()
            for pattern in patterns
            for at, role in enumerate(roles)
            if names.fits(role, pattern)
        )
        if listings and not stated_team:
            return {"userId" if "@" in listings[0][2] else "teamId": listings[0][2]}
        # The prefix keeps a login from being taken for a real team of the same name.
        team = stated_team or _id(f"reader-{login}")
        about = "" if stated_team else f"Whoever signs in as {login}. Add those people, or choose another team."
        document = stated({"id": team, "name": stated_team or login, "type": "Team", "description": about})
        self._add(File(TEAMS, team, document | {"members": []}, create_only=True))
        return {"teamId": team}


def _personal(table: Described, columns: list[str], seen: Observation) -> set[str]:
    """Where a view takes in personal data under a name that it does not give out, any new name may be hiding it."""
    sources = seen.behind((table.schema, table.name)) if (table.schema, table.name) in seen.tables else ()
    taken_in = {cell.column for cell in sources if looks_personal(cell.column, cell.table)}
    renamed = set(columns).difference(cell.column for cell in sources) if taken_in - set(columns) else set()
    return {name for name in columns if name in taken_in or name in renamed or looks_personal(name, table.name)}


def _chunks(tables: list[Described]) -> Iterator[list[Described]]:
    chunk: list[Described] = []
    width = 0
    for table in tables:
        # With room for the columns that will be added.
        if chunk and width + table.width > 0.75 * MAX_COLUMNS:
            yield chunk
            chunk, width = [], 0
        chunk.append(table)
        width += table.width
    yield chunk
