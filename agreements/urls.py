from django.urls import path

from agreements.views import acting, connections, inbox, pages

urlpatterns = [
    path("inbox", inbox.inbox, name="inbox"),
    path("products/<id>/request", acting.request_access, name="request"),
    path("agreements", pages.agreements, name="agreements"),
    path("agreements/<id>", pages.agreement, name="agreement"),
    path("agreements/<id>/<action>", acting.act, name="act"),
    path("connections", connections.connections, name="connections"),
    path("connections/<id>", connections.connection, name="connection"),
    path("connections/<id>/abandon", connections.abandon, name="abandon"),
    path("connections/<id>/test", connections.test, name="test-connection"),
    path("connections/<id>/reconcile", connections.reconcile, name="reconcile"),
]
