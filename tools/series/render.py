"""Turns a git tree's commits into the files that the repository keeps."""

import re
from pathlib import Path

from series.git import Git, SeriesError
from series.layout import (
    ADDS,
    OVERLAY_PREFIX,
    SECTION_SUBJECT,
    File,
    Layout,
    Section,
    format_series,
)

# Blob names change with every edit to an earlier patch. Only binary diffs need
# them, and those have them in full.
_SHORT_INDEX_LINE = re.compile(rb"^index [0-9a-f]{,39}\.\..*\n", re.MULTILINE)
# Git takes these lines for the end of a patch's message.
_END_OF_MESSAGE = re.compile(r"^(---(\s|$)|diff -|Index: )", re.MULTILINE)


def render(git: Git, layout: Layout) -> dict[Path, File]:
    if git("rev-list", "--merges", "base..HEAD") or git("rev-list", "HEAD..base"):
        raise SeriesError("the series must be a straight line from the tag base; git rebase base")

    files = {}
    unclaimed = set(_added(git, "base", "HEAD"))
    for path in unclaimed:
        mode, _, blob, *_ = git("ls-tree", "HEAD", path).split()
        if mode not in ("100644", "100755"):
            raise SeriesError(f"{path} is not a regular file, so it cannot be exported")
        file = File(git.raw("cat-file", "blob", blob), mode == "100755")
        files[layout.overlay_path(path)] = file

    in_base = set(git.paths("ls-tree", "-r", "--name-only", "base"))
    sections = [Section()]
    for commit in git("rev-list", "--reverse", "base..HEAD").split():
        fields = git("log", "-1", "--format=%an <%ae>%x00%f%x00%s%x00%b", commit)
        author, slug, subject, body = fields.rstrip().split("\0")
        changed = git.paths("diff-tree", "-r", "--name-only", f"{commit}^", commit)

        if subject.startswith(SECTION_SUBJECT):
            if changed:
                raise SeriesError(f"'{subject}' changes files; move them to a commit of their own")
            sections.append(Section(subject.removeprefix(SECTION_SUBJECT), body.splitlines()))
            continue
        if line := _END_OF_MESSAGE.search(body):
            raise SeriesError(f"'{subject}' has a line that starts '{line[1].strip()}'; reword it")

        adds = sorted(unclaimed.intersection(changed))
        unclaimed.difference_update(adds)
        edits = [path for path in changed if path in in_base or not path.startswith(OVERLAY_PREFIX)]
        text = f"From: {author}\nSubject: [PATCH] {subject}\n\n"
        text += f"{body}\n---\n" if body else "---\n"
        text += "".join(f"{ADDS}{path}\n" for path in adds)

        # Each section has a band of numbers, so a new patch renames only its neighbours.
        number = f"{len(sections) - 1:02}{len(sections[-1].patches) + 1:02}"
        name = f"{number}-{slug[:56].rstrip('-.')}.patch"
        sections[-1].patches.append(name)
        files[layout.patches / name] = File(text.encode() + _diff(git, commit, edits))

    files[layout.series] = File(format_series(sections).encode())
    return files


def _added(git: Git, old: str, new: str) -> list[str]:
    return git.paths("diff-tree", "-r", "--name-only", "--diff-filter=A", old, new, OVERLAY_PREFIX)


def _diff(git: Git, commit: str, paths: list[str]) -> bytes:
    if not paths:
        return b""
    diff = git.raw("diff-tree", "--binary", "--abbrev=12", f"{commit}^", commit, "--", *paths)
    return b"\n" + _SHORT_INDEX_LINE.sub(b"", diff)
