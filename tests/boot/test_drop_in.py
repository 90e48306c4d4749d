"""The packages on a server that keeps Debian's own toolstack, with guests that it already has."""

import json

import pytest

from lab import debian, paths, tiny
from lab.guest import Guest, GuestConfig

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(paths.BASE == "4.14", reason="it has a toolstack of its own"),
]

RELEASE = debian.RELEASES[paths.BASE]
KINDS = ("pv", "pvh", "hvm")
# As a Debian server has them: xl's in /etc/xen, and libvirt's in its own store.
SETTINGS = {
    "pv": "kernel = '/guests/selftest'",
    "pvh": "kernel = '/guests/selftest'",
    "hvm": "firmware_override = '/guests/selftest'; vga = 'none'; vnc = 0",
}
LIBVIRT_SYSTEMS = {
    "pv": "<type machine='xenpv'>linux</type><kernel>/guests/selftest</kernel>",
    "pvh": "<type machine='xenpvh'>xenpvh</type><kernel>/guests/selftest</kernel>",
    "hvm": "<type>hvm</type><boot dev='hd'/>",
}
# libvirt cannot replace the firmware, so its HVM guest boots a disk, and says "ok" on COM1.
BOOT_SECTOR = bytes.fromhex("baf803 b06fee b06bee f4 ebfd").ljust(510, b"\0") + b"\x55\xaa"
LIBVIRT_HARDWARE = {
    "hvm": "<features><acpi/><apic/><pae/></features><devices>"
    "<disk type='file'><driver name='qemu' type='raw'/><source file='/guests/disk'/>"
    "<target dev='hda'/></disk><serial type='file'><source path='/tmp/com1'/></serial></devices>"
}
VIRSH = "virsh -c xen:///system"


def define_guests(machine):
    for kind in KINDS:
        text = (
            f"name = 'xl-{kind}'; type = '{kind}'; memory = 16; vcpus = 2; "
            f"on_poweroff = 'preserve'; {SETTINGS[kind]}"
        )
        machine.run(f'echo "{text}" >/etc/xen/xl-{kind}.cfg')
    for kind, system in LIBVIRT_SYSTEMS.items():
        text = (
            f"<domain type='xen'><name>virsh-{kind}</name><memory unit='MiB'>64</memory>"
            f"<vcpu>2</vcpu><os>{system}</os><on_poweroff>preserve</on_poweroff>"
            f"{LIBVIRT_HARDWARE.get(kind, '')}</domain>"
        )
        machine.run(f'echo "{text}" >/tmp/guest.xml && {VIRSH} define /tmp/guest.xml')


def run_guests(machine):
    for kind in KINDS:
        for name, start, stop in (
            (f"xl-{kind}", "xl create -q /etc/xen/{}.cfg", "xl destroy {}"),
            (f"virsh-{kind}", f"{VIRSH} start {{}}", f"{VIRSH} destroy {{}}"),
        ):
            machine.run(f": >/var/log/xen/console/guest-{name}.log && {start.format(name)}")
            guest = Guest(machine, GuestConfig(name))
            guest.domid = int(machine.run(f"xl domid {name}").output)
            if name == "virsh-hvm":
                machine.run("until grep -q ok /tmp/com1; do sleep 1; done")
            else:
                assert tiny.verdict(guest) == ("PASS", "")
            machine.run(stop.format(name))


def test_installing_and_rebooting_is_all_that_it_takes(tmp_path):
    disk = debian.copy_disk(RELEASE, tmp_path / "disk")
    debs = {f"/root/{deb.name}": deb for deb in paths.DIST.glob("*.deb")}
    assert len(debs) == 2, "run make deb"
    files = {"/guests/disk": tmp_path / "guest-disk", **tiny.files("selftest")}
    files["/guests/disk"].write_bytes(BOOT_SECTOR.ljust(1 << 20, b"\0"))
    with debian.booted(disk, "bios", debs | files) as machine:
        machine.run("apt-get install -y /root/*.deb")

    with debian.booted(disk, "bios") as machine:
        assert json.loads(machine.run("xen-secret-free status --json").output)["secret_free"]
        assert debian.XEN_OPTIONS in machine.run("xl info xen_commandline").output
        define_guests(machine)
        run_guests(machine)
