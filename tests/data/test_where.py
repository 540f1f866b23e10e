"""`--where`, on each platform."""

import pyarrow as pa

from tests.data.helpers import column, faults, needs, on, table


def test_it_can_name_a_nested_field(host):
    needs(host, "nesting")
    host.load("events", pa.table({"meta": [{"batch": 1}, {"batch": 2}, {"batch": 2}], "n": [-1, -2, 3]}))
    rules = [{"type": "sql", "query": "SELECT count(*) FROM {object}", "mustBe": 2}] * ("SQL" not in host.lacks)
    meta = column("meta", "object", properties=[column("batch", "integer")])
    spec = table("events", meta, column("n", "integer", minimum=0), quality=rules)
    for where in ("meta.batch > 1", "events.META.batch = 2"):
        assert faults(on(host, spec, where=where)) == {"n minimum": 1}
