"""Holds one observation against the agreements: what to run for each, and what is then true of it."""

from collections import defaultdict

from django.db.models import Q

from agreements.commands import progress
from agreements.commands.progress import Outcome
from agreements.models import UNREMOVED, Agreement
from agreements.provisioning.platform import Cell, Grant, Plan, Session
from agreements.terms import Report
from meshgov.core import names
from meshgov.core.connections.models import Connection
from meshgov.core.teams.models import team_name
from meshgov.core.words import listed


def cells_of(agreement: Agreement) -> frozenset[Cell]:
    return frozenset(Cell(r.schema_name, r.table, r.column) for r in agreement.basis.readings)


def outcome(
    connection: Connection,
    agreement: Agreement,
    *,
    failed: str = "",
    waits: str = "",
    repairs: list[str] | None = None,
    **said: object,
) -> Outcome:
    step = "failed" if failed else "started" if waits else "succeeded"
    kind = progress.STEPS[f"{'' if agreement.active else 'de'}provisioning-{step}"]
    facts = {"platform": connection.platform, "executor": "meshgov", "diagnostics": (failed or waits)[:5000] or None}
    return Outcome(agreement, kind, Report.model_validate(facts | said), repairs or [])


_BY_HAND = "meshgov only observes this connection. A database administrator must run the statements."


