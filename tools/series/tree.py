"""The git tree in which the series is edited.

The tree remembers the commit and the repository's files as they were when the two
last agreed. Neither side is overwritten if it has changed since then.
"""

from pathlib import Path

from series import store
from series.git import Git, SeriesError
from series.layout import Layout, digest
from series.render import render

_BRANCH = "series"
_AGREED_COMMIT = "refs/series/agreed"
_NEW_BASE = "refs/series/new-base"
_AGREED_FILES = "series.agreedFiles"


def update(source: Git, layout: Layout, directory: Path) -> None:
    """Create the tree, or bring it up to date with the repository's files."""
    head = store.apply(source, layout)
    git = Git(directory / ".git", directory)
    if directory.exists() and any(directory.iterdir()):
        _require_settled(git, directory)
        tips = {git("rev-parse", "HEAD"), git.ref(f"refs/heads/{_BRANCH}")}
        if tips - {"", git.ref(_AGREED_COMMIT)}:
            raise SeriesError(
                f"{directory} has commits that are not exported; "
                "run make export, or make a second tree with make tree TREE=dir"
            )
        same_base = git.ref("refs/tags/base") == source.ref("refs/tags/base")
        if same_base and _agreed_files(git) == digest(layout.read()):
            return
    else:
        directory.mkdir(parents=True, exist_ok=True)
        git("init", "--quiet", f"--initial-branch={_BRANCH}")

    source("update-ref", f"refs/heads/{_BRANCH}", head)
    git("fetch", "--quiet", source.git_dir.absolute(), _BRANCH, "+refs/tags/base:refs/tags/base")
    git("checkout", "--quiet", "--no-overwrite-ignore", "-B", _BRANCH, head)
    _record_agreement(git, layout)


def export(layout: Layout, directory: Path, *, overwrite: bool) -> None:
    """Write the tree's commits to the repository's files."""
    git = Git(directory / ".git", directory)
    _require_settled(git, directory)
    files, present = render(git, layout), layout.read()
    if present and present != files and digest(present) != _agreed_files(git) and not overwrite:
        raise SeriesError(
            f"{layout.patches} or {layout.overlay} has changes that {directory} has not seen.\n"
            "To keep both, run make tree TREE=dir, cherry-pick your commits there and export "
            "that.\nTo discard those changes, run make export OVERWRITE=1."
        )
    layout.write(files)
    _record_agreement(git, layout)


def rebase(source: Git, layout: Layout, directory: Path, new_base: str) -> list[str]:
    """Move the series to another commit of the store, and return the subjects that it loses.

    A conflict is left in the tree. Once it is resolved, a second call finishes the job.
    """
    git = Git(directory / ".git", directory)
    if git.git_dir.exists():
        _require_settled(git, directory)
    if not git.git_dir.exists() or git("rev-list", "--max-parents=0", "HEAD") != new_base:
        update(source, layout, directory)
        source("update-ref", _NEW_BASE, new_base)
        git("fetch", "--quiet", source.git_dir.absolute(), f"+{_NEW_BASE}:{_NEW_BASE}")
        try:
            git("rebase", "--quiet", "--onto", new_base, "base")
        except SeriesError as error:
            if not (conflicts := git.paths("diff", "--name-only", "--diff-filter=U")):
                raise
            subject = git("log", "-1", "--format=%s", "REBASE_HEAD")
            raise SeriesError(
                f"'{subject}' conflicts with the new base in {', '.join(conflicts)}\n"
                f"The pin has not moved. Resolve it in {directory}, run git rebase --continue "
                "there, and then this command again."
            ) from error

    before = git("log", "--format=%s", f"base..{_AGREED_COMMIT}").splitlines()
    after = git("log", "--format=%s", f"{new_base}..HEAD").splitlines()
    git("tag", "--force", "base", new_base)
    export(layout, directory, overwrite=False)
    return [subject for subject in before if subject not in after]


def _require_settled(git: Git, directory: Path) -> None:
    if not git.git_dir.exists():
        raise SeriesError(f"{directory} is not a git tree; run make tree, with a new TREE=dir")
    for marker in ("rebase-merge", "rebase-apply", "BISECT_LOG"):
        if (directory / git("rev-parse", "--git-path", marker)).exists():
            raise SeriesError(f"{directory} is in a rebase, am or bisection; finish it first")
    if changes := git("status", "--porcelain", "--untracked-files=normal"):
        raise SeriesError(f"{directory} has uncommitted work; commit or stash it:\n{changes}")


def _agreed_files(git: Git) -> str:
    return git("config", "--default=", _AGREED_FILES)


def _record_agreement(git: Git, layout: Layout) -> None:
    git("update-ref", _AGREED_COMMIT, "HEAD")
    git("config", _AGREED_FILES, digest(layout.read()))
