"""A plugin for dbt-duckdb: parka's tables as sources, and models that are kept as hops. See docs/dbt.md.

`python -m parka.dbt` prints the materialization that such models use.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin

from ._duckdb import as_source
from ._errors import BadInputError, TableNotFoundError
from ._pipeline.duck import Duck
from ._pipeline.hop import hop_of
from ._pipeline.on_demand import bring_up_to_date
from ._pipeline.volatile import objects_in
from ._table import HudiTable

__all__ = ["Plugin"]

_MATERIALIZATION = """\
{% materialization parka_hop, adapter="duckdb" %}
  {% set tables = [] %}
  {% for node in graph.sources.values() %}
    {% set meta = dict(node.source_meta, **node.meta) %}
    {% if meta.get("plugin") == "parka" %}
      {% do tables.append([node.schema, node.identifier, meta.get("path")]) %}
    {% endif %}
  {% endfor %}
  {% for node in graph.nodes.values() if node.config.materialized == "parka_hop" %}
    {% do tables.append([node.schema, node.alias, none]) %}
  {% endfor %}
  {% set hop = {"sql": compiled_code, "tables": tables, "key": config.get("unique_key"),
                "keys": model.config.meta.get("parka", {}), "rebuilds": should_full_refresh()} %}
  {% set view, existing = this.incorporate(type="view"), load_cached_relation(this) %}

  {{ run_hooks(pre_hooks, inside_transaction=False) }}
  {{ run_hooks(pre_hooks, inside_transaction=True) }}
  {% do adapter.store_relation("parka", view, [], tojson(hop), "hop", config) %}
  {% if existing is not none and not existing.is_view %}{% do adapter.drop_relation(existing) %}{% endif %}
  {% call statement("main") %}
    create or replace view {{ view }} as select * from "parka:{{ this.schema }}/{{ this.identifier }}"
  {% endcall %}
  {{ run_hooks(post_hooks, inside_transaction=True) }}
  {% do persist_docs(view, model) %}
  {{ adapter.commit() }}
  {{ run_hooks(post_hooks, inside_transaction=False) }}
  {{ return({"relations": [view]}) }}
{% endmaterialization %}"""

_REGISTERED = re.compile(r'"parka:([^"/]+)/([^"/]+)"')
_SETTINGS = ("storage_options", "memory_limit", "threads")


class _Cursor:
    """A model's view in DuckDB reads a scan, and a scan is known only to the cursor that registered it."""

    def __init__(self, cursor: Any, plugin: "Plugin") -> None:
        self._cursor, self._plugin = cursor, plugin
        self._registered: dict[tuple[str, str], int] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cursor, name)

    def execute(self, *arguments: Any, **more: Any) -> Any:
        for (schema, name), runs in list(self._plugin._models.items()):
            if self._registered.get((schema, name)) != runs:
                with suppress(TableNotFoundError):  # Only a query of its view has to fail.
                    self._plugin._open(schema, name).register(self._cursor, f"parka:{schema}/{name}")
                self._registered[schema, name] = runs
        return self._cursor.execute(*arguments, **more)


class Plugin(BasePlugin):  # type: ignore[misc]
    """Its `config` in the profile takes `warehouse`, `storage_options`, `memory_limit` and `threads`."""

    def initialize(self, plugin_config: dict[str, Any]) -> None:
        if "warehouse" not in plugin_config:
            raise BadInputError("parka's plugin needs a warehouse in its config, which is the folder of its tables")
        if unknown := [key for key in plugin_config if key not in ("warehouse", *_SETTINGS)]:
            raise BadInputError(f"parka's plugin has the unknown setting '{unknown[0]}'")

        self._warehouse = str(plugin_config["warehouse"])
        self._settings = {key: plugin_config.get(key) for key in _SETTINGS}
        self._models: dict[tuple[str, str], int] = {}  # How often each has been run, by schema and name.

    def _place(self, schema: str, name: str, path: str | None = None) -> str:
        """As `parka sql --warehouse` names tables. DuckDB's schema `main` is the warehouse itself."""
        return path or os.path.join(self._warehouse, "" if schema == "main" else f"{schema}.db", name)

    def _open(self, schema: str, name: str, path: str | None = None) -> HudiTable:
        return HudiTable(self._place(schema, name, path), **self._settings)

    def configure_connection(self, conn: Any) -> None:
        """Finds the models of earlier runs."""
        for (sql,) in conn.execute("SELECT sql FROM duckdb_views() WHERE NOT internal").fetchall():
            self._models |= dict.fromkeys(_REGISTERED.findall(sql), 0)

    def modify_cursor(self, cursor: Any) -> Any:
        return _Cursor(cursor, self)

    def default_materialization(self) -> str:
        return "view"

    def load(self, source_config: Any) -> object:
        table = self._open(source_config.schema, source_config.identifier, source_config.get("path"))
        return as_source(table.read_snapshot())

    def _query(self, sql: str, places: Mapping[tuple[str, str], str]) -> tuple[str, dict[str, dict[str, str]]]:
        """The model's SQL with a source's name for each of dbt's relations, and those sources."""
        sources: dict[str, dict[str, str]] = {}
        with closing(Duck(0, 0, lambda: None)) as duck:
            tree = duck.syntax(sql)
            if tree.get("error") or len(tree["statements"]) != 1:
                raise BadInputError(f"the model is not one SELECT: {tree.get('error_message', '')}")

            for node in objects_in(tree):
                if node.get("type") == "BASE_TABLE" and len(path := node["qualified_name"]["path"]) > 1:
                    schema, name = path[-2:]
                    if (schema.lower(), name.lower()) not in places:
                        raise BadInputError(
                            f"a hop reads parka's sources and other hops, and {schema}.{name} is neither"
                        )
                    source = f"{schema}/{name}".lower()
                    sources[source] = {"table": places[schema.lower(), name.lower()]}
                    node.update(catalog_name="", schema_name="", table_name=source, qualified_name={"path": [source]})
                    node["alias"] = node.get("alias") or name
            return duck.spelling(tree["statements"][0]["node"]), sources

    def store(self, target_config: Any) -> None:
        if target_config.location.format != "hop":
            raise BadInputError("parka's plugin stores models that have materialized='parka_hop'")
        model, schema, name = (
            json.loads(target_config.location.path),
            target_config.relation.schema,
            target_config.relation.identifier,
        )
        places = {(each[0].lower(), each[1].lower()): self._place(*each) for each in model["tables"]}
        sql, sources = self._query(model["sql"], places)

        keys = self._settings | {"record_key": model["key"]} | model["keys"]
        hop = hop_of(keys | {"name": name, "table": self._place(schema, name), "sources": sources, "sql": sql})
        bring_up_to_date(hop, model["rebuilds"])
        self._models[schema, name] = self._models.get((schema, name), 0) + 1


if __name__ == "__main__":
    print(_MATERIALIZATION)
