"""Prints, for pip, the oldest version that pyproject.toml allows of each dependency and of each extra's."""

import re
import tomllib
from pathlib import Path


def requirements() -> list[str]:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    return [*project["dependencies"], *(each for extra in project["optional-dependencies"].values() for each in extra)]


def oldest(requirement: str) -> str:
    bounded = re.fullmatch(r"([\w\[\]-]+)>=([\d.]+)(,<[\d.]+)?", requirement)
    if not bounded:
        raise ValueError(f"{requirement} must read name>=version, or name>=version,<version")
    return f"{bounded[1]}=={bounded[2]}"


if __name__ == "__main__":
    print(*map(oldest, requirements()), sep="\n")
