"""The examples of docs/queries.md run, and their assertions hold."""

import parka
from support import code_blocks


def test_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("".join(code_blocks("docs/queries.md", "python")), "docs/queries.md", "exec"), {})
    assert parka.HudiTable("trips").schema.names[-1] == "tip"
