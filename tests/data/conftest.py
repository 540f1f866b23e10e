from importlib import import_module

import pytest

from tests.data.hosts import HOSTS


def _param(name):
    # All tests of one host go to one worker, which starts it once.
    marks = [pytest.mark.xdist_group(name), *[pytest.mark.heavy] * HOSTS[name][1]]
    return pytest.param(name, marks=marks)


@pytest.fixture(scope="module", params=map(_param, HOSTS))
def host(request, tmp_path_factory):
    start = getattr(import_module(f"tests.data.hosts.{HOSTS[request.param][0]}"), request.param)
    with start(tmp_path_factory.mktemp(request.param)) as started:
        yield started
