"""Runs pipelines on one database, and says in plain words why it could not."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC
from typing import Any, NamedTuple

from contracts.checks.measures import Broken, Unsupported
from contracts.platforms import database
from contracts.platforms.mongodb.address import address
from contracts.platforms.settings import Settings, plain
from meshgov.core.errors import Invalid, Unavailable, missing_extra

try:
    import pymongo
    from bson import CodecOptions, DatetimeConversion, UuidRepresentation
    from bson.errors import BSONError
    from pymongo import errors
except ImportError:
    raise missing_extra("MongoDB", "mongodb") from None

Document = dict[str, Any]
_UNAUTHORIZED, _WRONG_PASSWORD, _OTHER_COLLATION, _STOPPED = 13, (18, 8000), 167, (237, 11600, 11601, 11602)
# Whatever a document holds, it can be shown as a sample.
_DECODING = CodecOptions[Document](
    tz_aware=True,
    tzinfo=UTC,
    uuid_representation=UuidRepresentation.STANDARD,
    unicode_decode_error_handler="replace",
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
)


class Collection(NamedTuple):
    name: str
    # A time series is one too.
    is_view: bool
    # None where the account may only see the name.
    options: Mapping[str, Any] | None

    @property
    def collation(self) -> object:
        return (self.options or {}).get("collation")

    @property
    def may_fold(self) -> bool:
        """Whether different texts may compare as equal in it."""
        return self.options is None or bool(self.collation)


class Session:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.at = settings, address(settings)
        self.seconds = _seconds(settings)
        # Marks this run's operations, so that they can be found and stopped.
        self.comment = f"meshgov {uuid.uuid4()}"
        self.is_stopped = False
        try:
            self.client = pymongo.MongoClient[Document](self.at.uri, **self.at.options)
        except (errors.PyMongoError, ValueError, TypeError, OSError) as error:
            raise self._unusable("invalid-url", error, "Check its connection string and settings.") from None
        try:
            with self._signing_in():
                self.database = self.client.get_database(self.at.database, _DECODING)
                self.collections = self._listed()
                self.version: list[int] = self._command("buildInfo")["versionArray"]
        except BaseException:
            self.client.close()
            raise

    def _command(self, name: str, value: object = 1, **rest: Any) -> Document:
        return dict(self.client.admin.command(name, value, read_preference=self.client.read_preference, **rest))

    def _listed(self) -> dict[str, Collection]:
        def entries(**options: bool) -> list[Document]:
            preference = self.client.read_preference
            return list(self.database.cursor_command({"listCollections": 1, **options}, read_preference=preference))

        try:
            found = entries()
        except errors.OperationFailure as error:
            if error.code != _UNAUTHORIZED:
                raise
            found = entries(nameOnly=True, authorizedCollections=True)
        return {one["name"]: Collection(one["name"], one["type"] != "collection", one.get("options")) for one in found}

    @contextmanager
    def _signing_in(self) -> Iterator[None]:
        user, password, source, tls = map(self.settings.variable, ("USER", "PASSWORD", "AUTH_SOURCE", "TLS"))
        try:
            yield
        except errors.OperationFailure as error:
            if error.code == _UNAUTHORIZED and not self.at.user:
                detail = f"Set {user} and {password} to sign in to {self.settings.server.server}."
                raise Unavailable("missing-credential", detail) from None
            if error.code in _WRONG_PASSWORD:
                advice = f"Check {user} and {password}, and that {source} is the database that has the user."
                raise self._unusable("wrong-password", error, advice) from None
            raise self._unusable("platform-refused", error, "") from None
        except errors.ConnectionFailure as error:
            advice = f"Set {tls}=true if it needs TLS."
            if self.at.has_tls:
                advice = f"Set {tls}_CA_FILE if its certificate is your own, or {tls}=false if it has none."
            raise self._unusable("platform-unreachable", error, f"{database.UNREACHABLE} {advice}") from None
        except (errors.PyMongoError, BSONError, ValueError) as error:
            raise self._unusable("invalid-url", error, "Check its connection string and settings.") from None

    def _unusable(self, code: str, error: Exception, advice: str) -> Unavailable:
        cause, who = plain(_words(error), [self.at.password]), f" as {self.at.user}" if self.at.user else ""
        return Unavailable(code, f"Cannot use {self.at.shown}{who}: {cause}. {advice}".strip())

    def aggregate(self, collection: Collection, stages: list[Document], **options: Any) -> list[Document]:
        """Raises `Broken` if the pipeline is refused, and a `MeshError` if no other would fare better."""
        if self.is_stopped:
            raise Unavailable("platform-busy", "The run was stopped.")
        options |= {"maxTimeMS": max(1, round(self.seconds * 1000))} if self.seconds else {}
        try:
            target = self.database[collection.name]
            with target.aggregate(stages, allowDiskUse=True, comment=self.comment, **options) as cursor:
                return list(cursor)
        except errors.ExecutionTimeout:
            limit = f"{self.seconds:g} s" if self.seconds else "its time limit"
            raise Unavailable("platform-busy", f"A query on {collection.name} took over {limit}.") from None
        except errors.OperationFailure as error:
            if error.code == _UNAUTHORIZED:
                raise Unavailable("not-allowed", f"This account may not read {collection.name}.") from None
            if error.code in _STOPPED:
                raise Unavailable("platform-busy", f"{self.at.shown} stopped the query: {_words(error)}.") from None
            if error.code == _OTHER_COLLATION:
                raise Unsupported("MongoDB cannot combine views that have different collations") from None
            raise Broken(_words(error)) from None
        except (BSONError, UnicodeError, errors.InvalidName) as error:
            raise Broken(_words(error)) from None
        except errors.PyMongoError as error:
            raise self._unusable("connection-lost", error, database.LOST) from None

    def interrupt(self) -> None:
        """An account needs no privilege to list and to kill its own operations."""
        self.is_stopped = True
        own: list[Document] = [{"$currentOp": {"localOps": True}}, {"$match": {"command.comment": self.comment}}]
        with suppress(errors.PyMongoError), pymongo.timeout(5):
            for operation in self.client.admin.aggregate(own):
                self._command("killOp", op=operation["opid"])


def _seconds(settings: Settings) -> float:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text := settings.secret("QUERY_SECONDS") or "0"):
        raise Invalid("incomplete-server", f"{settings.variable('QUERY_SECONDS')} must be a number of seconds.")
    return float(text)


def _words(error: Exception) -> str:
    """Without the driver's account of its own state, or the pipeline that the server quotes."""
    text = (error.details or {}).get("errmsg", "") if isinstance(error, errors.OperationFailure) else ""
    text = (text or str(error)).rpartition(":: caused by ::")[2]
    text = re.split(r" \(configured timeouts|, Timeout: | to execute command ", text)[0]
    return " ".join(text.split()).rstrip(".")[:300]
