"""Who may use the routes of `compliance/`, a module for each part. `test_callers` tries them all.

A module may have `prepare(m)`, which adds what its routes need, and `api_rows(m)` and `page_rows(m)`.
"""

import pkgutil
from importlib import import_module

from tests.support.api import PEOPLE

# paula owns Checkout, which provides; tomas approves there; max is a member. carl owns Marketing, which consumes;
# mia is a member. fiona is in neither. olga is compliance, and robot a connector.
PERSONS = set(PEOPLE)
ALL = PERSONS | {"checkout-key", "marketing-key"}
ADMIN, DECIDERS = {"admin"}, {"paula", "tomas"}
PROVIDER, CONSUMER = DECIDERS | {"max", "checkout-key"}, {"carl", "mia", "marketing-key"}


def gathered(function, m):
    modules = (import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return [row for module in modules if hasattr(module, function) for row in getattr(module, function)(m) or ()]
