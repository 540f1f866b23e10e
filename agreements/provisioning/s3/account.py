"""An AWS account's users, groups and roles with their policies, and one bucket's own policy."""

import json
import shlex
from dataclasses import dataclass, field
from typing import Any, Self

from botocore import xform_name

from meshgov.core.values import Json, as_list

OUR_PATH = "/meshgov/"


class Call(str):
    """One request to IAM. As text, it is the same request for the AWS command line."""

    operation: str
    arguments: Json

    def __new__(cls, operation: str, **arguments: Any) -> Self:
        flags = (
            f"--{xform_name(name, '-')}{'' if value is True else f' {shlex.quote(value)}'}"
            for name, value in arguments.items()
        )
        call = super().__new__(cls, f"aws iam {operation.replace('_', '-')} {' '.join(flags)}")
        call.operation, call.arguments = operation, arguments
        return call


@dataclass
class Policy:
    name: str
    statements: list[Json]
    # Empty for an inline policy.
    arn: str = ""
    # Oldest first. The default one is not among them.
    spare_versions: list[str] = field(default_factory=list)
    version: str = "v1"


@dataclass
class Identity:
    # Role, User or Group, as in the names of IAM's calls.
    kind: str
    name: str
    arn: str
    inline: list[Policy]
    attached: list[str]
    groups: list[str]

    def call(self, operation: str, **arguments: Any) -> Call:
        return Call(operation.format(self.kind.lower()), **{f"{self.kind}Name": self.name}, **arguments)


def statements_of(document: Json | str) -> list[Json]:
    return as_list((json.loads(document) if isinstance(document, str) else document).get("Statement"))


@dataclass
class Account:
    me: str
    bucket: str
    identities: list[Identity]
    policies: dict[str, Policy]
    bucket_policy: list[Json]
    # How many managed policies may be attached to each kind.
    quotas: dict[str, int]

    @property
    def partition(self) -> str:
        return self.me.split(":")[1]

    def arn_of(self, policy_name: str) -> str:
        return f"arn:{self.partition}:iam::{self.me.split(':')[4]}:policy{OUR_PATH}{policy_name}"

    def follow(self, call: Call, answer: Json) -> None:
        """Takes in our own change. IAM itself may take seconds to show it, and the next plan must not undo it."""
        given = call.arguments
        arn = given.get("PolicyArn") or self.arn_of(given["PolicyName"])
        if call.operation == "create_policy":
            self.policies[arn] = Policy(given["PolicyName"], statements_of(given["PolicyDocument"]), arn)
        elif call.operation == "create_policy_version":
            policy = self.policies[arn]
            policy.spare_versions.append(policy.version)
            policy.statements, policy.version = (
                statements_of(given["PolicyDocument"]),
                answer["PolicyVersion"]["VersionId"],
            )
        elif call.operation == "delete_policy_version":
            self.policies[arn].spare_versions.remove(given["VersionId"])
        elif call.operation == "delete_policy":
            del self.policies[arn]
        for holder in (i for i in self.identities if given.get(f"{i.kind}Name") == i.name):
            holder.attached = [other for other in holder.attached if other != arn]
            holder.attached += [arn] * call.operation.startswith("attach")

    def ours(self) -> object:
        attached = {(i.arn, arn) for i in self.identities for arn in i.attached if OUR_PATH in arn}
        return attached, {arn: policy.statements for arn, policy in self.policies.items() if OUR_PATH in arn}


def read(iam: Any, me: str, bucket: str, bucket_policy: list[Json]) -> Account:
    kinds = ["Role", "User", "Group"]
    pages = iam.get_paginator("get_account_authorization_details").paginate(
        Filter=[*kinds, "LocalManagedPolicy", "AWSManagedPolicy"], PaginationConfig={"PageSize": 1000}
    )
    whole, summary = pages.build_full_result(), iam.get_account_summary()["SummaryMap"]
    identities = [
        Identity(
            kind,
            found[f"{kind}Name"],
            found["Arn"],
            [Policy(p["PolicyName"], statements_of(p["PolicyDocument"])) for p in found.get(f"{kind}PolicyList", ())],
            [policy["PolicyArn"] for policy in found.get("AttachedManagedPolicies", ())],
            found.get("GroupList", []),
        )
        for kind in kinds
        for found in whole.get(f"{kind}DetailList", ())
    ]
    policies = {policy["Arn"]: _managed(policy) for policy in whole.get("Policies", ())}
    quotas = {kind: summary.get(f"AttachedPoliciesPer{kind}Quota", 10) for kind in kinds}
    return Account(me, bucket, identities, policies, bucket_policy, quotas)


def _managed(policy: Json) -> Policy:
    versions = {version["VersionId"]: version for version in policy["PolicyVersionList"]}
    current = versions.pop(policy["DefaultVersionId"])
    spare = sorted(versions, key=lambda id: versions[id]["CreateDate"])
    return Policy(
        policy["Arn"].rpartition("/")[2], statements_of(current["Document"]), policy["Arn"], spare, current["VersionId"]
    )
