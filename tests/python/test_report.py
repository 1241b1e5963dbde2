"""The HTML report, and what `describe` says of history."""

import re
from html.parser import HTMLParser

import pytest
from upkeep import BY_HAND, SHORT_TIMELINE, fares, leave_unfinished, make_table, rides

import parka


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, **dict(attrs)})

    def handle_data(self, data):
        self.texts.append(data)

    def titles(self):
        return [element["title"].split(",")[0] for element in self.elements if "title" in element]


def test_the_page_draws_instants_slices_and_findings(cli, tmp_path):
    table = make_table(tmp_path / "t", updates=1)
    table.compact()
    table.upsert(rides([1], 5))
    leave_unfinished(tmp_path / "t", table.upsert(rides([2], 5)))
    cli("report", tmp_path / "t", "--output", tmp_path / "t.html")
    html = (tmp_path / "t.html").read_text()
    assert html == cli("report", tmp_path / "t").stdout == table.report()
    page, times = Page(html), [instant.requested_time for instant in table.timeline()]
    assert page.titles() == [
        *(f"{instant.requested_time} {instant.action}" for instant in table.timeline()),
        *("old slices", "base files", "logs"),
        *(f"old slice {times[0]}", f"base file {times[2]}", f"log {times[3]}"),
    ]
    (finding,) = table.doctor()
    assert {finding.message + "\n", finding.fix, "oslo"} <= set(page.texts)
    assert not any(element.keys() & {"src", "href"} for element in page.elements)


def test_text_from_the_table_is_escaped(tmp_path):
    markup = "<img src=x onerror='a'>&amp;\""
    options = {"hoodie.table.name": markup, "hoodie.datasource.write.partitionpath.urlencode": False}
    table = make_table(tmp_path / markup, options=BY_HAND | options)
    table.append(rides([10], 0, markup))
    leave_unfinished(tmp_path / markup, table.upsert(rides([2], 5)))
    page = Page(table.report())
    assert "img" not in {element["tag"] for element in page.elements}
    assert page.texts.count(markup) == 2  # The table's name, and the partition's.


def test_a_page_that_cannot_be_written_is_a_failure(cli, tmp_path):
    make_table(tmp_path)
    assert "cannot write" in cli("report", tmp_path, "--output", tmp_path / "no/t.html", status=1).stderr


def facts(cli, folder):
    return dict(re.split(r"  +", line) for line in cli("describe", folder).stdout.split("\n\n")[0].splitlines())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "automatic, keeps 7 days"),
        ({"hoodie.clean.automatic": False}, "only when asked, keeps 7 days"),
        ({"hoodie.clean.commits.retained": 5}, "automatic, keeps 5 commits"),
        ({"hoodie.clean.fileversions.retained": 1}, "automatic, keeps 1 file version"),
    ],
)
def test_describe_shows_the_cleaning_policy(cli, tmp_path, options, words):
    make_table(tmp_path, options=options)
    assert facts(cli, tmp_path)["Cleaning"] == words


@pytest.mark.parametrize("archived", [False, True])
def test_describe_shows_how_far_back_queries_reach_and_the_cost(cli, tmp_path, archived):
    table = make_table(tmp_path, "cow", updates=8, options=BY_HAND | SHORT_TIMELINE)
    times = [instant.requested_time for instant in table.timeline()]
    if archived:
        assert table.archive()
    assert facts(cli, tmp_path)["History from"] == times[0]
    table.clean(retain_commits=5)
    described = table.describe()
    assert described["history_bytes"] == sum(path.stat().st_size for path in sorted(tmp_path.glob("*/*.parquet"))[:-1])
    earliest = times.index(described["earliest_commit"])
    assert earliest > 0
    assert fares(table, times[earliest])[0] == (0, earliest)
    with pytest.raises(parka.HistoryCleanedError):
        fares(table, times[earliest - 1])
