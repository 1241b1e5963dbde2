"""The key `expect` of a hop."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .. import _arguments as arguments
from .._errors import BadInputError

_ACTIONS = ("stop", "drop", "warn", "quarantine")


@dataclass(frozen=True)
class Expectation:
    name: str
    check: str
    on_failure: Literal["stop", "drop", "warn", "quarantine"] = "stop"

    @property
    def keeps_out(self) -> bool:
        return self.on_failure in ("drop", "quarantine")


def _expectation(keys: object) -> Expectation:
    if not isinstance(keys, Mapping) or not {"name", "check"} <= set(keys):
        raise BadInputError('each expectation needs a name and a check, as in { name = "paid", check = "amount > 0" }')
    if unknown := [key for key in keys if key not in ("name", "check", "on_failure")]:
        raise BadInputError(f"an expectation has the unknown key '{unknown[0]}'; it takes name, check and on_failure")

    for key in ("name", "check"):
        if not arguments.text(f"an expectation's {key}", keys[key]).strip():
            raise BadInputError(f"an expectation's {key} is empty")
    arguments.choice("on_failure", keys.get("on_failure", "stop"), dict.fromkeys(_ACTIONS, 0))
    return Expectation(**keys)


def expectations_of(given: Iterable[Mapping[str, Any]] | None) -> list[Expectation]:
    if given is not None and not isinstance(given, list | tuple):
        raise arguments.wrong_type("expect", "a list of expectations", given)
    expectations = [_expectation(keys) for keys in given or ()]
    names = [expectation.name for expectation in expectations]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadInputError(f"two of its expectations are named {repeated[0]}")
    return expectations
