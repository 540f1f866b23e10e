from datetime import date, datetime

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from meshgov.core.people import commands, queries, signin
from meshgov.core.people.models import ADMIN, Link, User
from meshgov.core.people.queries import key_json, person_json
from meshgov.core.shapes import Name, Shape, Text, parse
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import OBJECT, lists


class PersonBody(Shape):
    name: Name = ""
    roles: list[Name] = []


class Person(PersonBody):
    id: str
    email_address: str
    active: bool


class KeyBody(Shape):
    label: Text = ""
    team_id: Name = ""


class Key(Shape):
    id: str
    label: str
    email_address: str | None = None
    team_id: str | None = None
    created_at: datetime
    last_used_on: date | None = None


class Me(Endpoint):
    @extend_schema(responses=OBJECT)
    def get(self, _: object) -> HttpResponse:
        """Whose key this is, with their roles and teams."""
        actor = self.actor
        email = queries.emails([actor.id]).get(actor.id)
        return reply({"id": actor.id, "emailAddress": email, "roles": sorted(actor.roles), "teams": actor.teams})


class People(Endpoint):
    roles = (ADMIN,)

    @lists(Person)
    def get(self, _: object) -> HttpResponse:
        """All accounts."""
        return self.page(User.objects.all(), lambda users: map(person_json, users))


class OnePerson(Endpoint):
    roles = (ADMIN,)

    @extend_schema(responses=Person)
    def get(self, _: object, email: str) -> HttpResponse:
        """One account."""
        return reply(person_json(queries.person(email)))

    @extend_schema(request=PersonBody, responses=Person)
    def put(self, _: object, email: str) -> HttpResponse:
        """Creates an account, or sets its name and roles."""
        body = parse(PersonBody, self.body())
        user = commands.put_person(self.actor, email, name=body.name, roles=body.roles)
        return self.saved(person_json(user), "person", user.email)


class Invitation(Endpoint):
    roles = (ADMIN,)

    @extend_schema(request=None, responses=OBJECT)
    def post(self, _: object, email: str) -> HttpResponse:
        """A one-time link at which the person chooses a password."""
        return reply({"link": self.absolute(signin.link_for(self.actor, email, Link.INVITATION))})


class Deactivation(Endpoint):
    roles = (ADMIN,)

    @extend_schema(request=None, responses=Person)
    def post(self, _: object, email: str) -> HttpResponse:
        """Ends the person's sessions, keys, memberships and personal agreements."""
        return reply(person_json(commands.deactivate(self.actor, email)))


class Reactivation(Endpoint):
    roles = (ADMIN,)

    @extend_schema(request=None, responses=Person)
    def post(self, _: object, email: str) -> HttpResponse:
        """Opens a deactivated account again, with no roles or teams."""
        return reply(person_json(commands.reactivate(self.actor, email)))


class Keys(Endpoint):
    @lists(Key)
    def get(self, _: object) -> HttpResponse:
        """Your keys. An administrator sees everyone's."""
        commands.require_key_maker(self.actor)
        keys = queries.working_keys() if self.actor.is_admin else queries.working_keys().filter(user_id=self.actor.id)
        return self.page(keys, lambda rows: map(key_json, rows))

    @extend_schema(request=KeyBody, responses=OBJECT)
    def post(self, _: object) -> HttpResponse:
        """Makes a key for you or, as an administrator, for a team. `key` is shown only here."""
        commands.require_key_maker(self.actor)
        body = parse(KeyBody, self.body())
        user_id = None if body.team_id else self.actor.id
        key, token = commands.issue_key(self.actor, label=body.label, user_id=user_id, team_id=body.team_id)
        return reply(key_json(key) | {"key": token})


class OneKey(Endpoint):
    @extend_schema(responses=Key)
    def delete(self, _: object, id: str) -> HttpResponse:
        """Revokes a key."""
        return reply(key_json(commands.revoke_key(self.actor, id)))
