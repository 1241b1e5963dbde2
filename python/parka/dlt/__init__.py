"""A destination for dlt, which loads into Hudi tables with append, replace and merge. See docs/dlt.md."""

from typing import Any

from dlt.common.destination import Destination, DestinationCapabilitiesContext

from ._client import LakeClient, LakeConfiguration

__all__ = ["Lake"]


class Lake(Destination):  # type: ignore[misc]
    """Keeps each table of a dataset in `warehouse`/DATASET.db/TABLE.

    `table_type` and `options` are for the tables that it makes, and the others as for opening a table. What is not
    given comes from dlt's configuration, under `destination.parka`.
    """

    spec = LakeConfiguration

    def __init__(
        self,
        warehouse: str | None = None,
        *,
        table_type: str | None = None,
        options: dict[str, Any] | None = None,
        storage_options: dict[str, Any] | None = None,
        memory_limit: str | None = None,
        destination_name: str | None = None,
        environment: str | None = None,
        **more: Any,
    ) -> None:
        super().__init__(
            warehouse=warehouse and str(warehouse),
            table_type=table_type,
            options=options,
            storage_options=storage_options,
            memory_limit=memory_limit,
            destination_name=destination_name or "parka",
            environment=environment,
            **more,
        )

    def _raw_capabilities(self) -> DestinationCapabilitiesContext:
        capabilities = DestinationCapabilitiesContext.generic_capabilities("parquet")
        capabilities.supported_loader_file_formats = ["parquet", "reference"]
        capabilities.supported_merge_strategies = ["delete-insert", "upsert"]
        capabilities.supported_replace_strategies = ["insert-from-staging"]
        capabilities.has_case_sensitive_identifiers = False
        capabilities.supports_nested_types = True
        capabilities.max_identifier_length = 200  # A table's name is a folder's.
        return capabilities

    @property
    def client_class(self) -> type[LakeClient]:
        return LakeClient


Lake.register()
