"""A bare repository under build/ that holds the base and the series applied to it."""

import fcntl
import subprocess
import tempfile
from pathlib import Path

from series.git import Git, SeriesError
from series.layout import ADDS, SECTION_SUBJECT, SECURITY_FIXES, File, Layout


def import_tarball(store: Git, tarball: Path) -> str:
    """Commit the tarball's contents, and return the commit."""
    store.git_dir.mkdir(parents=True, exist_ok=True)
    store("init", "--quiet", "--bare")
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        source.mkdir()
        subprocess.run(["tar", "-xf", tarball, "-C", source, "--strip-components=1"], check=True)
        git = Git(store.git_dir, source).using(GIT_INDEX_FILE=f"{scratch}/index")
        git("add", "--all", "--force")
        return git("commit-tree", "-m", tarball.name, git("write-tree"))


def apply(
    store: Git,
    layout: Layout,
    *,
    stock: bool = False,
    fixes: bool = True,
    mark_sections: bool = True,
) -> str:
    """Commit each section and patch on top of the base, and return the last commit."""
    with tempfile.TemporaryDirectory() as scratch:
        branch = _Branch(store, layout, Path(scratch))
        for section in layout.sections():
            if (stock and not section.is_base) or (not fixes and section.title == SECURITY_FIXES):
                continue
            if section.title and mark_sections:
                branch.commit("\n".join([SECTION_SUBJECT + section.title, "", *section.comment]))
            for name in section.patches:
                branch.commit_patch(layout.patches / name)
        if branch.unclaimed and not stock:
            for path in list(branch.unclaimed):
                branch.add(path)
            branch.commit("xen: add the files that no patch names")
        return branch.head


def apply_local(store: Git, tree: str, directory: Path) -> str:
    """Apply an operator's patches to a tree, in the order of their names, and return the result."""
    if not directory.is_dir():
        raise SeriesError(f"LOCAL_PATCHES={directory} is not a directory")
    # A fix that is silently left out is worse than a failed build.
    files = sorted(directory.iterdir())
    if strays := [path.name for path in files if path.suffix not in (".patch", ".diff")]:
        raise SeriesError(f"{directory} has {strays[0]}, which is not a .patch or a .diff")
    with tempfile.TemporaryDirectory() as scratch:
        git = store.using(GIT_INDEX_FILE=f"{scratch}/index")
        git("read-tree", tree)
        for patch in files:
            try:
                git("apply", "--cached", "--whitespace=nowarn", patch.absolute())
            except SeriesError as error:
                raise SeriesError(
                    f"{patch} does not apply on top of the series\n{error}\n"
                    "Remove it if the base has it by now, or adapt it in the tree of make tree."
                ) from error
            if unbuilt := git("diff-index", "--cached", "--name-only", tree, "--", "tools"):
                raise SeriesError(
                    f"{patch} changes {unbuilt.splitlines()[0]}, "
                    "but local patches reach only the hypervisor"
                )
        return git("write-tree")


def checkout(store: Git, tree: str, directory: Path) -> None:
    """Bring a directory to this tree. Unchanged and built files keep their times."""
    directory.mkdir(parents=True, exist_ok=True)
    git = Git(store.git_dir, directory).using(GIT_INDEX_FILE=str(directory.absolute() / ".index"))
    with (directory / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        git("read-tree", "--reset", "-u", tree)


class _Branch:
    """Commits made in a scratch index, without a work tree."""

    def __init__(self, store: Git, layout: Layout, scratch: Path) -> None:
        self._git = store.using(GIT_INDEX_FILE=str(scratch / "index"))
        self._scratch = scratch
        self.unclaimed: dict[str, File] = layout.own_files()
        self.head = self._git("rev-parse", "base")
        self._git("read-tree", self.head)
        if copies := sorted(self.unclaimed.keys() & self._git.paths("ls-files")):
            raise SeriesError(
                f"{', '.join(copies)} would replace Xen's own; "
                "move it away and make the change in the git tree (make tree)"
            )

    def add(self, path: str) -> None:
        file = self.unclaimed.pop(path)
        blob = self._git("hash-object", "-w", "--stdin", stdin=file.data)
        mode = "100755" if file.executable else "100644"
        self._git("update-index", "--add", "--cacheinfo", mode, blob, path)

    def commit(self, message: str, **author: str) -> None:
        self.head = self._git.using(**author)(
            "commit-tree",
            "-p",
            self.head,
            self._git("write-tree"),
            stdin=f"{message.strip()}\n".encode(),
        )

    def commit_patch(self, patch: Path) -> None:
        if not patch.is_file():
            raise SeriesError(f"the series names {patch}, which is missing; restore it")
        body, diff = self._scratch / "body", self._scratch / "diff"
        info = self._git("mailinfo", "-b", body, diff, stdin=patch.read_bytes())
        headers = dict(line.split(": ", 1) for line in info.splitlines() if ": " in line)
        if not headers.keys() >= {"Author", "Email", "Subject"}:
            raise SeriesError(f"{patch} lacks From: or Subject:; write it with git format-patch")

        try:
            self._git("apply", "--cached", "--allow-empty", "--whitespace=nowarn", diff)
        except SeriesError as error:
            raise SeriesError(
                f"{patch} does not apply\n{error}\n"
                "Restore it with git checkout, and change the series through make tree and "
                "make export."
            ) from error

        for line in diff.read_text(errors="replace").splitlines():
            if line.startswith(ADDS):
                path = line.removeprefix(ADDS)
                if path not in self.unclaimed:
                    raise SeriesError(
                        f"{patch} adds {path}, which is missing or already added; "
                        f"restore the file or remove the line '{line}'"
                    )
                self.add(path)

        self.commit(
            f"{headers['Subject']}\n\n{body.read_text('utf-8')}",
            GIT_AUTHOR_NAME=headers["Author"],
            GIT_AUTHOR_EMAIL=headers["Email"],
        )