class Comparison:
    def __init__(self, connection: Connection, session: Session) -> None:
        self.connection, self.session, self.seen = connection, session, session.observe()
        # Read last, so that the agreements are as fresh as they can be.
        on_platform = Agreement.objects.filter(address=connection.address).exclude(principal="")
        ours = [role for role in self.seen.roles() if role.startswith("meshgov_")]
        self.in_force = list(on_platform.filter(active=True))
        # Also those whose role has come back, as it does when a warehouse is restored from a backup.
        strays = set(ours) - {agreement.role for agreement in self.in_force}
        self.ended = list(on_platform.filter(UNREMOVED | Q(role__in=strays), active=False))
        self.ended_roles = frozenset(agreement.role for agreement in self.ended)
        self.agreed: defaultdict[str, set[Cell]] = defaultdict(set)
        # The part of that which meshgov itself is to grant.
        self.owed: defaultdict[str, set[Cell]] = defaultdict(set)
        for agreement in self.in_force:
            cells = cells_of(agreement) if agreement.inherited else self._permitted(agreement)[0]
            self.agreed[agreement.principal] |= cells
            self.owed[agreement.principal] |= set() if agreement.inherited else cells
        self.errors: dict[Agreement, list[str]] = {}
        self.ran: dict[Agreement, list[str]] = {}

    def run(self) -> list[Outcome]:
        granting = [agreement for agreement in self.in_force if not agreement.inherited]
        if self.connection.enforces:
            # Removals are the most urgent, but what takes over from them must be there first.
            losing = {(a.principal, cell) for a in self.ended for cell in self.seen.held(a.role)}
            heirs = {a for a in granting if any((a.principal, cell) in losing for cell in cells_of(a))}
            self._apply([a for a in granting if a in heirs])
            self._apply([*self.ended, *(a for a in granting if a not in heirs)])
        return [*map(self._judge_ended, self.ended), *map(self._judge_in_force, granting)]

    def _permitted(self, agreement: Agreement) -> tuple[frozenset[Cell], list[str]]:
        """The part of an agreement that the connection allows today, and why the rest is not."""
        connection, principal = self.connection, agreement.principal
        if principal != agreement.vouched_principal and not connection.lists(
            principal, agreement.consumer_team, agreement.consumer_user
        ):
            return frozenset(), [
                f"{principal} is not listed for this consumer on {connection.id}. An administrator can add it."
            ]
        cells = cells_of(agreement)
        foreign = {
            table for table in {cell[:2] for cell in cells} if not connection.assigns(agreement.provider_team, *table)
        }
        if not cells:
            return cells, ["The contract has no columns, so there is nothing that could be granted."]
        if not foreign:
            return cells, []
        tables, team = listed(sorted(names.join(*table) for table in foreign)), team_name(agreement.provider_team)
        refusal = (
            f"The connection {connection.id} does not assign {tables} to {team}. An administrator can change that."
        )
        return frozenset(cell for cell in cells if cell[:2] not in foreign), [refusal]

    def _grant(self, agreement: Agreement) -> Grant:
        if agreement.active:
            cells = self._permitted(agreement)[0]
        else:
            # It keeps what is still agreed and comes no other way yet, so that an amendment leaves no gap.
            shared = self.seen.held(agreement.role) & self.owed[agreement.principal]
            cells = frozenset(self.seen.unreadable(agreement.principal, shared, without=self.ended_roles))
        return Grant(agreement.id, agreement.role, agreement.principal, cells)

    def _apply(self, agreements: list[Agreement]) -> None:
        changed = False
        for agreement in agreements:
            plan = self.seen.plan(self._grant(agreement), by_hand=False)
            # Asked again at the last moment, since an earlier agreement's statements may have waited on a lock.
            if plan.steps and Agreement.objects.filter(position=agreement.position, active=agreement.active).exists():
                if errors := [error for step in plan.steps if (error := self.session.run(step))]:
                    self.errors[agreement] = errors
                self.ran[agreement], changed = plan.statements, True
        if changed:
            self.seen = self.session.observe()

    def _repairs(self, agreement: Agreement, left_to_do: Plan, settled: str) -> list[str]:
        """What was run for an agreement that had been met before, if it worked."""
        return self.ran.get(agreement, []) if agreement.provisioning_status == settled and not left_to_do.steps else []

    def _judge_in_force(self, agreement: Agreement) -> Outcome:
        connection, seen, principal = self.connection, self.seen, agreement.principal
        cells, refusals = self._permitted(agreement)
        plan = seen.plan(self._grant(agreement), by_hand=not connection.enforces)
        missing = seen.unreadable(principal, cells, without=self.ended_roles)
        problems = [*refusals, *self.errors.get(agreement, []), *(plan.obstacles if missing else [])]
        excess = seen.held(agreement.role) - cells
        if not connection.enforces and plan.steps and (missing or excess):
            return outcome(connection, agreement, failed=" ".join(problems), waits=_BY_HAND, statements=plan.statements)
        if excess:
            problems += [
                f"The role {agreement.role} holds {listed(sorted(excess))}, which is not agreed.",
                *plan.remarks,
            ]
        if missing and not problems:
            problems.append(f"The statements ran, but {principal} still cannot read {listed(sorted(missing))}.")
        if problems:
            return outcome(connection, agreement, failed=" ".join(problems))
        return outcome(
            connection,
            agreement,
            repairs=self._repairs(agreement, plan, "provisioned"),
            reference=agreement.role if agreement.role in seen.roles() else None,
            set_role=agreement.role if seen.must_assume(principal, agreement.role) else None,
            note=" ".join([*plan.remarks, *plan.obstacles])[:5000] or None,
        )

    def _judge_ended(self, agreement: Agreement) -> Outcome:
        connection, seen, grant = self.connection, self.seen, self._grant(agreement)
        plan, held = seen.plan(grant, by_hand=not connection.enforces), seen.held(agreement.role)
        errors = self.errors.get(agreement, [])
        if not connection.enforces and plan.steps and held != grant.cells:
            return outcome(connection, agreement, waits=_BY_HAND, statements=plan.statements)
        stuck = held - grant.cells
        remains = [f"The role {agreement.role} still holds {listed(sorted(stuck))}."] if stuck else []
        remains += [*errors, *plan.remarks]
        # A session that has assumed the role keeps its privileges, even once the membership is gone.
        if stuck and agreement.provisioning_status != "deprovisioned" and seen.has_sessions(agreement.principal):
            return outcome(connection, agreement, failed=" ".join(["An open session may be using the role.", *remains]))
        if routes := seen.routes(agreement.principal, cells_of(agreement), self.agreed):
            problem = f"{agreement.principal} can still read {listed(routes)}."
            return outcome(
                connection,
                agreement,
                failed=" ".join([problem, *(remains or ["meshgov never removes what others granted."])]),
            )
        if grant.cells:
            return outcome(
                connection,
                agreement,
                waits=f"It keeps {listed(sorted(grant.cells))} until the agreement that takes over is granted.",
            )
        repairs = self._repairs(agreement, plan, "deprovisioned")
        return outcome(connection, agreement, repairs=repairs, note=" ".join(remains)[:5000] or None)
