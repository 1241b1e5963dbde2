"""What SET can change about INSERT."""

from dataclasses import dataclass

INSERT_OPERATION = "hoodie.spark.sql.insert.into.operation"


@dataclass
class InsertSettings:
    appends: bool = False
    dynamic_overwrite: bool = False
