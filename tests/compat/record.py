"""`./dev record`: adds what is new to the recorded interface, and writes the kinds of table that this release lacks."""

import sys
import tarfile
import tempfile
from pathlib import Path

import kept
import surface

import parka
from support import staging_tree


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", int(member.mtime)
    return member


def keep_tables():
    for kind in [*kept.KINDS, *kept.CASES]:
        archive = kept.FOLDER / parka.__version__ / f"{kind}.tar.xz"
        if archive.exists():
            continue
        with tempfile.TemporaryDirectory() as folder:
            kept.write(kind, Path(folder))
            archive.parent.mkdir(parents=True, exist_ok=True)
            with tarfile.open(archive, "w:xz") as out:
                out.add(folder, ".", filter=anonymous)
        print(f"Wrote {archive}")


def record_interface():
    promised, present = surface.recorded(), surface.current(staging_tree() / "parka")
    if lost := surface.broken(promised, present):
        sys.exit("\n".join(["These were promised, and are gone:", *lost]))
    surface.RECORD.write_text("".join(f"{line}\n" for line in sorted(promised | present)))
    print(f"Added {len(present - promised)} lines to {surface.RECORD}")


if __name__ == "__main__":
    record_interface()
    keep_tables()
