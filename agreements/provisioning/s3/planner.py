"""The calls that bring one agreement's statements from what they are to what they should be.

A policy for each agreement would stop at ten for a principal. So a principal's statements for one bucket are packed
into as few managed policies as hold them, and each statement's Sid names its agreement.
"""

import hashlib
from collections import defaultdict
from itertools import count

from agreements.provisioning.platform import Grant, Plan
from agreements.provisioning.s3 import statements
from agreements.provisioning.s3.account import OUR_PATH, Account, Call, Identity, Policy
from agreements.provisioning.s3.statements import MAX_POLICY, document
from meshgov.core.values import Json
from meshgov.core.words import listed

MAX_VERSIONS = 5


def plan(account: Account, grant: Grant, principal: Identity | None) -> Plan:
    result = Plan()
    paths = sorted({cell.schema for cell in grant.cells})
    if paths and principal is None:
        result.obstacles.append(f"The account has no IAM role, user or group {grant.principal}.")
    needed = {
        path: statements.reading(account.partition, account.bucket, grant.role, path) for path in paths if principal
    }
    stem = f"meshgov-{hashlib.sha256(f'{account.bucket} {principal and principal.arn}'.encode()).hexdigest()[:16]}-"
    packed: dict[str, list[Json]] = {}
    for arn, policy in sorted(account.policies.items()):
        is_theirs = policy.name.startswith(stem)
        if OUR_PATH in arn and (is_theirs or grant.role in map(statements.role_of, policy.statements)):
            here = [path for path, pair in needed.items() if is_theirs and all(s in policy.statements for s in pair)]
            kept = [statement for path in here for statement in needed.pop(path)]
            packed[policy.name] = [s for s in policy.statements if s in kept or statements.role_of(s) != grant.role]
    left_out: defaultdict[str, list[str]] = defaultdict(list)
    for path, pair in needed.items():
        assert principal
        if obstacle := _place(account, principal, stem, packed, pair):
            left_out[obstacle].append(path)
    result.obstacles += [f"There is no room for {listed(rest)}: {obstacle}" for obstacle, rest in left_out.items()]
    for name, wanted in packed.items():
        is_needed = name.startswith(stem) and grant.role in map(statements.role_of, wanted)
        if step := _calls(account, name, wanted, principal if is_needed else None):
            result.steps.append(list(step))
    return result


def _place(account: Account, principal: Identity, stem: str, packed: dict[str, list[Json]], pair: list[Json]) -> str:
    for name, held in packed.items():
        if name.startswith(stem) and len(document([*held, *pair])) <= MAX_POLICY:
            held += pair
            return ""
    if len(document(pair)) > MAX_POLICY:
        return f"it does not fit into a policy's {MAX_POLICY:,} characters."
    quota = account.quotas[principal.kind]
    if len({*principal.attached, *(account.arn_of(name) for name in packed if name.startswith(stem))}) >= quota:
        return (
            f"{principal.name} has the {quota} managed policies that IAM allows, and meshgov's are full. "
            "Detach one, have the quota raised, or use another principal."
        )
    packed[next(name for number in count(1) if (name := f"{stem}{number}") not in packed)] = list(pair)
    return ""


def _calls(account: Account, name: str, wanted: list[Json], principal: Identity | None) -> list[Call]:
    arn = account.arn_of(name)
    policy = account.policies.get(arn)
    if policy and not wanted:
        return _deletion(account, policy)
    calls = []
    if policy is None:
        calls.append(Call("create_policy", Path=OUR_PATH, PolicyName=name, PolicyDocument=document(wanted)))
    elif policy.statements != wanted:
        if len(policy.spare_versions) + 1 >= MAX_VERSIONS:
            calls.append(Call("delete_policy_version", PolicyArn=arn, VersionId=policy.spare_versions[0]))
        calls.append(Call("create_policy_version", PolicyArn=arn, PolicyDocument=document(wanted), SetAsDefault=True))
    if principal and arn not in principal.attached:
        calls.append(principal.call("attach_{}_policy", PolicyArn=arn))
    return calls


def _deletion(account: Account, policy: Policy) -> list[Call]:
    """A policy cannot be empty, and cannot be deleted while it is attached or has older versions."""
    return [
        *(i.call("detach_{}_policy", PolicyArn=policy.arn) for i in account.identities if policy.arn in i.attached),
        *(Call("delete_policy_version", PolicyArn=policy.arn, VersionId=id) for id in policy.spare_versions),
        Call("delete_policy", PolicyArn=policy.arn),
    ]
