from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from compliance.policies import events, language, queries
from compliance.policies.catalogue import CATALOGUE
from compliance.policies.models import Policy
from compliance.policies.vocabulary import subject_of
from meshgov.core import puts
from meshgov.core.actors import Actor
from meshgov.core.errors import Conflict
from meshgov.core.log.commands import Tx, command
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.shapes import Name, Shape, parse, require_same_id
from meshgov.core.values import Json

MAX_POLICIES = 200


class PolicyBody(Shape):
    id: str | None = None
    name: Name | None = None
    applies_to: Name = Field(description="contract, column, product or agreement.")
    rule: str = Field(description="In CEL. True means that the policy is met.")
    message: str = Field("", max_length=1000, description="What to do, for whoever does not meet it.")
    effect: Annotated[Literal["warn", "block"], BeforeValidator(lambda word: str(word).lower())] = "warn"
    enabled: bool = True


def require_author(actor: Actor) -> None:
    actor.require_role(COMPLIANCE, to="write policies")


def drafted(policy_id: str, data: object) -> Policy:
    """A sound policy that is not stored. Under a ready-made one's id, a body without a rule means that one."""
    if policy_id in CATALOGUE and isinstance(data, dict) and data.get("rule") is None:
        data = CATALOGUE[policy_id] | {key: value for key, value in data.items() if value is not None}
    body = parse(PolicyBody, data)
    require_same_id(policy_id, body.id)
    subject = subject_of(body.applies_to)
    language.require_sound(subject, body.rule)
    return Policy(**body.model_dump() | {"id": policy_id, "name": body.name or policy_id, "subject": subject})


def put_policy(actor: Actor, policy_id: str, data: object) -> Policy:
    require_author(actor)
    return _put(actor, drafted(policy_id, data))


@command
def _put(tx: Tx, policy: Policy) -> Policy:
    require_author(tx.actor)
    if puts.repeats(events.POLICY, policy.id, _facts(policy)) and (current := queries.find(policy.id)):
        return current
    return _save(tx, policy)


@command
def edit(tx: Tx, policy: Policy) -> Policy:
    """For the portal, where saving the same thing as last time still means it."""
    require_author(tx.actor)
    return _save(tx, policy)


def _facts(policy: Policy) -> Json:
    return {name: getattr(policy, name) for name in events.PolicySaved.model_fields}


def _save(tx: Tx, policy: Policy) -> Policy:
    current = queries.find(policy.id)
    if current and _facts(current) == _facts(policy):
        return current
    if current is None and Policy.objects.count() >= MAX_POLICIES:
        raise Conflict("too-many-policies", f"There may be at most {MAX_POLICIES} policies. Delete one first.")
    tx.record((events.PolicyUpdated if current else events.PolicyCreated)(**_facts(policy)))
    return queries.policy(policy.id)


@command
def switch(tx: Tx, policy_id: str, effect: str | None) -> Policy:
    """Sets the effect, or with None switches the policy off, and leaves its rule as it is."""
    require_author(tx.actor)
    policy = queries.stored_or_ready(policy_id)
    policy.effect, policy.enabled = effect or policy.effect, effect is not None
    return _save(tx, policy)


@command
def delete_policy(tx: Tx, policy_id: str) -> None:
    require_author(tx.actor)
    tx.record(events.PolicyDeleted(id=policy_id, name=queries.policy(policy_id).name))
    puts.forget(events.POLICY, policy_id)
