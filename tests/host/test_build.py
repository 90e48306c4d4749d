"""configure and the Makefile, in a copy of the project that has a miniature Xen as its base."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab.paths import ROOT

# As much of Xen's build as ours relies on. Its Kconfig knows three options.
XEN_MAKEFILE = """\
olddefconfig:
\tsed -i -n -E '/^CONFIG_(DEBUG|KNOWN|SECRET_FREE)=y/p' $(KCONFIG_CONFIG)
build:
\tfor f in xen xen-syms xen.efi xen.gz; do cat *.c >$$f; done
"""


class Project:
    def __init__(self, directory):
        self.root = directory / "project"
        self.tree = self.root / "build/4.14/tree"
        self.mirror = directory / "mirror"
        self.tarball = self.mirror / "pool/base.tar.xz"

        for name in ("mk", "scripts", "series", "kconfig", "packages"):
            shutil.copytree(ROOT / "tools" / name, self.root / "tools" / name)
        for name in ("configure", "Makefile", "Config.mk"):
            shutil.copy(ROOT / name, self.root)
        write(self.root / "patches/4.14/series", "")

        write(directory / "base/xen/Makefile", XEN_MAKEFILE)
        write(directory / "base/xen/a.c", "a\n")
        write(directory / "base/xen/b.c", "b\n")
        self.tarball.parent.mkdir(parents=True)
        subprocess.run(["tar", "-cJf", self.tarball, "-C", directory, "base"], check=True)
        self.sha256 = hashlib.sha256(self.tarball.read_bytes()).hexdigest()
        self.run("./configure", f"--tarball={self.tarball}")

    def run(self, *command, fails=False):
        done = subprocess.run(
            command,
            cwd=self.root,
            env={"PATH": os.environ["PATH"]},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    def make(self, *arguments, fails=False):
        pin = ("BASE_PATH_4.14=pool/base.tar.xz", f"BASE_SHA256_4.14={self.sha256}")
        return self.run("make", *pin, *arguments, fails=fails)

    def git(self, *arguments):
        identity = ("-c", "user.name=Tést", "-c", "user.email=test@example.org")
        return self.run("git", "-C", self.tree, *identity, *arguments)

    def commit(self, message, **sources):
        for name, text in sources.items():
            write(self.tree / f"xen/{name}.c", text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)

    def exported(self):
        return {
            str(path.relative_to(self.root)): path.read_bytes()
            for name in ("patches", "xen")
            for path in (self.root / name).rglob("*")
            if path.is_file()
        }

    def read(self, name):
        return (self.root / name).read_text()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def project(empty):
    """With an exported series: a fix to the base, and a feature that adds a file."""
    empty.make("tree")
    empty.commit("section: Base: fixes\n\nFor upstream.\n\nSoon.")
    empty.commit("fix a", a="a fixed\n")
    empty.commit("section: Feature")
    empty.commit("[core] add new\n\nBecause.", b="b hooked\n", new="draft\n")
    empty.commit("finish new", new="new\n")
    empty.make("export")
    return empty


def test_export_separates_our_files_from_patches(project):
    assert project.read("patches/4.14/series").splitlines()[2:] == [
        "## Base: fixes",
        "# For upstream.",
        "#",
        "# Soon.",
        "0101-fix-a.patch",
        "",
        "## Feature",
        "0201-core-add-new.patch",
        "0202-finish-new.patch",
    ]
    patch = project.read("patches/4.14/0201-core-add-new.patch")
    assert "---\nAdds: xen/new.c\n" in patch
    assert "+b hooked" in patch
    assert "draft" not in patch
    assert project.read("xen/new.c") == "new\n"


def test_round_trip_changes_nothing(project):
    (project.tree / "blob").write_bytes(bytes(range(256)))
    (project.tree / "xen/a.c").unlink()
    write(project.tree / "xen/script", "true \r\n")
    (project.tree / "xen/script").chmod(0o755)
    project.commit("binary, deleted and executable files")
    project.make("export")

    def state():
        log = project.git("log", "--format=%B", "base..")
        return project.exported(), project.git("rev-parse", "HEAD^{tree}"), log

    before = state()
    shutil.rmtree(project.tree)
    project.make("tree")
    project.make("export")
    assert state() == before


def test_export_removes_what_the_tree_dropped(project):
    project.git("reset", "--hard", "HEAD~3")
    project.make("export")
    assert set(project.exported()) == {"patches/4.14/series", "patches/4.14/0101-fix-a.patch"}


def test_tree_follows_the_repository(project):
    write(project.root / "xen/new.c", "pulled\n")
    write(project.root / "xen/unnamed.c", "unnamed\n")
    project.make("tree")
    assert (project.tree / "xen/new.c").read_text() == "pulled\n"
    assert (project.tree / "xen/unnamed.c").read_text() == "unnamed\n"


@pytest.mark.parametrize("name", ["a.c", "untracked.c"])
@pytest.mark.parametrize("target", ["tree", "export"])
def test_uncommitted_work_is_kept(project, target, name):
    write(project.tree / "xen" / name, "mine\n")
    assert "uncommitted work" in project.make(target, fails=True)
    project.make("clean")
    assert (project.tree / "xen" / name).read_text() == "mine\n"


@pytest.mark.parametrize("look_elsewhere", [False, True])
def test_unexported_commits_are_kept(project, look_elsewhere):
    project.commit("mine", a="mine\n")
    if look_elsewhere:
        project.git("checkout", "--detach", "HEAD^")
    write(project.root / "xen/new.c", "pulled\n")
    assert "not exported" in project.make("tree", fails=True)
    assert project.git("show", "series:xen/a.c") == "mine\n"


def test_edits_to_the_repository_are_kept(project):
    project.commit("mine", a="mine\n")
    write(project.root / "xen/new.c", "edited in place\n")
    before = project.exported()
    assert "has not seen" in project.make("export", fails=True)
    assert project.exported() == before
    project.make("export", "OVERWRITE=1")
    assert project.read("xen/new.c") == "new\n"


def test_half_a_rebase_is_not_exported(project):
    project.git("-c", "sequence.editor=sed -i 1ibreak", "rebase", "--interactive", "base")
    assert "rebase" in project.make("export", fails=True)


def test_a_message_that_would_be_cut_short_is_refused(project):
    project.commit("mine\n\nabove\n---\nbelow", a="mine\n")
    assert "reword" in project.make("export", fails=True)


def test_a_directory_of_other_files_is_left_alone(project):
    assert "not a git tree" in project.make("tree", "TREE=tools", fails=True)


def test_mails_give_the_tree_that_we_build(project):
    write(project.root / "patches/cover-letter.txt", "Subject of all\n\nWhy.\n")
    assert "'finish new' changes only our own files" in project.make("series", fails=True)
    project.git("reset", "--soft", "HEAD^")
    project.git("commit", "--amend", "--no-edit")
    project.make("export", "series", "source")

    cover, *mails = sorted((project.root / "dist/4.14/series").iterdir())
    assert "[PATCH 0/2] Subject of all" in cover.read_text()
    assert "Patch 1: Base: fixes" in cover.read_text()
    project.git("checkout", "--detach", "base")
    project.git("am", *mails)
    assert project.git("rev-parse", "HEAD^{tree}").strip() == project.read("build/4.14/series.id")


def test_stock_has_only_the_base_sections(project):
    project.make("xen-release", "xen-stock")
    assert project.read("dist/4.14/xen.gz") == "a fixed\nb hooked\nnew\n"
    assert project.read("dist/4.14/stock/xen.gz") == "a fixed\nb\n"


def test_builds_are_incremental(project):
    project.make("xen-release", "xen-stock")
    assert project.make("xen-release", "xen-stock") == ""

    untouched = project.root / "build/4.14/obj/release/xen/b.c"
    before = untouched.stat().st_mtime_ns
    write(project.root / "xen/new.c", "newer\n")
    assert "stock" not in project.make("xen-release", "xen-stock")
    assert project.read("dist/4.14/xen.gz").endswith("newer\n")
    assert untouched.stat().st_mtime_ns == before


def test_own_kconfig_is_honoured_or_refused(project):
    fragment = project.root / "my.config"
    write(fragment, "CONFIG_KNOWN=y")
    project.run("./configure", f"--tarball={project.tarball}", "--kconfig=my.config")
    project.make("xen-debug")
    assert project.read("dist/4.14/debug/xen.config") == "CONFIG_KNOWN=y\nCONFIG_DEBUG=y\n"

    write(fragment, "CONFIG_MISSPELT=y\n")
    assert "did not accept CONFIG_MISSPELT=y" in project.make("xen-debug", fails=True)

    write(fragment, "\ufeff  CONFIG_KNOWN=y \r\n")
    project.make("xen-debug")
    assert "CONFIG_KNOWN=y\n" in project.read("dist/4.14/debug/xen.config")

    write(fragment, "# Mine\nKNOWN=y\n")
    assert "line 2 of the Kconfig fragment" in project.make("xen-debug", fails=True)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("patches/4.14/series", "0101-fix-a.patch\n" * 2, "0101-fix-a.patch does not apply"),
        ("patches/4.14/series", "gone.patch\n", "gone.patch, which is missing"),
        ("patches/4.14/0101-fix-a.patch", "junk\n", "lacks From:"),
        ("xen/a.c", "a copy\n", "would replace Xen's own"),
    ],
)
def test_a_broken_series_stops_the_build(project, name, text, cause):
    write(project.root / name, text)
    assert cause in project.make("xen-release", fails=True)


def test_a_wrong_hash_stops_the_build(empty):
    empty.tarball.write_text("something else")
    output = empty.make("source", fails=True)
    assert "wrong SHA-256" in output
    assert "--tarball" in output
    assert not any((empty.root / "build/downloads").iterdir())


def test_a_damaged_download_stops_the_build(empty):
    write(empty.root / "build/downloads/base.tar.xz", "damaged")
    assert "wrong SHA-256" in empty.make("source", "TARBALL=", fails=True)


def test_mirror_and_fallback(empty):
    empty.run("./configure", f"--mirror=file:{empty.mirror}/gone")
    assert "cannot download" in empty.make("source", fails=True)
    assert "Falling back" in empty.make("source", f"FALLBACK_TARBALL={empty.tarball}")

    shutil.rmtree(empty.root / "build")
    empty.run("./configure", f"--mirror=file:{empty.mirror}")
    empty.make("source")
    assert empty.read("build/4.14/source/stock/xen/a.c") == "a\n"


def test_a_missing_package_stops_the_build(empty):
    write(empty.root / "tools/packages/build.txt", "git\nno-such-package\n")
    for output in (empty.run("./configure", fails=True), empty.make(fails=True)):
        assert "missing: no-such-package\n" in output
        assert "make packages" in output


@pytest.mark.parametrize("option", ["--frobnicate", "--jobs=0", "--tarball=gone", "--mirror=x"])
def test_configure_refuses_bad_options(empty, option):
    assert empty.run("./configure", option, fails=True).startswith("error: ")


@pytest.mark.parametrize(("instruction", "fails"), [("nop", False), ("movq %rax, %mm0", True)])
def test_vector_registers_are_found(empty, instruction, fails):
    write(empty.root / "planted.s", f"planted: {instruction}\n")
    empty.run("as", "-o", "planted.o", "planted.s")
    output = empty.run("tools/scripts/check-registers", "planted.o", fails=fails)
    assert ("in: planted" in output) == fails


class Debian:
    """A signed archive with a miniature Xen 4.20, and a project that is pinned to its first one."""

    def __init__(self, project, keys):
        self.project, self.keys = project, keys
        self.main, self.security = project.mirror / "main", project.mirror / "security"
        project.tree = project.root / "build/4.20/tree"
        write(project.root / "patches/4.20/series", "")
        project.run(
            "./configure", f"--mirror=file:{self.main}", f"--security-mirror=file:{self.security}"
        )

        self.sign(self.main / "dists/trixie", "")
        path, sha256 = self.publish("4.20.1+1-gaa")
        config = project.read("Config.mk")
        for name, value in (("VERSION", "4.20.1+1-gaa"), ("PATH", path), ("SHA256", sha256)):
            config = re.sub(rf"(?m)^(BASE_{name}_4.20 +:= ).*", rf"\g<1>{value}", config)
        write(project.root / "Config.mk", config)

    def publish(self, version, key="debian", **sources):
        """As Debian does, this removes the previous version."""
        pool = "pool/updates/main/x/xen"
        shutil.rmtree(self.security, ignore_errors=True)
        work = self.security / "work"
        write(work / "base/xen/Makefile", XEN_MAKEFILE)
        for name, text in ({"a": "a\n", "b": "b\n"} | sources).items():
            write(work / f"base/xen/{name}.c", text)
        write(work / "debian/patches/fix.patch", "+++ b/xen/a.c\n")

        (self.security / pool).mkdir(parents=True)
        orig, packaging = f"xen_{version}.orig.tar.xz", f"xen_{version}-1.debian.tar.xz"
        index = f"Package: xen\nBinary: xen\nVersion: {version}-1\nDirectory: {pool}\n"
        index += "Checksums-Sha256:\n"
        for name, directory in ((orig, "base"), (packaging, "debian")):
            tarball = self.security / pool / name
            subprocess.run(["tar", "-cJf", tarball, "-C", work, directory], check=True)
            index += checksum(tarball, name)
        self.sign(self.security / "dists/trixie-security", index, key)
        return f"{pool}/{orig}", checksum(self.security / pool / orig, "").split()[0]

    def sign(self, suite, index, key="debian"):
        write(suite / "main/source/Sources", index)
        write(
            suite / "Release",
            f"Codename: {suite.name}\nDate: Thu, 01 Jan 2026 00:00:00 UTC\nComponents: main\n"
            f"SHA256:\n{checksum(suite / 'main/source/Sources', 'main/source/Sources')}",
        )
        gpg(self.keys, "-u", key, "--clearsign", "-o", suite / "InRelease", suite / "Release")

    def make(self, *arguments, fails=False):
        keyring = f"KEYRING={self.keys / 'debian.gpg'}"
        return self.project.run("make", "BASE=4.20", keyring, *arguments, fails=fails)

    def built(self):
        self.make("xen-release")
        return self.project.read("dist/4.20/xen.gz")


def checksum(path, name):
    return f" {hashlib.sha256(path.read_bytes()).hexdigest()} {path.stat().st_size} {name}\n"


def gpg(home, *arguments):
    subprocess.run(["gpg", "--homedir", home, "--batch", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def keys():
    # The path of gpg's socket must be short.
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory)
        for name in ("debian", "stranger"):
            gpg(home, "--passphrase=", "--quick-generate-key", name, "ed25519", "sign", "never")
        gpg(home, "-o", home / "debian.gpg", "--export", "debian")
        yield home
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


@pytest.fixture
def debian(empty, keys):
    """With an exported series: a fix to one file, and a hook in the other that adds a header."""
    archive = Debian(empty, keys)
    archive.make("tree")
    empty.commit("fix a", a="a fixed\n")
    write(empty.tree / "xen/arch/x86/include/asm/ours.h", "ours\n")
    empty.commit("hook b", b="b hooked\n")
    archive.make("export")
    return archive


def test_headers_go_where_each_base_keeps_them(debian):
    assert debian.project.read("xen/include/asm-x86/ours.h") == "ours\n"
    debian.make("source")
    assert debian.project.read("build/4.20/source/series/xen/arch/x86/include/asm/ours.h")


def test_update_moves_the_pin_and_drops_what_upstream_took(debian):
    assert "still the current" in debian.make("update-base")
    path, sha256 = debian.publish("4.20.2", a="a fixed\n", c="c\n")
    output = debian.make("update-base")
    assert "the new base has it: fix a" in output
    assert "debian/patches/fix.patch" in output
    config = debian.project.read("Config.mk")
    assert all(f":= {value}\n" in config for value in ("4.20.2", path, sha256))
    assert debian.built() == "a fixed\nb hooked\nc\n"


def test_update_reports_a_conflict_and_goes_on_once_it_is_resolved(debian):
    project = debian.project
    before = project.read("Config.mk"), project.exported()
    debian.publish("4.20.2", b="b changed\n")
    assert "'hook b' conflicts with the new base in xen/b.c" in debian.make(
        "update-base", fails=True
    )
    assert "finish it first" in debian.make("update-base", fails=True)
    assert (project.read("Config.mk"), project.exported()) == before
    assert debian.built() == "a fixed\nb hooked\n"

    write(project.tree / "xen/b.c", "b changed and hooked\n")
    project.git("add", "--all")
    project.git("-c", "core.editor=true", "rebase", "--continue")
    assert "Moved the pin" in debian.make("update-base")
    assert debian.built() == "a fixed\nb changed and hooked\n"


def test_a_pin_that_has_gone_is_followed(debian):
    shutil.rmtree(debian.project.root / "build")
    debian.publish("4.20.2", c="c\n")
    assert "cannot download" in debian.make("source", "FOLLOW=no", fails=True)
    assert "warning: building Xen 4.20.2" in debian.make("source")
    assert debian.built() == "a fixed\nb hooked\nc\n"
    assert "Moved the pin" in debian.make("update-base")


def test_the_pinned_file_replaces_one_that_was_followed(debian, tmp_path):
    (pinned,) = (debian.project.root / "build/downloads").glob("xen_4.20*")
    kept = shutil.copy(pinned, tmp_path)
    shutil.rmtree(debian.project.root / "build")
    debian.publish("4.20.2", b="b changed\n")
    assert "hook" in debian.make("source", f"FALLBACK_TARBALL={__file__}", fails=True)
    assert "cannot download" in debian.make("source", "FOLLOW=no", fails=True)
    debian.make("source", f"TARBALL={kept}")
    assert debian.built() == "a fixed\nb hooked\n"

    debian.publish("4.20.3", c="c\n")
    assert "Moved the pin" in debian.make("update-base", f"TARBALL={kept}")
    debian.make("source", f"TARBALL={kept}")
    assert debian.built() == "a fixed\nb hooked\nc\n"


def test_a_pin_that_moved_to_the_main_archive_is_kept(debian):
    shutil.rmtree(debian.project.root / "build")
    shutil.move(debian.security / "pool/updates", debian.main / "pool")
    assert "warning" not in debian.make("source", "FOLLOW=no")


@pytest.mark.parametrize(
    ("version", "key", "tamper", "cause"),
    [
        ("4.20.2", "stranger", False, "cannot get signed indexes"),
        ("4.20.2", "debian", True, "wrong SHA-256"),
        ("4.20.0", "debian", False, "older than"),
        ("4.21.0", "debian", False, "another release"),
    ],
)
def test_only_a_signed_successor_is_taken(debian, version, key, tamper, cause):
    before = debian.project.read("Config.mk")
    path, _ = debian.publish(version, key, c="c\n")
    if tamper:
        (debian.security / path).write_text("something else")
    assert cause in debian.make("update-base", fails=True)
    shutil.rmtree(debian.project.root / "build")
    assert cause in debian.make("source", fails=True)
    assert debian.project.read("Config.mk") == before


def test_local_patches_go_on_top_and_stay_out_of_the_series(project):
    local, before = project.root / "local", project.exported()
    fix = "--- a/xen/b.c\n+++ b/xen/b.c\n@@ -1 +1 @@\n-b hooked\n+b mended\n"
    write(local / "1.patch", fix)
    project.run("./configure", f"--tarball={project.tarball}", "--local-patches=local")
    project.make("xen-release", "tree", "export")
    assert "b mended" in project.read("dist/4.14/xen.gz")
    assert project.exported() == before

    assert "drop your local patches" in project.run("./configure", fails=True)

    write(local / "2.patch", "--- /dev/null\n+++ b/tools/new.c\n@@ -0,0 +1 @@\n+new\n")
    assert "reach only the hypervisor" in project.make("xen-release", fails=True)
    write(local / "2.patch", fix)
    assert "2.patch does not apply" in project.make("xen-release", fails=True)
    (local / "2.patch").rename(local / "2.patch.txt")
    assert "not a .patch" in project.make("xen-release", fails=True)
