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


def reading_all(partition: str, bucket: str, paths: list[str]) -> list[Json]:
    """The same in two statements, since all of a user's inline policies must fit into 2,048 characters."""
    gets, lists = zip(*(reading(partition, bucket, "", path) for path in paths), strict=True)
    fetching, listing = ({key: both[0][key] for key in ("Effect", "Action", "Resource")} for both in (gets, lists))
    if all("Condition" in one for one in lists):
        prefixes = [prefix for one in lists for prefix in one["Condition"]["StringLike"]["s3:prefix"]]
        listing["Condition"] = {"StringLike": {"s3:prefix": prefixes}}
    return [fetching | {"Resource": [arn for one in gets for arn in one["Resource"]]}, listing]


def is_file(path: str) -> bool:
    """A guess by its extension, since a path does not say whether it is a folder."""
    return bool(re.search(r"\.[A-Za-z]\w*$", path))


def role_of(statement: Json) -> str:
    found = _SID.fullmatch(str(statement.get("Sid", "")))
    return found[1].replace("X", "_") if found else ""


def _keys(resources: object, bucket: str) -> Iterator[str]:
    """The patterns that can fit a file in the bucket. One that ends in a slash fits only a folder's empty marker."""
    for resource in map(str, as_list(resources)):
        parts = resource.split(":", 5)
        if resource == "*" or (len(parts) == 6 and fits("s3", parts[2])):
            name, _, key = parts[-1].partition("/")
            if fits(bucket, name) and (key or name.endswith("*")) and not resource.endswith("/"):
                yield key or folders.EVERYTHING


def _paths(resources: object, bucket: str) -> Iterator[str]:
    for key in _keys(resources, bucket):
        yield folders.normalised(re.sub(r"\$\{[^}]{2,}\}", "*", key).replace("${$}", "$"))


def _is_about_fetching(statement: Json) -> bool:
    actions = as_list(statement.get("Action", statement.get("NotAction")))
    return any(fits("s3:getobject", str(action).lower()) for action in actions) != ("NotAction" in statement)


def paths_read(statement: Json, bucket: str) -> list[str]:
    """Where in the bucket it allows fetching objects."""
    if statement.get("Effect") != "Allow" or not _is_about_fetching(statement):
        return []
    if "NotResource" in statement:
        # All but a part cannot be said in one pattern, so it is taken to give all.
        return [folders.EVERYTHING] * (folders.EVERYTHING not in _paths(statement["NotResource"], bucket))
    return list(dict.fromkeys(_paths(statement.get("Resource"), bucket)))


def is_denial(statement: Json) -> bool:
    return statement.get("Effect") == "Deny" and "Condition" not in statement and _is_about_fetching(statement)


def denies(denial: Json, bucket: str, path: str) -> bool:
    """Only if it surely takes all that lies at the path, since a reader who is taken for denied is in no report."""
    if "NotResource" in denial:
        start, spared = folders.fixed_part(path), map(folders.fixed_part, _paths(denial["NotResource"], bucket))
        return not any(start.startswith(other) or other.startswith(start) for other in spared)
    files = path if is_file(path) else f"{path}/*"
    return any(fits(files, key.replace("${$}", "$")) for key in _keys(denial.get("Resource"), bucket))


def allows_everything(statement: Json) -> bool:
    return "*" in as_list(statement.get("Action")) and "*" in as_list(statement.get("Resource"))
