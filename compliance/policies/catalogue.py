"""The ready-made policies. Switching one on stores a copy, so that no upgrade changes a rule that is in force."""

from compliance.policies.vocabulary import AGREEMENT, COLUMN, CONTRACT, PRODUCT
from meshgov.core.values import Json


def _policy(name: str, applies_to: str, rule: str, message: str) -> Json:
    return {"name": name, "appliesTo": applies_to, "rule": rule, "message": message}


CATALOGUE = {
    "columns-described": _policy(
        "Every column is described",
        COLUMN,
        'column.nested || column.description != ""',
        "Give each column a description, so that consumers know what it holds.",
    ),
    "personal-data-classified": _policy(
        "Personal data is classified",
        COLUMN,
        '!column.looksPersonal || (column.classified && column.classification != "public")',
        "Classify each column whose name suggests personal data. Where it holds none, classify it as internal.",
    ),
    "contract-has-purpose": _policy(
        "Every contract states its purpose",
        CONTRACT,
        'contract.purpose != ""',
        "Say in the contract's description what the data is for.",
    ),
    "tables-have-keys": _policy(
        "Every table has a primary key",
        CONTRACT,
        "contract.tables.all(table, size(table.primaryKey) > 0)",
        "Mark the columns that identify a row as the table's primary key.",
    ),
    "freshness-promised": _policy(
        "Every contract promises how fresh its data is",
        CONTRACT,
        'contract.serviceLevels.exists(level, level in ["latency", "freshness", "frequency"])',
        "Add a service level for latency or frequency, so that late data is noticed.",
    ),
    "month-of-notice": _policy(
        "Consumers get at least a month's notice",
        CONTRACT,
        "contract.noticeDays >= 30",
        "Set the contract's notice period to a month or more.",
    ),
    "products-described": _policy(
        "Every product is described",
        PRODUCT,
        'product.purpose != ""',
        "Describe the product, so that people can find it in the catalog.",
    ),
    "ports-have-contracts": _policy(
        "Every port has a contract",
        PRODUCT,
        "product.ports.all(port, port.contractId != null)",
        "Name a contract on each output port.",
    ),
    "restricted-access-ends": _policy(
        "Restricted access ends within a year",
        AGREEMENT,
        'agreement.classification != "restricted"\n|| (agreement.daysLeft != null && agreement.daysLeft <= 366)',
        "Access to restricted columns needs an end date that is at most a year from today.",
    ),
    "no-access-while-overdue": _policy(
        "No new access while a reassessment is overdue",
        AGREEMENT,
        "!agreement.addsAccess || agreement.overdueReassessments == 0",
        "This consumer has access that is due for reassessment. Have its provider confirm or remove that first.",
    ),
    "restricted-columns-named": _policy(
        "Restricted columns are asked for by name",
        AGREEMENT,
        'agreement.classification != "restricted" || !agreement.wholePort',
        "This port has restricted columns. Choose the columns that you need, and not the whole port.",
    ),
    "restricted-for-teams": _policy(
        "Restricted data goes to teams, not to single people",
        AGREEMENT,
        'agreement.classification != "restricted" || !agreement.forPerson',
        "Ask for restricted columns in the name of a team.",
    ),
}
