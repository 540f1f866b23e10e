"""Typed shapes for what callers send and what the log stores."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from meshgov.core.errors import Invalid
from meshgov.core.values import MAX_ID, Json


def _id(text: str) -> str:
    if not 0 < len(text) <= MAX_ID:
        raise ValueError(f"must have 1 to {MAX_ID} characters")
    if text in (".", "..") or text != text.strip() or re.search(r"[/\x00-\x1f\x7f]", text):
        raise ValueError("may hold no slash, control character or outer space, and cannot be . or ..")
    return text


def email_address(text: str) -> str:
    text = text.strip().lower()
    if len(text) > 254 or not re.fullmatch(r"[^\s@/<>,\x00-\x1f]+@[^\s@/<>,\x00-\x1f]+", text):
        raise ValueError("must be an e-mail address")
    return text


Id = Annotated[str, AfterValidator(_id)]
Email = Annotated[str, AfterValidator(email_address)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID)]
Text = Annotated[str, StringConstraints(max_length=10_000)]


class Shape(BaseModel):
    """camelCase outside, snake_case inside. Unknown keys are ignored, and null means the default."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    def dump(self) -> Json:
        return self.model_dump(mode="json", by_alias=True)


class Labels(Shape):
    """Free notes on a resource, which bind nobody."""

    tags: list[Name] = []
    links: dict[Name, Text] = {}
    custom: dict[Name, Text] = {}

    def labels(self) -> "Labels":
        return Labels(tags=self.tags, links=self.links, custom=self.custom)


S = TypeVar("S", bound=BaseModel)


def parse(shape: type[S], data: object) -> S:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        problems = list(_problems(error))
        detail = "; ".join(f"{field or 'The body'} {why}" for field, why in problems[:5])
        raise Invalid("invalid-content", f"{detail}.", field=problems[0][0]) from None


def _problems(error: ValidationError) -> Iterator[tuple[str, str]]:
    # Values are left out of the message, since one may be a password.
    for problem in error.errors():
        why = re.sub(r"^(Value error,|Input|String|List|Value|Decimal input) ", "", problem["msg"])
        why = {"missing": "is required", "model_type": "must be an object"}.get(problem["type"], why)
        yield ".".join(map(str, problem["loc"])), why


def checked_id(text: str) -> str:
    try:
        return _id(text)
    except ValueError as error:
        raise Invalid("invalid-id", f"An id {error}.", field="id") from None


def checked_email(text: str) -> str:
    try:
        return email_address(text)
    except ValueError:
        raise Invalid("invalid-email", f"{text[:100]!r} is not an e-mail address.", field="email") from None


def require_same_id(path_id: str, body_id: object) -> None:
    checked_id(path_id)
    if body_id not in (None, path_id):
        raise Invalid("id-mismatch", f"The body's id is {body_id!r}, but the address names {path_id!r}.", field="id")
