"""HTML files that need nothing beside them."""

from collections.abc import Mapping

from django.template import Context, Engine

from meshgov import config


def standalone(template: str, context: Mapping[str, object]) -> str:
    style = (config.PAGES / "static" / "meshgov.css").read_text(encoding="utf-8")
    return Engine(dirs=[str(config.PAGES)]).get_template(template).render(Context({**context, "style": style}))
