"""Guests under memory load, with their registers held, move between stock Xen and ours."""

import pytest

from lab import features, paths, tiny
from lab.guest import Guest
from lab.machine import Machine

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("migration")]

# Where the toolstack is Debian's, so is the other hypervisor.
STOCK = "stock" if paths.BASE == "4.14" else paths.TOOLSTACK / "xen"
ADDRESSES = {STOCK: "10.0.0.1", "optional": "10.0.0.2"}
PORT = 8002


def host(xen, cable, server):
    network = f"stream,id=net,server={server},addr.type=unix,addr.path={cable}"
    card = f"virtio-net-pci,netdev=net,romfile=,mac=02:00:00:00:00:0{ADDRESSES[xen][-1]}"
    return Machine(
        features.config(
            xen,
            guests=["migrant"],
            modules=["virtio_pci", "virtio_net"],
            device_model=True,
            dom0_memory_mib=512,
            qemu_args=("-netdev", network, "-device", card),
            time_limit=7200,
        )
    )


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    cable = tmp_path_factory.mktemp("net") / "cable"
    with host(STOCK, cable, "on") as stock, host("optional", cable, "off") as ours:
        for machine in (stock, ours):
            address = ADDRESSES[machine.config.xen]
            # It is packets that take the time, not bytes.
            machine.run(f"ip address add {address}/8 dev eth0 && ip link set eth0 mtu 60000 up")
        yield stock, ours


def migrate(guest, there):
    there.expect_migration()
    there.machine.run(
        f"nc -l -p {PORT} -e xl migrate-receive >/tmp/received 2>&1 &\n"
        f"until netstat -ltn | grep -q :{PORT}; do sleep 0.1; done"
    )
    transport = f"nc {ADDRESSES[there.machine.config.xen]} {PORT}"
    guest.machine.run(f"xl migrate -s '' {guest.domid} '{transport}'")


def save_and_restore(guest, there):
    guest.save("/tmp/saved")
    guest.machine.run("pidof httpd || httpd -h /tmp")
    there.machine.run(f"wget -q -O /tmp/saved http://{ADDRESSES[guest.machine.config.xen]}/saved")
    there.restore("/tmp/saved")


@pytest.mark.parametrize("kind", ["hvm", "pvh", "pv"])
@pytest.mark.parametrize("move", [migrate, save_and_restore])
def test_from_stock_to_ours_and_back(hosts, move, kind):
    if (move, kind) == (migrate, "pv") and paths.BASE != "4.14":
        pytest.skip("Debian's Xen lacks shadow paging, without which no PV guest migrates live")

    stock, ours = hosts
    guest = tiny.start(
        stock, "migrant", name=f"{move.__name__}-{kind}", vcpus=3, memory_mib=8, type=kind
    )
    guest.wait_for_console("intact after 0 moves")

    for moves, destination in enumerate((ours, stock), 1):
        there = Guest(destination, guest.config)
        move(guest, there)
        guest = there
        guest.domid = int(destination.run(f"xl domid {guest.name}").output)
        guest.wait_for_console(f"intact after {moves} moves")

    tiny.tell(guest, "stop")
    tiny.finish(guest)
    features.check(ours)
