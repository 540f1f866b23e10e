"""What somebody means to publish or agree to, and the company's policies that it does not meet."""

from dataclasses import dataclass, field

from meshgov.core.log import hooks
from meshgov.core.log.commands import Tx
from meshgov.core.values import Json
from meshgov.core.words import listed

# The member of the API's answers that lists them.
BREACHES = "policyBreaches"
MOST_COLUMNS = 100


@dataclass(frozen=True)
class Breach:
    policy_id: str
    name: str
    effect: str
    message: str
    # Why the rule gave no answer. That is no pass either.
    error: str = ""
    # For a policy on columns: those that fail it, and the line of the first in the contract's text.
    columns: tuple[str, ...] = ()
    line: int = 0
    # Whether it stops what is at hand. A policy that blocks still lets a draft or a retirement through.
    blocks: bool = False

    @property
    def result(self) -> str:
        return "error" if self.error else "failed"

    @property
    def where(self) -> str:
        return f"{'Column' if len(self.columns) == 1 else 'Columns'}: {listed(self.columns)}." if self.columns else ""

    def __str__(self) -> str:
        head = f"The policy “{self.name}” {'blocks this' if self.blocks else 'is not met'}."
        doubt = self.error and f"It could not be checked, which counts as not met. {self.error}"
        message = self.message + "." * self.message[-1:].isalnum()
        return " ".join(filter(None, [head, message, doubt, self.where]))

    def dump(self) -> Json:
        return {
            "policyId": self.policy_id,
            "name": self.name,
            "effect": self.effect,
            "blocks": self.blocks,
            "result": self.result,
            "message": self.message,
            "error": self.error or None,
            "columns": list(self.columns[:MOST_COLUMNS]),
            "columnCount": len(self.columns),
            "line": self.line or None,
            "detail": str(self),
        }


@dataclass(kw_only=True)
class Submission:
    # False where a refusal would do harm, or nothing is at stake. Then every policy only warns.
    may_block: bool = False
    # The reviewer's notes. With them, a review before the log's lock leaves only new policies to run under it.
    outcomes: dict[int, Breach | None] = field(default_factory=dict)

    def breaches(self) -> list[Breach]:
        return [breach for found in hooks.reviews.run(self, self) for breach in found]

    def check(self, tx: Tx) -> None:
        """Raises if a policy blocks it."""
        if self.may_block:
            hooks.guards.run(self, tx, self)


def with_breaches(answer: Json, breaches: list[Breach]) -> Json:
    return answer | {BREACHES: [breach.dump() for breach in breaches]} if breaches else answer


def without_breaches(document: Json) -> Json:
    """A client may send back what it was answered."""
    return {key: value for key, value in document.items() if key != BREACHES}
