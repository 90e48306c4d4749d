"""Builds dom0's and the Linux guests' initramfs from the host's files."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from lab import grub, host, linux, paths
from lab.config import MachineConfig
from lab.errors import LabError

# Paths in dom0.
GUEST_VMLINUX = "/boot/vmlinux"
GUEST_INITRAMFS = "/boot/guest.cpio"
GUEST_ISO = "/boot/guest.iso"

_ROOTFS = Path(__file__).parent / "rootfs"

_DOM0_MODULES = ("xenfs", "xen-evtchn", "xen-gntdev")
_BACKEND_MODULES = ("xen-blkback", "loop", "xen-netback", "bridge")
_GUEST_MODULES = ("xen-blkfront", "xen-netfront")

_TOOLS = (
    "bin/xenstore-read",
    "bin/xenstore-write",
    "bin/xenstore-ls",
    "bin/xenstore-rm",
    "sbin/xl",
    "sbin/xenconsoled",
    "sbin/xenstored",
    "sbin/xenhypfs",
    "lib/xen/bin/libxl-save-helper",
    "lib/xen/bin/xen-init-dom0",
    "lib/xen/bin/xenconsole",
    "lib/xen/bin/xenctx",
    "lib/xen/boot/hvmloader",
)
_QEMU = "/usr/libexec/xen-qemu-system-i386"
_QEMU_DATA = (
    "/usr/share/qemu/keymaps/en-us",
    "/usr/share/qemu/kvmvapic.bin",
    "/usr/share/seabios/bios-256k.bin",
)
# glibc loads it to cancel a thread, so ldd does not list it.
_LIBGCC = "/lib/x86_64-linux-gnu/libgcc_s.so.1"

# A toolstack from a later Debian brings its own C library, which all programs then use.
_LIBRARIES = paths.TOOLSTACK / "usr/local/lib"
_OWN_LOADER = _LIBRARIES / "ld-linux-x86-64.so.2"


def dom0_kernel() -> Path:
    return linux.vmlinux()


def dom0_initramfs(config: MachineConfig, output: Path) -> Path:
    toolstack = paths.built(paths.TOOLSTACK / "usr/local", "toolstack")
    with tempfile.TemporaryDirectory() as scratch:
        backends = _BACKEND_MODULES if config.linux_guests else ()
        image = _Image(Path(scratch, "dom0"), "dom0", (*_DOM0_MODULES, *backends, *config.modules))
        image.add_programs({f"/usr/local/{tool}": toolstack / tool for tool in _TOOLS})
        if _OWN_LOADER.exists():
            # Debian's libxl looks for its helpers here.
            for tool in _TOOLS:
                if tool.startswith("lib/xen/"):
                    image.add(
                        f"/usr/{tool}".replace("/xen/", f"/xen-{paths.BASE}/"), toolstack / tool
                    )
        image.add(_LIBGCC, Path(_LIBGCC))

        if config.linux_guests:
            guest = _Image(
                Path(scratch, "guest"), "guest", (*_GUEST_MODULES, *config.guest_modules)
            )
            guest.add_programs(config.guest_files)
            initramfs = guest.archive(Path(scratch, "guest.cpio"))
            image.add(GUEST_INITRAMFS, initramfs)
            image.add(GUEST_VMLINUX, linux.vmlinux())
            if config.device_model:
                image.add(GUEST_ISO, _guest_iso(initramfs, Path(scratch, "guest.iso")))
        if config.device_model:
            image.add(f"{_QEMU}.real", Path(_QEMU))
            image.add_libraries(Path(_QEMU), search_path="")
            image.add_programs({name: Path(name) for name in _QEMU_DATA})

        image.add_programs(config.files)
        return image.archive(output)


def _guest_iso(initramfs: Path, output: Path) -> Path:
    """A CD for HVM guests. The kernel's command line is the first SMBIOS OEM string."""
    script = (
        "smbios --type 11 --get-string 4 --set options\n"
        'eval "linux /vmlinuz $options"\n'
        "initrd /initramfs\n"
        "boot\n"
    )
    files = {"vmlinuz": linux.vmlinuz(), "initramfs": initramfs}
    return grub.make_iso(output, "i386-pc", ("smbios", "eval", "linux"), script, files)


class _Image:
    """A directory of links to the host's files, which cpio follows."""

    def __init__(self, root: Path, kind: str, modules: Iterable[str]) -> None:
        self._root = root
        self.add("/bin/busybox", Path("/bin/busybox"))
        for tree in (_ROOTFS / "common", _ROOTFS / kind):
            for path in tree.rglob("*"):
                if path.is_file():
                    self.add(f"/{path.relative_to(tree)}", path)
        for order, module in enumerate(linux.modules(modules)):
            self.add(f"/lab/modules/{order:02}-{module.name}", module)

    def add(self, name: str, source: Path) -> None:
        if not name.startswith("/") or ".." in Path(name).parts:
            raise LabError(f"'{name}' must be an absolute path, without '..'")
        if not source.is_file():
            raise LabError(f"cannot put {source} in the image, as it is not a file")
        link = self._root / name.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(source.absolute())

    def add_programs(self, files: Mapping[str, Path]) -> None:
        for name, source in files.items():
            self.add(name, source)
            self.add_libraries(source, search_path=str(_LIBRARIES))

    def add_libraries(self, program: Path, search_path: str) -> None:
        lister: list[str | Path] = ["ldd"]
        if own_loader := _OWN_LOADER.exists():
            lister, search_path = [_OWN_LOADER, "--list"], str(_LIBRARIES)
        # Either fails, and lists nothing, for anything but a dynamic program.
        listing = subprocess.run(
            [*lister, program.absolute()],
            env=os.environ | {"LD_LIBRARY_PATH": search_path},
            capture_output=True,
            text=True,
            check=False,
        ).stdout
        if missing := re.search(r"(\S+) => not found", listing):
            raise LabError(f"{program} needs {missing[1]}, which is not installed")
        for library in map(Path, re.findall(r"(/(?:(?! => ).)+) \(0x", listing)):
            if not own_loader:
                self.add(str(library).removeprefix(str(paths.TOOLSTACK)), library)
            elif library.name == _OWN_LOADER.name:
                self.add(f"/lib64/{library.name}", _OWN_LOADER)
            else:
                self.add(f"/lib/x86_64-linux-gnu/{library.name}", library)

    def archive(self, output: Path) -> Path:
        names = "".join(f"{p.relative_to(self._root)}\n" for p in sorted(self._root.rglob("*")))
        cpio = ("cpio", "--create", "--format=newc", "--dereference", "--owner=0:0")
        host.run(*cpio, "--io-size=1048576", "-O", output.absolute(), stdin=names, cwd=self._root)
        return output
