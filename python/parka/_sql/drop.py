"""DROP TABLE."""

from sqlglot import exp

from .._errors import BadInputError, TableNotFoundError
from .catalog import MATERIALIZED_VIEW, Catalog, Name
from .syntax import allow_only


def _drop(catalog: Catalog, name: Name, purge: bool) -> None:
    if name.key in catalog.views:
        raise BadInputError(f"{name} is a view; use DROP VIEW")

    # The name of a table that lies elsewhere is all that the session has, as with Spark's external tables.
    if name.key in catalog.named and not purge and not catalog.is_in_warehouse(name):
        del catalog.named[name.key]
        return

    table = catalog.table(name)
    if table.checkpoint(MATERIALIZED_VIEW) is not None:  # Its holds on its sources have to end with it.
        raise BadInputError(f"{name} is a materialized view; use DROP MATERIALIZED VIEW")
    table.drop(purge=purge)
    catalog.forget(name)


def drop_table(statement: exp.Drop, catalog: Catalog) -> None:
    allow_only(statement, "DROP TABLE", "tables", "kind", "exists", "purge")
    for name in map(Name.of_table, statement.args["tables"]):
        try:
            _drop(catalog, name, bool(statement.args.get("purge")))
        except TableNotFoundError:
            if not statement.args.get("exists"):
                raise
            catalog.forget(name)
