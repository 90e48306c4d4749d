"""The series as the repository keeps it: a series file, patches and our own files."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from series.git import SeriesError

SECTION_SUBJECT = "section: "
SECURITY_FIXES = "Base: security fixes"
ADDS = "Adds: "
OVERLAY_PREFIX = "xen/"
OUR_ASM_DIR = Path("include/asm-x86")

_HEADER = "# Written by `make export`; docs/contributing.md describes the format.\n"


class File(NamedTuple):
    data: bytes
    executable: bool = False


@dataclass
class Section:
    title: str = ""
    comment: list[str] = field(default_factory=list)
    patches: list[str] = field(default_factory=list)

    @property
    def is_base(self) -> bool:
        """Whether the stock variants carry it too."""
        return self.title.startswith("Base")


def parse_series(text: str) -> list[Section]:
    sections = [Section()]
    for line in map(str.rstrip, text.splitlines()):
        if line.startswith("## "):
            sections.append(Section(line.removeprefix("## ")))
        elif line.startswith("#"):
            sections[-1].comment.append(line[1:].removeprefix(" "))
        elif line:
            sections[-1].patches.append(line)
    return sections


def format_series(sections: list[Section]) -> str:
    lines = []
    for section in sections:
        if section.title:
            lines += ["", f"## {section.title}"]
            lines += [f"# {line}".rstrip() for line in section.comment]
        lines += section.patches
    return _HEADER + "".join(f"{line}\n" for line in lines)


@dataclass(frozen=True)
class Layout:
    patches: Path
    overlay: Path
    asm_dir: Path = OUR_ASM_DIR

    @property
    def series(self) -> Path:
        return self.patches / "series"

    def sections(self) -> list[Section]:
        if not self.series.is_file():
            raise SeriesError(f"{self.series} is missing; restore it with git checkout")
        return parse_series(self.series.read_text("utf-8-sig"))

    def own_files(self) -> dict[str, File]:
        """Our files, by their paths in Xen's tree."""
        return {
            OVERLAY_PREFIX
            + str(_move(path.relative_to(self.overlay), OUR_ASM_DIR, self.asm_dir)): file
            for path, file in _read(self.overlay).items()
        }

    def overlay_path(self, in_tree: str) -> Path:
        """Where the repository keeps a file of ours."""
        path = Path(in_tree.removeprefix(OVERLAY_PREFIX))
        return self.overlay / _move(path, self.asm_dir, OUR_ASM_DIR)

    def read(self) -> dict[Path, File]:
        return _read(self.patches) | _read(self.overlay)

    def write(self, files: dict[Path, File]) -> None:
        """Leave exactly these files, touching only those that differ."""
        present = self.read()
        for path in present.keys() - files.keys():
            path.unlink()
        for path, file in files.items():
            if present.get(path) != file:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.data)
                path.chmod(0o755 if file.executable else 0o644)


def digest(files: dict[Path, File]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()


def _move(path: Path, old: Path, new: Path) -> Path:
    return new / path.relative_to(old) if path.is_relative_to(old) else path


def _read(directory: Path) -> dict[Path, File]:
    return {
        path: File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in sorted(directory.rglob("*"))
        if path.is_file()
    }
