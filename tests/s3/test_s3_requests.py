"""What the usual calls ask of the store, since each request costs a round trip."""

from upkeep import fares, make_table, rides

import parka


def asked(proxy, action):
    proxy.requests.clear()
    action()
    return [(request.method, request.query.get("prefix") or request.path) for request in proxy.requests]


def test_a_query_of_a_young_table_lists_only_the_timeline(lake, proxy):
    table = make_table(lake.uri, updates=2)
    assert len(asked(proxy, lambda: parka.HudiTable(lake.uri))) == 6 + 3  # And one for each commit.
    # A lookup reads the table once more, for the type of its key.
    for query, most in [(lambda: fares(table), 2), (lambda: table.lookup(3).to_arrow(), 4)]:
        requests = asked(proxy, query)
        assert {place for _, place in requests if place.endswith("/")} == {f"{lake.root}/.hoodie/timeline/"}
        assert len(requests) <= most + 3  # And one for each file.


def test_a_new_table_has_the_files_partition_and_plans_by_it(lake, proxy):
    table = make_table(lake.uri, updates=1)
    table.upsert(rides([20], 2, "rome"))
    assert table.describe()["properties"]["hoodie.table.metadata.partitions"] == "files"
    wanted = fares(table)
    lake.delete(".hoodie/.aux/parka-view")
    found = []
    requests = asked(proxy, lambda: found.extend(fares(parka.HudiTable(lake.uri))))
    assert found == wanted
    assert not [place for _, place in requests if place.endswith("/") and "/.hoodie/" not in place]

    plain = make_table(lake.uri + "-plain", options={"hoodie.metadata.enable": False})
    assert not plain.describe()["properties"].get("hoodie.table.metadata.partitions")
