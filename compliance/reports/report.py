from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from django.http import HttpResponse

from meshgov.core.actors import Actor
from meshgov.core.sheets import to_csv
from meshgov.core.values import Json


def sees_all(actor: Actor) -> bool:
    return actor.is_admin or actor.is_compliance


@dataclass(frozen=True)
class Report:
    columns: Sequence[str]
    # The rows that this actor may see, under the filters that were asked for.
    rows: Callable[[Actor, Mapping[str, str]], Iterable[Json]]

    def download(self, name: str, actor: Actor, asked: Mapping[str, str]) -> HttpResponse:
        response = HttpResponse(to_csv(self.columns, self.rows(actor, asked)), content_type="text/csv; charset=utf-8")
        response["Content-Disposition"] = f'attachment; filename="{name}.csv"'
        return response
