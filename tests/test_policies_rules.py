"""The language of rules: what is refused and where, and what a rule can read."""

import random
from datetime import UTC, datetime

import pytest

from agreements import queries as agreements
from compliance.policies import facts, language
from compliance.policies.catalogue import CATALOGUE
from compliance.policies.vocabulary import SUBJECTS, subject_of
from contracts import queries as registry
from contracts.commands.submissions import ContractSubmission, ProductSubmission
from meshgov.core.errors import Invalid

NOW = datetime(2027, 1, 31, tzinfo=UTC)


def preview(mesh, applies_to, rule):
    return mesh.ok("olga", "POST", "policy-preview", {"appliesTo": applies_to, "rule": rule})


@pytest.mark.parametrize(
    ("rule", "line", "column", "words"),
    [
        ("contract.name ==", 1, 17, "stops before it is complete"),
        ("", 1, 1, "stops before it is complete"),
        ("contract.name = 'x'", 1, 15, "Write == to compare"),
        ("true and\nfalse", 1, 6, "Write && for and"),
        ("contract.name == “x”", 1, 18, "straight quotes"),
        ("'é𝄞' != '' && 1 = 1", 1, 17, "Write == to compare"),
        ("true &&\n  contarct.name != ''", 2, 3, "Did you mean contract?"),
        ("agreement.id != ''", 1, 1, "This rule can read contract"),
        ("contract.name.length() > 1", 1, 15, "no function length"),
        ("contract.nmae != ''", 1, 10, "Did you mean name?"),
        ("// A note's words\nhas(self.columns[0].descripton)", 2, 21, "Did you mean description?"),
        ("contract.tables.all(t, t.columns.all(c, c.owner != ''))", 1, 43, "c has no field owner. It has name,"),
        ("1 < 'a'", 1, 3, "(int, string)"),
        ("size(contract.tags)", 1, 1, "true or false"),
        ("contract.name.matches('(')", 1, 23, "no pattern"),
        ("now - duration('30d') > now", 1, 16, "no duration"),
        ("timestamp('2027-01-31') > now", 1, 11, "no time"),
        ("(" * 40 + "true" + ")" * 40, 1, 1, "nested too deeply"),
        ("true" + " " * 4000, 1, 4001, "at most 4,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_rule_is_refused_with_the_place(mesh, rule, line, column, words):
    answer = mesh.call("olga", "PUT", "policies/p", {"appliesTo": "contract", "rule": rule})
    problem = answer.json()
    assert (answer.status_code, problem["code"], problem["field"]) == (422, "invalid-rule", "rule")
    assert (problem["line"], problem["column"]) == (line, column)
    assert problem["detail"].startswith(f"Line {line}, column {column}")
    assert words in problem["detail"]
    assert mesh.ok("olga", "GET", "policies") == []


def test_a_mangled_rule_is_sound_or_refused_at_a_place_within_it():
    chance, pieces = random.Random(6), [*"()[]{}.,?!'\"\\\n é", "has(", "r'", '"""', "//", ".all(x,", "matches("]
    refused = 0
    for _ in range(2000):
        entry = chance.choice(list(CATALOGUE.values()))
        rule = entry["rule"]
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(rule))
            rule = rule[:at] + chance.choice(pieces) + rule[at + chance.randint(0, 3) :]
        try:
            language.require_sound(entry["appliesTo"], rule)
        except Invalid as error:
            place = error.facts
        else:
            continue
        assert 1 <= place["column"] <= len(rule.split("\n")[place["line"] - 1]) + 1, rule
        refused += 1
    assert 1000 < refused < 2000


@pytest.mark.parametrize(
    ("subject", "spellings"),
    [
        ("contract", "contract Contracts datacontract dataContracts data-contract DATA_CONTRACT"),
        ("product", "products dataproduct dataProducts"),
        ("agreement", "agreements access accesses"),
        ("column", "columns field"),
    ],
)
def test_applies_to_may_be_spelled_in_any_usual_way(subject, spellings):
    assert set(map(subject_of, spellings.split())) == {subject}


@pytest.mark.parametrize(
    ("applies_to", "rule"),
    [
        *((key, subject.example) for key, subject in SUBJECTS.items() if key in ("contract", "product")),
        ("contract", "dataContract.team.name == 'checkout' && self.schema[0].properties[0].name == 'order_id'"),
        ("contract", "contract.custom.noticePeriod == 'P3M' && contract.noticeDays == 90"),
        ("contract", "contract.custom.huge > 1.0 && contract.owningTeam.name.lowerAscii() == 'checkout'"),
        ("contract", "contract.name != 'contract.nmae' && contract.name != r'\\d' // has(contract.nmae)"),
        ("contract", "contract.servers.all(c, c.host != '') && contract.columns.all(c, c.path != '')"),
        ("contract", "contract.columns.all(contract, contract.path != '')"),
        ("contract", "!has(contract.tags) && !has(contract.tenant) && !has(contract.description.purpose)"),
        ("contract", "has(contract.schema[0].name) && has(contract['team'].name) && has(contract.columns[0].unique)"),
        ("contract", "today == '2027-01-31' && now == timestamp('2027-01-31T12:00:00Z')"),
        ("column", "column.table == 'orders' && contract.teamId == 'checkout'"),
        ("product", "dataProduct.outputPorts[0].name == product.ports[0].name && !product.ports[0].autoApprove"),
        ("access", "access.info.endDate == null && !has(access.info.endDate) && has(agreement.terms.principal)"),
        ("access", "!has(access.?info.endDate) && !has((access.info).endDate) && !has(access.info.`endDate`)"),
        ("contract", "!has(contract.columns.filter(c, has(c.name) && c.name != ')')[0].description)"),
        ("access", "access.columns[0].name == 'amount' && access.product.tags == ['sales']"),
    ],
)
def test_what_a_rule_can_read(mesh, applies_to, rule):
    custom = [{"property": "noticePeriod", "value": "P3M"}, {"property": "huge", "value": 10**30}]
    mesh.publish("1.1.0", customProperties=custom, slaProperties=[{"property": "ly", "value": 1, "unit": "d"}])
    mesh.ok("paula", "PUT", "dataproducts/orders", mesh.product(tags=["sales"]))
    mesh.ask()
    found = preview(mesh, applies_to, rule)
    assert (found["passed"], found["failures"]) == (1, [])
    assert preview(mesh, applies_to, f"!({rule}\n)")["failed"] == 1


def test_the_help_names_exactly_the_fields_that_there_are(mesh):
    shown = mesh.approved()
    around, contract = facts.Mesh(NOW.date()), ContractSubmission.stored(registry.contract("orders").version)
    columns = list(map(facts.column, contract.contract.everything))
    (agreement,) = around.agreements([agreements.agreement("a1")])

    def compare(thing, value):
        value = value[0] if isinstance(value, list) else value
        described = {name for name, meaning in thing.fields.items() if meaning or not thing.is_open}
        assert described <= value.keys() <= thing.fields.keys()
        for name, part in thing.parts.items():
            compare(part, value[name])

    compare(SUBJECTS["contract"].thing, around.contract(contract, columns))
    compare(SUBJECTS["product"].thing, around.product(ProductSubmission.stored(registry.product("orders")).product))
    compare(SUBJECTS["agreement"].thing, agreement)
    for key in (agreement.keys() & shown.keys()) - {"consumer"}:
        assert agreement[key] == shown[key], key


def test_a_rule_that_loops_too_much_is_stopped():
    known = language.Facts("contract", {"tags": list(range(200))}, NOW)
    with pytest.raises(language.Unanswered, match="more than 10,000 steps"):
        known.meet("contract.tags.all(a, contract.tags.all(b, contract.tags.all(c, true))) || true")


def test_a_policy_on_columns_has_no_such_limit(mesh):
    columns = [{"name": f"c{n}", "description": "A figure"} for n in range(language.MAX_STEPS + 1)]
    mesh.ok("olga", "PUT", "policies/columns-described", {"effect": "block"})
    wide = mesh.contract(id="wide", servers=[], schema=[{"name": "t", "properties": [*columns, {"name": "last"}]}])
    (breach,) = mesh.ok("paula", "POST", "datacontracts/wide/impact", wide)["policyBreaches"]
    assert (breach["result"], breach["columns"]) == ("failed", ["t.last"])
