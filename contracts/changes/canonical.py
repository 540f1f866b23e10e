"""One form for values whose order and spelling say nothing."""

from typing import Any

from meshgov.core.values import as_text, stated


def canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return sorted(map(canonical, value), key=lambda item: as_text([item]))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def prose(value: Any) -> Any:
    """Also without what is empty, and whatever the line breaks."""
    if isinstance(value, dict):
        return canonical(stated({key: prose(item) for key, item in value.items()}))
    if isinstance(value, list):
        return canonical([item for item in map(prose, value) if item not in (None, "", {}, [])])
    # As text, since `name: 5` is a number in JSON and a text in our YAML.
    return None if value is None or value is False else " ".join(as_text(canonical(value)).split())
