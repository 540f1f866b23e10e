"""Read access to a path in an S3 bucket, through IAM: the session, and the commands that people are shown."""

import json
import shlex
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from agreements.provisioning.platform import Cell, Grant, Observation, Setup
from contracts.platforms.database import LOST, unusable
from meshgov.core import folders
from meshgov.core.connections.location import Location
from meshgov.core.errors import Unavailable, missing_extra
from meshgov.core.values import Json

try:
    import boto3
    from botocore import exceptions
    from botocore.config import Config
except ImportError:
    raise missing_extra("AWS", "aws") from None

from agreements.provisioning.s3 import account, statements
from agreements.provisioning.s3.account import OUR_PATH, Call
from agreements.provisioning.s3.observation import Seen

SUFFIX = ".sh"
_BAD_KEY = ("InvalidClientTokenId", "SignatureDoesNotMatch", "InvalidAccessKeyId", "ExpiredToken", "AuthFailure")
_ADVICE = "The connection's set-up policy gives the right that is missing."
_KINDS = ("Role", "User", "Group")
_SETTLING_SECONDS = (1, 2, 4)


def _said(error: exceptions.ClientError) -> tuple[str, str]:
    found = error.response.get("Error", {})
    return found.get("Code", ""), f"{error.operation_name}: {found.get('Message') or found.get('Code')}".rstrip(".")


class Session:
    def __init__(self, at: Location, password: str | None) -> None:
        # With no key, it is the machine's own role or profile.
        keys: dict[str, Any] = (
            {"aws_access_key_id": at.user, "aws_secret_access_key": password or ""} if at.user else {}
        )
        aws: Any = boto3.Session(region_name=at.options.get("region", "us-east-1"), **keys)
        config = Config(connect_timeout=5, read_timeout=60, retries={"mode": "standard", "max_attempts": 2})
        endpoint = at.options.get("endpoint")
        try:
            self.iam, self.s3, sts = (aws.client(n, endpoint_url=endpoint, config=config) for n in ("iam", "s3", "sts"))
        except ValueError as error:
            advice = "Check the URL's region and endpoint."
            raise unusable("invalid-url", at, str(error).rstrip("."), advice, password) from None
        self.me, self.bucket = sts.get_caller_identity()["Arn"], at.database
        self.known: account.Account | None = None

    def observe(self) -> Seen:
        expected, found = self.known and self.known.ours(), self._read()
        for seconds in _SETTLING_SECONDS:
            if expected in (None, found.ours()):
                break
            time.sleep(seconds)
            found = self._read()
        self.known = found
        return Seen(found)

    def _read(self) -> account.Account:
        try:
            policy = account.statements_of(self.s3.get_bucket_policy(Bucket=self.bucket)["Policy"])
        except exceptions.ClientError as error:
            if _said(error)[0] != "NoSuchBucketPolicy":
                raise
            policy = []
        return account.read(self.iam, self.me, self.bucket, policy)

    def fingerprint(self) -> str:
        return ""

    def run(self, step: list[str]) -> str:
        for call in step:
            assert isinstance(call, Call)
            assert self.known
            try:
                self.known.follow(call, getattr(self.iam, call.operation)(**call.arguments))
            except exceptions.ClientError as error:
                code, words = _said(error)
                return f"IAM refused {words}.{f' {_ADVICE}' * code.startswith('AccessDenied')}"
        return ""


@contextmanager
def connect(at: Location, password: str | None, *, read_only: bool) -> Iterator[Session]:
    try:
        yield Session(at, password)
    except (exceptions.ClientError, exceptions.BotoCoreError) as error:
        raise _refusal(at, error, password) from None


def _refusal(at: Location, error: Exception, password: str | None) -> Unavailable:
    code, words = _said(error) if isinstance(error, exceptions.ClientError) else ("", str(error))
    if code in _BAD_KEY or isinstance(error, exceptions.NoCredentialsError):
        # What AWS says of a bad signature repeats the request.
        return unusable("wrong-password", at, code or words, "Check the key's id and its secret.", password)
    if code.startswith("AccessDenied"):
        advice = f"It needs {', '.join(_TO_READ)} and s3:GetBucketPolicy."
        return unusable("missing-right", at, words, advice, password)
    if isinstance(error, exceptions.ConnectionClosedError | exceptions.ReadTimeoutError):
        return unusable("connection-lost", at, words, LOST, password)
    return unusable("platform-unreachable", at, words, "Check the bucket's name and the endpoint.", password)


def _partition(at: Location) -> str:
    region = at.options.get("region", "")
    return "aws-cn" if region.startswith("cn-") else "aws-us-gov" if region.startswith("us-gov-") else "aws"


def sample_queries(at: Location, cells: Collection[Cell], assume: str | None) -> str:
    endpoint = f" --endpoint-url {shlex.quote(at.options['endpoint'])}" if "endpoint" in at.options else ""
    return "\n".join(dict.fromkeys(_sample(at.database, cell.schema) + endpoint for cell in cells))


def _sample(bucket: str, path: str) -> str:
    fixed = folders.fixed_part(path)
    if fixed == path and statements.is_file(path):
        return f"aws s3 cp {shlex.quote(f's3://{bucket}/{path}')} ."
    return "aws s3 ls " + shlex.quote(f"s3://{bucket}/{fixed}{'/' * (fixed == path)}")


def plain_grants(at: Location, grant: Grant) -> list[str]:
    paths = sorted({cell.schema for cell in grant.cells})
    document = statements.document(statements.reading_all(_partition(at), at.database, paths))
    policy = {"PolicyName": grant.role.replace("meshgov", "read", 1), "PolicyDocument": document}
    # A bare name does not say which it is, so each is tried in the order in which we look it up.
    kinds = [kind for kind in _KINDS if f":{kind.lower()}/" in grant.principal] or _KINDS
    holders = (account.Identity(kind, grant.principal.rpartition("/")[2], "", [], [], []) for kind in kinds)
    return [" || ".join(holder.call("put_{}_policy", **policy) for holder in holders)]


_TO_READ = ["iam:GetAccountAuthorizationDetails", "iam:GetAccountSummary"]


def setup_statements(setup: Setup, seen: Observation | None) -> str:
    """The policy for our own user or role."""
    partition = _partition(setup.location)
    ours = f"arn:{partition}:iam::*:policy{OUR_PATH}*"
    allowed: list[Json] = [
        {"Action": _TO_READ, "Resource": "*"},
        {"Action": "s3:GetBucketPolicy", "Resource": f"arn:{partition}:s3:::{setup.location.database}"},
    ]
    if setup.enforces:
        writing = [f"iam:{verb}Policy{noun}" for verb in ("Create", "Delete") for noun in ("", "Version")]
        attaching = [f"iam:{verb}{kind}Policy" for verb in ("Attach", "Detach") for kind in _KINDS]
        allowed.append({"Action": writing, "Resource": ours})
        allowed.append({"Action": attaching, "Resource": "*", "Condition": {"ArnLike": {"iam:PolicyARN": ours}}})
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow"} | one for one in allowed]}, indent=2)
