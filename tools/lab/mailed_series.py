"""The mails of `make series`, applied as a maintainer would apply them, and built."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import host, paths
from lab.errors import LabError
from series import store
from series.git import Git

_BUILDS = paths.BUILD / "every-patch"
# 4.20's self-tests find the emulator's faults.
_CONFIG = "CONFIG_DEBUG=y\nCONFIG_DEBUG_INFO=n\nCONFIG_SELF_TESTS=n\n"
_TOOLS_SOURCE = ["tools", "xen/include/public", "xen/arch/x86/x86_emulate"]
_MAKE_ARGUMENTS = {
    "x86_64": ["efi-y="],  # Linking xen.efi takes longer than most patches do.
    "arm64": ["XEN_TARGET_ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"],
}
# Each of Xen's makefiles asks the compiler about the same three warnings, which is half
# the cost of a small patch.
_SKIP_PROBES = (
    "cc-option-add=$(eval $(if $(filter -Wdeclaration-after-statement -Wno-unused-%,$(3)),"
    "$(1) += $(3),$(call cc-option-add-closure,$(1),$(2),$(3))))"
)


class MailedSeries:
    """Builds are incremental, and source that has built once is not built again."""

    def __init__(self, repository: Path) -> None:
        (stamp,) = paths.BUILD.glob("base-*.stamp")
        tarball = paths.ROOT / stamp.read_text().rstrip("\n").partition(" ")[2]
        host.run("tar", "-xf", tarball, "-C", repository, "--strip-components=1")
        self.git = Git(repository / ".git", repository)
        self.git("init", "--quiet")
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--message=Pristine")
        _, *mails = sorted(paths.built(paths.DIST / "series", "series").glob("*.patch"))
        self.git("am", *mails)
        self.commits = self.git("rev-list", "--reverse", f"-{len(mails)}", "HEAD").split()

    def hypervisor(self, commit: str, architecture: str = "x86_64") -> Path:
        """Build it with assertions, and return the binary."""
        arguments = _MAKE_ARGUMENTS[architecture]
        output = self._output(commit, ["Config.mk", "config", "xen"], _CONFIG, *arguments) / "xen"
        if not output.exists():
            with self._checkout(commit, architecture) as source:
                xen = source / "xen"
                if not (xen / ".config").exists():
                    (xen / ".config").write_text(_CONFIG)
                _make(xen, *arguments, "olddefconfig")
                _make(xen, *arguments, "build")
                Path(shutil.copy(xen / "xen", f"{output}.new")).rename(output)
        return output

    def tools(self, commit: str) -> None:
        """Build them, unless neither they nor what they are known to share have changed."""
        self._tools(commit, self._output(commit, _TOOLS_SOURCE))

    def tools_with_shared_source(self, commit: str) -> None:
        """Build them if anything has changed, as they compile some of the hypervisor's files."""
        self._tools(commit, self._output(commit, ["tools", "xen"]))

    def _tools(self, commit: str, output: Path) -> None:
        if not (output / "built").exists():
            with self._checkout(commit, "tools") as source:
                host.run(paths.ROOT / "tools/scripts/build-toolstack", source, source / "dist")
            (output / "built").touch()

    def _output(self, commit: str, inputs: list[str], *settings: str) -> Path:
        names = self.git("rev-parse", *(f"{commit}:{path}" for path in inputs))
        directory = _BUILDS / hashlib.sha256(repr((names, settings)).encode()).hexdigest()[:16]
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    @contextmanager
    def _checkout(self, commit: str, name: str) -> Iterator[Path]:
        store.checkout(self.git, commit, _BUILDS / name)
        try:
            yield _BUILDS / name
        except LabError as error:
            error.add_note(f"While building '{self.git('log', '-1', '--format=%s', commit)}'")
            raise


def _make(directory: Path, *arguments: str) -> None:
    host.run(
        *("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "-s", "-C", directory),
        *(f"-j{os.environ.get('JOBS', 1)}", "PYTHON=/usr/bin/python3", _SKIP_PROBES, *arguments),
    )
