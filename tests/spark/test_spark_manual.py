"""The pages of the manual that use Spark."""

import manual
import pytest


@pytest.mark.parametrize("page", [page for page in manual.PAGES if manual.uses_spark(page)])
def test_the_examples_run(spark, set_zone, cli, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    shown = manual.settings(manual.examples(page, "properties")[0])
    bundle = shown.pop("spark.jars.packages").split(":")
    assert spark.session.conf.get("spark.jars").endswith(f"{bundle[1]}-{bundle[2]}.jar")
    assert shown == {name: spark.session.conf.get(name) for name in shown}

    # Hudi's timeline server would listen beyond loopback.
    writer = '.write.format("hudi")'
    manual.run(page, cli, [(writer, f'{writer}.option("hoodie.embed.timeline.server", "false")')])
