"""Sums up a CI run from its JUnit files and the names of the steps that failed. A skipped test counts as failed."""

import sys
from pathlib import Path
from xml.etree import ElementTree


def main(folder: Path, failed_steps: list[str]) -> int:
    passed = 0
    failures = []
    for report in sorted(folder.glob("*.xml")):
        for case in ElementTree.parse(report).iter("testcase"):
            if any(child.tag in ("failure", "error", "skipped") for child in case):
                failures.append(f"{report.stem}: {case.get('name')}")
            else:
                passed += 1
    failures += [f"./dev {step}" for step in failed_steps]
    for failure in failures:
        print("FAILED", failure)
    print(f"{passed} passed, {len(failures)} failed")
    return 1 if failures or not passed else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
