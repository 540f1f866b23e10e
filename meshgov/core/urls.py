from django.urls import path

from meshgov.core.connections import views as connections
from meshgov.core.messages import views as messages
from meshgov.core.people import signin_views as signin
from meshgov.core.people import views as people
from meshgov.core.teams import views as teams
from meshgov.core.webhooks import views as webhooks

# Pages that create something live under new/, since any other word could be an id.
urlpatterns = [
    path("sign-in", signin.sign_in, name="sign-in"),
    path("sign-out", signin.sign_out, name="sign-out"),
    path("link/<token>", signin.follow_link, name="link"),
    path("account", signin.account, name="account"),
    path("messages", messages.messages, name="messages"),
    path("messages/delivery", messages.delivery, name="delivery"),
    path("keys", people.keys, name="keys"),
    path("keys/<id>/revoke", people.revoke_key, name="revoke-key"),
    path("people", people.people, name="people"),
    path("people/<email>", people.person, name="person"),
    path("people/<email>/invite", people.invite, name="invite"),
    path("people/<email>/deactivate", people.deactivate, name="deactivate"),
    path("people/<email>/reactivate", people.reactivate, name="reactivate"),
    path("teams", teams.teams, name="teams"),
    path("new/team", teams.edit, name="new-team"),
    path("teams/<id>", teams.team, name="team"),
    path("teams/<id>/edit", teams.edit, name="edit-team"),
    path("teams/<id>/channels", messages.channels, name="team-channels"),
    path("teams/<id>/delete", teams.delete, name="delete-team"),
    path("new/connection", connections.edit, name="new-connection"),
    path("connections/<id>/edit", connections.edit, name="edit-connection"),
    path("connections/<id>/delete", connections.delete, name="delete-connection"),
    path("webhooks", webhooks.webhooks, name="webhooks"),
    path("new/webhook", webhooks.edit, name="new-webhook"),
    path("webhooks/<id>", webhooks.webhook, name="webhook"),
    path("webhooks/<id>/edit", webhooks.edit, name="edit-webhook"),
    path("webhooks/<id>/delete", webhooks.delete, name="delete-webhook"),
    path("webhooks/<id>/enable", webhooks.enable, name="enable-webhook"),
    path("webhooks/<id>/resend/<int:delivery>", webhooks.resend, name="resend"),
]
