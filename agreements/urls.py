from django.urls import path

from agreements.adoption.views import adopt
from agreements.gate.views import candidate, proposal
from agreements.review.views import review
from agreements.views import acting, connections, inbox, pages

urlpatterns = [
    path("inbox", inbox.inbox, name="inbox"),
    path("review", review, name="review"),
    path("products/<id>/request", acting.request_access, name="request"),
    path("agreements", pages.agreements, name="agreements"),
    path("agreements/<id>", pages.agreement, name="agreement"),
    path("agreements/<id>/<action>", acting.act, name="act"),
    path("new/contract/check", candidate.check, name="check-new-contract"),
    path("contracts/<id>/check", candidate.check, name="check-contract"),
    path("contracts/<id>/propose", candidate.propose, name="propose"),
    path("contracts/<id>/force", candidate.force, name="force"),
    path("proposals/<id>", proposal.proposal, name="proposal"),
    path("proposals/<id>/guide", proposal.migration_guide, name="proposal-guide"),
    path("proposals/<id>/edit", proposal.revise, name="revise-proposal"),
    path("proposals/<id>/publish", proposal.publish, name="publish-proposal"),
    path("proposals/<id>/accept", proposal.accept, name="accept-proposal"),
    path("proposals/<id>/object", proposal.object_to, name="object-to-proposal"),
    path("proposals/<id>/withdraw", proposal.withdraw, name="withdraw-proposal"),
    path("connections", connections.connections, name="connections"),
    path("connections/<id>", connections.connection, name="connection"),
    path("connections/<id>/abandon", connections.abandon, name="abandon"),
    path("connections/<id>/adopt", adopt, name="adopt"),
    path("connections/<id>/confirm", connections.confirm_removals, name="confirm-removals"),
    path("connections/<id>/test", connections.test, name="test-connection"),
    path("connections/<id>/reconcile", connections.reconcile, name="reconcile"),
]
