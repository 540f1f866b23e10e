from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from agreements import api as agreements
from agreements.provisioning import api as provisioning
from contracts import api as registry
from meshgov.core.connections import api as connections
from meshgov.core.log import api as log
from meshgov.core.log.models import Head
from meshgov.core.people import api as people
from meshgov.core.teams import api as teams
from meshgov.core.web.api import reply
from meshgov.core.webhooks import api as webhooks

handler400 = "meshgov.core.web.middleware.bad_request"
handler404 = "meshgov.core.web.middleware.not_found"
handler500 = "meshgov.core.web.middleware.server_error"


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    Head.objects.get()
    return reply({"status": "ok"})


API = {
    "me": people.Me,
    "people": people.People,
    "people/<email>": people.OnePerson,
    "people/<email>/invite": people.Invitation,
    "people/<email>/deactivate": people.Deactivation,
    "people/<email>/reactivate": people.Reactivation,
    "keys": people.Keys,
    "keys/<id>": people.OneKey,
    "teams": teams.Teams,
    "teams/<id>": teams.OneTeam,
    "connections": connections.Connections,
    "connections/<id>": connections.OneConnection,
    "connections/<id>/test": provisioning.ConnectionTest,
    "connections/<id>/reconcile": provisioning.Reconciliation,
    "datacontracts": registry.DataContracts,
    "datacontracts/<id>": registry.OneDataContract,
    "datacontracts/<id>/datacontract.yaml": registry.DataContractYaml,
    "datacontracts/<id>/versions": registry.Versions,
    "datacontracts/<id>/versions/<number>": registry.OneVersion,
    "datacontracts/<id>/declassify": registry.Declassification,
    "dataproducts": registry.DataProducts,
    "dataproducts/<id>": registry.OneDataProduct,
    "access": agreements.Agreements,
    "access/<id>": agreements.OneAgreement,
    "access/<id>/history": agreements.History,
    "access/<id>/provisioning": agreements.ProvisioningRecord,
    "access/<id>/provisioning/<step>": agreements.ProvisioningStep,
    "access/<id>/<action>": agreements.Action,
    "events": log.Events,
    "webhooks": webhooks.Webhooks,
    "webhooks/<id>": webhooks.OneWebhook,
    "webhooks/<id>/enable": webhooks.Enabling,
    "webhooks/<id>/deliveries": webhooks.Deliveries,
    "webhooks/<id>/deliveries/<int:delivery>/resend": webhooks.Resending,
    "connectors": webhooks.Connectors,
    "connectors/<id>": webhooks.OneConnector,
}

urlpatterns = [
    path("healthz", health),
    path("api/schema", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs", SpectacularSwaggerSplitView.as_view(), name="api-docs"),
    *(path(f"api/{route}", view.as_view()) for route, view in API.items()),
    *(path("", include(f"{app}.urls")) for app in ("meshgov.core", "contracts", "agreements", "compliance")),
]
