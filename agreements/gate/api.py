from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from agreements.gate import proposals
from agreements.gate.models import STATES, Proposal
from agreements.gate.proposals import AnswerBody, ProposalBody, Reason
from agreements.gate.verdict import proposal_json, verdict_on
from contracts.api import DOCUMENT
from contracts.candidates import Candidate
from contracts.formats.loading import load
from meshgov.core import clock
from meshgov.core.errors import Invalid
from meshgov.core.shapes import Shape, parse
from meshgov.core.values import as_dict
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import OBJECT, lists, query
from meshgov.core.words import listed


class Impact(Endpoint):
    @extend_schema(request=DOCUMENT, responses=OBJECT)
    def post(self, _: object, id: str) -> HttpResponse:
        """Says whether a candidate could be published now, and whom it would break. It reserves nothing."""
        return reply(verdict_on(Candidate.of(id, load(self.request.body, stem=id)), clock.now(), self.actor))


class Proposals(Endpoint):
    @lists(
        None, query("dataContractId", "Only proposals for this contract."), query("state", listed(STATES, joint="or"))
    )
    def get(self, _: object) -> HttpResponse:
        """All proposals, with each consumer's answer and the end of its notice."""
        wanted = {"contract_id": self.param("dataContractId"), "state": self.param("state")}
        if wanted["state"] not in ("", *STATES):
            raise Invalid("invalid-filter", f"state must be {listed(STATES, joint='or')}.", field="state")
        rows = Proposal.objects.filter(**{field: value for field, value in wanted.items() if value})
        return self.page(rows, lambda found: (proposal_json(row, clock.now()) for row in found))


class OneProposal(Endpoint):
    @extend_schema(responses=OBJECT)
    def get(self, _: object, id: str) -> HttpResponse:
        """One proposal."""
        return reply(proposal_json(proposals.proposal(id), clock.now()))

    @extend_schema(request=ProposalBody, responses=OBJECT)
    def put(self, _: object, id: str) -> HttpResponse:
        """Announces a change, and starts the notice of each consumer that it breaks. Later findings get new notice."""
        proposals.require_proposer(self.actor, id, None)
        body = self.body()
        proposals.require_proposer(self.actor, id, as_dict(body).get("dataContractId"))
        saved = proposals.put_proposal(self.actor, id, parse(ProposalBody, body))
        return self.saved(proposal_json(saved, clock.now()), "proposal", id)


class Acceptance(Endpoint):
    @extend_schema(request=AnswerBody, responses=OBJECT)
    def post(self, _: object, id: str) -> HttpResponse:
        """A consumer's consent. It clears exactly the findings announced to that agreement."""
        return reply(proposal_json(proposals.accept(self.actor, id, parse(AnswerBody, self.body())), clock.now()))


class Objection(Endpoint):
    @extend_schema(request=AnswerBody, responses=OBJECT)
    def post(self, _: object, id: str) -> HttpResponse:
        """A consumer's objection. Everyone sees it. It takes back consent, and does not stop the notice."""
        return reply(proposal_json(proposals.object_to(self.actor, id, parse(AnswerBody, self.body())), clock.now()))


class WithdrawalBody(Shape):
    reason: Reason = ""


class Withdrawal(Endpoint):
    @extend_schema(request=WithdrawalBody, responses=OBJECT)
    def post(self, _: object, id: str) -> HttpResponse:
        """Closes a proposal without publishing it."""
        proposals.require_proposer(self.actor, id, None)
        reason = parse(WithdrawalBody, self.body()).reason
        return reply(proposal_json(proposals.withdraw(self.actor, id, reason), clock.now()))
