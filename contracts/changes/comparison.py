"""Runs the catalogue over two versions, and says which bump the findings need."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from contracts.changes.catalogue import (
    BOTH,
    BREAKING,
    CONSUMERS,
    LEVELS,
    PRODUCERS,
    RULES,
    SAFE,
    Change,
    Rule,
    subjects,
)
from contracts.changes.matching import Matching, Pair
from contracts.changes.rules import avro, keys, meaning, protobuf, quality, remainder, structure, terms, values
from contracts.spec.model import Contract
from contracts.spec.versions import BUMPS, MAJOR, MINOR, NONE, Version
from meshgov.core import names
from meshgov.core.values import Json, as_text

# Importing them fills the catalogue. The docs have a section for each.
RULE_MODULES = {"Tables and columns": structure, "Types and meaning": meaning, "Allowed values": values, "Keys": keys}
RULE_MODULES |= {"Quality rules": quality, "Terms and service levels": terms, "Protobuf": protobuf, "Avro": avro}
RULE_MODULES |= {"Everything else": remainder}
_FOR_PRODUCERS = "Make the data comply before this version is published."


class Finding(NamedTuple):
    rule: str
    level: str
    path: str
    message: str
    advice: str
    # The same for the same change in any later candidate. Consent is recorded against it.
    id: str
    # In the new file.
    line: int
    about: Json

    def dump(self) -> Json:
        return self._asdict()


class Columns:
    """What somebody reads: tables, columns or nested fields, by their paths in the old version."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._read = {names.split(path) for path in paths}
        self._above = {steps[:end] for steps in self._read for end in range(1, len(steps))}

    def includes(self, path: str) -> bool:
        """It is read, holds something that is, or is part of something that is."""
        steps = names.split(path)
        return steps in self._above or any(steps[:end] in self._read for end in range(1, len(steps) + 1))

    def are_touched(self, path: str, about: Json) -> bool:
        places = about.get("columns") or about.get("tables") or ([path] if path else [])
        return not places or any(map(self.includes, places))


class Diff(NamedTuple):
    bump: str
    version_ok: bool
    # The lowest version that would do.
    needed_version: str
    findings: list[Finding]

    @property
    def breaking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == BREAKING]

    def dump(self) -> Json:
        head = {"bump": self.bump, "versionOk": self.version_ok, "neededVersion": self.needed_version}
        return head | {"findings": [finding.dump() for finding in self.findings]}


class Comparison:
    def __init__(self, old: Contract, new: Contract, *, has_versions: bool = True) -> None:
        self.old, self.new, self.has_versions = old, new, has_versions
        self.matching = Matching(old, new)

    @cached_property
    def _changes(self) -> list[tuple[Rule, Change]]:
        return [(rule, change) for rule in RULES.values() for change in self._run(rule)]

    def _run(self, rule: Rule) -> Iterator[Change]:
        for subject in subjects(rule.scope, self.matching):
            for change in rule.check(subject):
                if isinstance(subject, Pair):
                    path, line = subject.path, change.line or subject.new.line()
                    change = change._replace(after=[subject.part, change.after], line=line)
                else:
                    path = ""
                yield change._replace(path=path) if change.path is None else change

    def diff(self, audience: str = CONSUMERS, columns: Columns | None = None) -> Diff:
        found = {
            (finding.id, finding.message): finding
            for rule, change in self._changes
            if columns is None or columns.are_touched(change.path or "", change.about or {})
            for finding in [self._finding(rule, change, audience)]
        }
        findings = sorted(found.values(), key=lambda finding: (LEVELS.index(finding.level), finding.line, finding.path))
        needs = (MAJOR if finding.level == BREAKING else RULES[finding.rule].bump for finding in findings)
        return self._with_versions(max(needs, key=BUMPS.index, default=NONE), findings)

    def _finding(self, rule: Rule, change: Change, audience: str) -> Finding:
        levels = {
            side: level
            for side, level in ((CONSUMERS, rule.consumers), (PRODUCERS, rule.producers))
            if audience in (side, BOTH) and side != change.spares
        }
        side = min(levels, key=lambda side: LEVELS.index(levels[side]), default=CONSUMERS)
        level, path, about = levels.get(side, SAFE), change.path or "", change.about or {}
        is_for_producers = side == PRODUCERS and not rule.id.startswith("proto-")
        advice = (
            "Nothing to do."
            if level == SAFE
            else _FOR_PRODUCERS
            if is_for_producers
            else rule.advice.replace("{path}", path)
        )
        place = found.physical_steps if (found := self.old.by_path.get(path)) else None
        facts = [
            rule.id,
            [found.table.physical, place] if found else path,
            change.after,
            about.get("server"),
            about.get("role"),
        ]
        id = hashlib.sha256(as_text(facts).encode()).hexdigest()[:20]
        return Finding(rule.id, level, path, change.message, advice, id, change.line, about)

    def _with_versions(self, bump: str, findings: list[Finding]) -> Diff:
        if not self.has_versions:
            # With no version to raise, nothing can tell consumers of a break.
            return Diff(bump, bump != MAJOR, "", findings)
        try:
            old, new = Version.parse(self.old.version), Version.parse(self.new.version)
        except ValueError:
            return Diff(bump, bump == NONE and self.old.version == self.new.version, "", findings)
        bump = MINOR if bump == MAJOR and old.major == 0 else bump
        rise = old.rise_to(new)
        is_enough = rise is not None and BUMPS.index(rise) >= BUMPS.index(bump)
        return Diff(bump, is_enough, self.old.version if bump == NONE else old.raised(bump), findings)

    def heading(self) -> Json:
        versions = {"version": self.new.version, "baseVersion": self.old.version} if self.has_versions else {}
        return {"dataContractId": self.new.id} | versions
