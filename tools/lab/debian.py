"""A real Debian system on a disk, which boots Debian's Xen through its own GRUB."""

import hashlib
import os
import shlex
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lab import boot, host, paths, qemu
from lab.config import Firmware, MachineConfig
from lab.machine import Machine


class Release(NamedTuple):
    suite: str
    xen_version: str  # Of Debian's own hypervisor.
    packages: tuple[str, ...] = ()


# The release that each base's packages are for.
RELEASES = {
    "4.14": Release("bookworm", "4.17"),
    "4.20": Release(
        "trixie", "4.20", ("dbus", "libvirt-daemon", "libvirt-daemon-driver-xen", "libvirt-clients")
    ),
}

XEN_OPTIONS = boot.xen_command_line(MachineConfig(memory_mib=2048, dom0_memory_mib=1024))

# In an emulated dom0, starting a process is so slow that update-grub takes minutes.
NEXT_BOOT_WITHOUT_XEN = "grub-reboot 0"

_SCRIPT = paths.ROOT / "tools/scripts/build-debian-disk"
_FILES = Path(__file__).parent / "rootfs/debian"
_LINUX_OPTIONS = " ".join(["panic=-1", "mitigations=off", *boot.LINUX_OPTIONS])

_GRUB_SETTINGS = f"""GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_DISTRIBUTOR=Debian
GRUB_DISABLE_RECOVERY=true
GRUB_CMDLINE_XEN_DEFAULT="{XEN_OPTIONS}"
GRUB_CMDLINE_LINUX="console=ttyS0 {_LINUX_OPTIONS}"
GRUB_CMDLINE_LINUX_XEN_REPLACE="console=hvc0 {_LINUX_OPTIONS}"
"""
_SET_UP = f"""set -e
printf %s {shlex.quote(_GRUB_SETTINGS)} >/etc/default/grub
mkdir -p /var/log/xen/console
echo 'XENCONSOLED_ARGS="--log=guest --log-dir=/var/log/xen/console"' >>/etc/default/xen
systemctl mask getty.target ldconfig.service timers.target
chmod -x /etc/grub.d/05_* /etc/grub.d/30_*
mount /dev/vda2 /boot/efi
grub-install --target=i386-pc /dev/vda
grub-install --target=x86_64-efi --removable --no-nvram
update-grub
{NEXT_BOOT_WITHOUT_XEN}
"""


def copy_disk(release: Release, output: Path) -> Path:
    """A fresh system, whose first boot is without Xen.

    Making the first one takes minutes, and sudo unless we are root.
    """
    files = sorted(path for path in (_SCRIPT, *_FILES.rglob("*")) if path.is_file())
    inputs = [release, _SET_UP, *map(Path.read_bytes, files)]
    recipe = hashlib.sha256(repr(inputs).encode()).hexdigest()
    cached = paths.ROOT / "build/debian" / f"{release.suite}-{recipe[:12]}.img"
    if not cached.exists():
        _make_disk(release, cached)
    host.run("cp", "--sparse=always", cached, output)
    return output


@contextmanager
def booted(
    disk: Path, firmware: Firmware, files: Mapping[str, Path] | None = None
) -> Iterator[Machine]:
    """Boot the disk and copy the files to it. Afterwards, shut it down as for a reboot."""
    with tempfile.NamedTemporaryFile() as archive:
        with tarfile.open(archive.name, "w", dereference=True) as tar:
            for name, source in (files or {}).items():
                tar.add(source, name)
        config = MachineConfig(
            disk=disk,
            cpus=1,
            cpu_model=None if qemu.nested_kvm_works() else qemu.LIBVIRT_CPU,
            firmware=firmware,
            device_model=True,
            qemu_args=["-no-shutdown", "-drive", f"if=virtio,format=raw,file={archive.name}"],
        )
        with Machine(config) as machine:
            machine.run("tar -xf /dev/vdb -C / --no-same-owner")
            yield machine
            _reboot(machine)


def _reboot(machine: Machine) -> None:
    machine.run("(sleep 1; systemctl reboot) >/dev/null 2>&1 &")
    machine.wait_for(lambda: not machine.qmp("query-status")["running"], "a reboot")


def _make_disk(release: Release, output: Path) -> None:
    output.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        sudo = ["sudo"] if os.geteuid() else []
        host.run(*sudo, _SCRIPT, release.suite, _FILES, scratch, *release.packages)
        linux = [
            *("-kernel", f"{scratch}/vmlinuz", "-initrd", f"{scratch}/initrd"),
            *("-append", f"root=LABEL=root console=ttyS0 {_LINUX_OPTIONS}"),
        ]
        disk = Path(scratch, "disk")
        config = MachineConfig(disk=disk, cpus=1, qemu_args=["-no-shutdown", *linux])
        with Machine(config) as machine:
            machine.run(_SET_UP)
            _reboot(machine)
        disk.rename(output)
