"""The hold that keeps a hop's source from being cleaned past its checkpoint."""

import logging
import os

from .._arguments import Location
from .._errors import HistoryCleanedError, StorageError
from .._table import HudiTable
from .change import position
from .hop import Hop, place

_log = logging.getLogger("parka")


class SourceHold:
    """Unless it `is_needed`, it is given up where the source is read-only, since the cleaner then runs elsewhere."""

    def __init__(self, hop: Hop, location: Location, is_needed: bool) -> None:
        source, target = place(location), place(hop.table)
        # Relative, so that the tables may move together.
        self._name = f"pipeline:{target if '://' in source + target else os.path.relpath(target, source)}"
        self._hop, self._is_needed, self._is_given_up = hop.name, is_needed, False
        self.position: str | None = None

    def move(self, source: HudiTable, checkpoint: str) -> bool:
        """False if the snapshot there has been cleaned. The changes after it may be readable all the same."""
        if self._is_given_up or self.position == position(checkpoint):
            return True
        try:
            source.hold(self._name, checkpoint)
        except HistoryCleanedError:
            return False
        except StorageError as error:
            if self._is_needed or self.position is not None:
                raise
            self._is_given_up = True
            _log.warning("hop %s: nothing keeps its source from being cleaned: %s", self._hop, error)
        self.position = position(checkpoint)
        return True

    def release(self, source: HudiTable) -> None:
        source.hold(self._name, None)
