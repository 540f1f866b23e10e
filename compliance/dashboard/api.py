import json
from typing import Any

from agreements.gate import api as gate
from compliance.dashboard import stops
from contracts.models import Contract
from meshgov.core import clock


class Impact(gate.Impact):
    # A pipeline asks this before it publishes, so most changes are stopped here and never reach a PUT.
    def finalize_response(self, request: Any, response: Any, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST":
            team_id = Contract.objects.filter(id=kwargs["id"]).values_list("team_id", flat=True).first()
            if team_id and self.actor.belongs_to(team_id):
                stops.count_answer(json.loads(response.content), team_id, clock.now())
        return super().finalize_response(request, response, *args, **kwargs)
