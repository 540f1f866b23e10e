"""IAM statements: the ones that we write, and what anybody's say about one bucket."""

import hashlib
import json
import re
from collections.abc import Iterator

from agreements.provisioning.platform import OURS
from meshgov.core import folders
from meshgov.core.folders import fits
from meshgov.core.values import Json, as_list

# IAM's limit on a managed policy. It counts no white space.
MAX_POLICY = 6144
_SID = re.compile(rf"({OURS.replace('_', 'X')}[a-z0-9X]+)(?:Get|List)[0-9a-f]{{8}}")


def document(statements: list[Json]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": statements}, separators=(",", ":"))


def reading(partition: str, bucket: str, role: str, path: str) -> list[Json]:
    """To fetch and to list what lies at the path, and nothing beside it."""
    # A Sid holds only letters and digits.
    sid = f"{role.replace('_', 'X')}{{}}{hashlib.sha256(path.encode()).hexdigest()[:8]}"
    arn, fixed = f"arn:{partition}:s3:::{bucket}", folders.fixed_part(path)
    # Otherwise ${...} in a name would be a policy variable.
    keys = [key.replace("$", "${$}") for key in ([path] if path.endswith("*") else [path, f"{path}/*"])]
    # Never the bare path, since the prefix sales/orders also lists sales/orders-secret.
    prefixes = keys[-1:] if fixed == path else [fixed.replace("$", "${$}") + "*"]
    return [
        {
            "Sid": sid.format("Get"),
            "Effect": "Allow",
            "Action": "s3:GetObject",
            "Resource": [f"{arn}/{k}" for k in keys],
        },
        {"Sid": sid.format("List"), "Effect": "Allow", "Action": "s3:ListBucket", "Resource": arn}
        | ({} if prefixes == ["*"] else {"Condition": {"StringLike": {"s3:prefix": prefixes}}}),
    ]


def is_file(path: str) -> bool:
    """A guess by its extension, since a path does not say whether it is a folder."""
    return bool(re.search(r"\.[A-Za-z]\w*$", path))


def role_of(statement: Json) -> str:
    found = _SID.fullmatch(str(statement.get("Sid", "")))
    return found[1].replace("X", "_") if found else ""


def _paths(resources: object, bucket: str) -> Iterator[str]:
    for resource in map(str, as_list(resources)):
        parts = resource.split(":", 5)
        if resource == "*" or (len(parts) == 6 and fits("s3", parts[2])):
            name, slash, key = parts[-1].partition("/")
            if fits(bucket, name) and (slash or name.endswith("*")):
                yield folders.normalised(re.sub(r"\$\{[^}]{2,}\}", "*", key).replace("${$}", "$"))


def paths_read(statement: Json, bucket: str) -> list[str]:
    """Where in the bucket it allows or denies fetching objects."""
    is_named = any(
        fits("s3:getobject", str(a).lower()) for a in as_list(statement.get("Action", statement.get("NotAction")))
    )
    if is_named == ("NotAction" in statement):
        return []
    if "NotResource" in statement:
        spared = list(_paths(statement["NotResource"], bucket))
        # All but a part cannot be said in one pattern, so an Allow is taken to give all, and a Deny to take nothing.
        is_all = folders.EVERYTHING not in spared if statement.get("Effect") == "Allow" else not spared
        return [folders.EVERYTHING] * is_all
    return list(dict.fromkeys(_paths(statement.get("Resource"), bucket)))


def allows_everything(statement: Json) -> bool:
    return "*" in as_list(statement.get("Action")) and "*" in as_list(statement.get("Resource"))
