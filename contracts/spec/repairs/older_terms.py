"""Service levels as the Data Contract Specification writes them. People paste them into ODCS too."""

from contracts.spec.findings import Report
from contracts.spec.placed import Placed, line_of
from contracts.spec.service_levels import number_and_unit
from contracts.spec.spelling import respelled
from meshgov.core.values import Json, as_text

# For each section, the service level that each of its keys states.
_SECTIONS = {
    "availability": {"percentage": "availability"},
    "retention": {"period": "retention", "unlimited": "retention"},
    "latency": {"threshold": "latency"},
    "freshness": {"threshold": "freshness"},
    "frequency": {"interval": "frequency", "cron": "frequencySchedule", "type": "delivery"},
    "support": {"responseTime": "responseTime", "time": "supportHours"},
    "backup": {"interval": "backupInterval", "cron": "backupSchedule"}
    | {"recoveryTime": "recoveryTime", "recoveryPoint": "recoveryPoint"},
}
_ELEMENTS = ("timestampField", "sourceTimestampField")


def service_level(name: str, value: object, line: int) -> Placed:
    amount, unit = number_and_unit(value) or (value, "")
    return Placed({"property": name, "value": amount} | ({"unit": unit} if unit else {}), at=line)


def add_service_levels(contract: Placed, sections: Json, report: Report) -> None:
    sections = respelled(sections, frozenset(_SECTIONS), report)
    for name, section in sections.items():
        line = line_of(sections, name)
        if isinstance(section, str | int | float):
            contract.add("slaProperties", service_level(name, section, line))
        elif name in _SECTIONS and isinstance(section, dict):
            contract.add("slaProperties", *_levels(name, section, report))
        else:
            contract.keep(f"servicelevels.{name}", section, line)


def _levels(name: str, source: Json, report: Report) -> list[Placed]:
    section = respelled(source, frozenset((*_SECTIONS[name], *_ELEMENTS, "description")), report)
    if section.pop("unlimited", False) is True:
        section.keep_all(section, "period")
        section["unlimited"] = "unlimited"
    levels = [
        service_level(level, section.pop(key), line_of(section, key))
        for key, level in _SECTIONS[name].items()
        if key in section
    ] or [Placed({"property": name, "value": as_text(section.get("description"))}, at=section)]
    levels[0].take_all(section, dict.fromkeys(_ELEMENTS, "element") | {"description": "", "customProperties": ""})
    levels[0].keep_all(section, *section)
    return levels
