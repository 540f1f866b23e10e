"""Signs in to S3, and lists and reads its objects."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from contracts.platforms.settings import Settings, plain
from meshgov.core.errors import Invalid, MeshError, Unavailable, missing_extra

try:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError
except ImportError:
    raise missing_extra("S3", "s3") from None

_KEYS = ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
_WRONG_KEYS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "ExpiredToken")
SIDE_BY_SIDE = 8


class Object(NamedTuple):
    bucket: str
    key: str
    size: int
    # Its ETag. Each read insists on it, so that no run sees parts of two versions.
    tag: str

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


def _session(settings: Settings, region: str | None) -> "boto3.Session":
    """The keys come from one place: a token of other keys would spoil them."""
    if any(map(settings.secret, _KEYS)):
        key, secret = map(settings.need_secret, _KEYS)
        return boto3.Session(key, secret, settings.secret("SESSION_TOKEN") or None, region)
    profile = settings.secret("PROFILE")
    if not profile and all(keys := [settings.environment.get(f"AWS_{name}") for name in _KEYS]):
        return boto3.Session(keys[0], keys[1], settings.environment.get("AWS_SESSION_TOKEN"), region)
    return boto3.Session(region_name=region, profile_name=profile or None)


class Store:
    def __init__(self, settings: Settings, stopped: threading.Event) -> None:
        self.settings, self.stopped = settings, stopped
        given = (settings.environment.get(name) for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"))
        endpoint = settings.get("endpointUrl") or next(filter(None, given), "")
        endpoint = f"https://{endpoint}" if endpoint and "://" not in endpoint else endpoint
        if not re.fullmatch(r"(https?://[^/@\s]+(/\S*)?)?", endpoint):
            raise Invalid("incomplete-server", "Write endpointUrl like https://host:port, with no user or password.")
        region = settings.get("region") or settings.get("regionName") or settings.secret("REGION", "AWS_REGION")
        try:
            session = _session(settings, region or None)
            self._credentials = None if settings.switch("ANONYMOUS") else session.get_credentials()
            config = Config(
                signature_version="s3v4" if self._credentials else UNSIGNED,
                connect_timeout=10,
                max_pool_connections=64,
                retries={"mode": "standard"},
            )
            self._client = session.client("s3", endpoint_url=endpoint or None, config=config)
        except (BotoCoreError, ClientError, ValueError) as error:
            raise Unavailable("missing-credential", f"Cannot sign in to S3: {error}") from None
        self.endpoint, self.region = self._client.meta.endpoint_url, self._client.meta.region_name

    @contextmanager
    def _asking(self, bucket: str, key: str) -> Iterator[None]:
        self._go_on()
        try:
            yield
        except ClientError as error:
            raise self._refusal(bucket, f"s3://{bucket}/{key}", error.response.get("Error", {})) from None
        except BotoCoreError as error:
            raise Unavailable("no-connection", f"Cannot read s3://{bucket}/{key}: {plain(str(error))}.") from None

    def _go_on(self) -> None:
        if self.stopped.is_set():
            raise Unavailable("interrupted", "The run was stopped.")

    def _refusal(self, bucket: str, url: str, error: Any) -> MeshError:
        code, keys = error.get("Code"), " and ".join(map(self.settings.variable, _KEYS))
        if code == "NoSuchBucket":
            return Invalid("no-data", f"There is no bucket {bucket} at {self.endpoint}.")
        if code in ("NoSuchKey", "PreconditionFailed"):
            return Unavailable("changed", f"{url} was changed while it was read. Run again.")
        if code in _WRONG_KEYS:
            return Unavailable("wrong-password", f"S3 refused the keys ({code}). Check {keys}, or AWS's own.")
        if code == "AccessDenied" and not self._credentials:
            detail = f"{url} is not public, and no credentials were found. Set {keys}, or sign in to AWS."
            return Unavailable("missing-credential", detail)
        if code == "AccessDenied":
            return Unavailable("denied", f"Access to {url} is denied. It needs s3:ListBucket and s3:GetObject.")
        return Unavailable("unreadable-file", f"Cannot read {url}: {error.get('Message', '').rstrip('.')} ({code}).")

    def find(self, bucket: str, key: str) -> Object | None:
        """It needs no right to list. A refusal comes with no reason, which a listing will give."""
        with self._asking(bucket, key):
            try:
                found = self._client.head_object(Bucket=bucket, Key=key)
            except ClientError:
                return None
        return Object(bucket, key, found["ContentLength"], found["ETag"])

    def under(self, bucket: str, prefix: str, page: int = 1000) -> Iterator[Object]:
        with self._asking(bucket, prefix):
            pages = self._client.get_paginator("list_objects_v2")
            for found in pages.paginate(Bucket=bucket, Prefix=prefix, PaginationConfig={"PageSize": page}):
                self._go_on()
                self.region = found["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region") or self.region
                yield from (Object(bucket, one["Key"], one["Size"], one["ETag"]) for one in found.get("Contents", ()))

    def inside(self, bucket: str, folder: str, most: int) -> Iterator[str]:
        """The names of the files right inside a folder, and those of its folders, which end in a slash."""
        with self._asking(bucket, folder):
            pages = self._client.get_paginator("list_objects_v2")
            for found in pages.paginate(
                Bucket=bucket, Prefix=folder, Delimiter="/", PaginationConfig={"MaxItems": most}
            ):
                keys = [one["Key"] for one in found.get("Contents", ())]
                keys += [one["Prefix"] for one in found.get("CommonPrefixes", ())]
                yield from (key.removeprefix(folder) for key in keys if key != folder)

    def blocks(self, one: Object, start: int, end: int) -> Iterator[bytes]:
        """A transfer that breaks off goes on where it was."""
        end = min(end, one.size)
        while (began := start) < end:
            with self._asking(one.bucket, one.key):
                span = f"bytes={start}-{end - 1}"
                body = self._client.get_object(Bucket=one.bucket, Key=one.key, Range=span, IfMatch=one.tag)["Body"]
                try:
                    with closing(body):
                        for block in body.iter_chunks(2**20):
                            self._go_on()
                            start += len(block)
                            yield block
                except BotoCoreError:
                    if start == began:
                        raise
            if not began < start <= end:
                raise Unavailable("unreadable-file", f"{self.endpoint} sent other bytes of {one.url} than asked for.")

    def read(self, one: Object, start: int, end: int) -> bytes:
        return b"".join(self.blocks(one, start, end))

    def for_delta(self, bucket: str) -> dict[str, str]:
        """All is settled here, so that `deltalake` looks for no credentials or region of its own."""
        # It follows no redirect to the bucket's own region.
        is_amazon = re.fullmatch(r"https://s3(\.[a-z0-9-]+)?\.amazonaws\.com/?", self.endpoint)
        found = {"aws_region": self.region if self.region != "aws-global" else "us-east-1"}
        found["aws_endpoint_url"] = f"https://s3.{found['aws_region']}.amazonaws.com" if is_amazon else self.endpoint
        found["allow_http"] = str(self.endpoint.startswith("http://")).lower()
        if not self._credentials:
            return found | {"aws_skip_signature": "true"}
        with self._asking(bucket, ""):
            keys = self._credentials.get_frozen_credentials()
        found |= {"aws_access_key_id": keys.access_key or "", "aws_secret_access_key": keys.secret_key or ""}
        return found | ({"aws_session_token": keys.token} if keys.token else {})

    def close(self) -> None:
        self._client.close()
