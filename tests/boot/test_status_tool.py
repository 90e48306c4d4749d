"""xen-secret-free, as an operator uses it."""

import json
import os
import re
import subprocess

import pytest

from lab import host, paths, tiny
from lab.machine import Machine, MachineConfig

TOOL = paths.BUILD / "status/xen-secret-free"


def boot(xen, options=()):
    files = tiny.files("spin", "hypfs") | {
        "/usr/local/sbin/xen-secret-free": TOOL,
        "/usr/local/sbin/xentrace_setsize": paths.TOOLSTACK / "usr/local/sbin/xentrace_setsize",
    }
    return Machine(MachineConfig(xen=xen, xen_options=options, files=files))


def test_it_follows_the_state_of_the_host():
    with boot("debug") as machine:
        guest = tiny.start(machine, "spin", type="pvh")

        text = machine.run("xen-secret-free").output
        assert text.startswith("This host is secret-free.")
        assert 1 < float(re.search(r"([\d.]+)% of RAM", text)[1]) < 3

        status = json.loads(machine.run("xen-secret-free --json status").output)
        assert status["secret_free"] is True
        assert status["global_pages"]["p2m"] > 0
        assert status["mitigations"]["eager-fpu"]["state"] == "on"
        assert status["smt"]["siblings"]["state"] == "no siblings"

        stats = json.loads(machine.run("xen-secret-free stats --json").output)
        assert set(stats) == {"0", str(guest.domid), "idle"}
        assert stats["0"]["windows"] > 0
        assert stats[str(guest.domid)]["cache_fills"] > 0

        metrics = machine.run("xen-secret-free stats --prometheus").output
        pages = stats[str(guest.domid)]["pool_pages"]
        assert f'xen_secret_free_pool_pages{{domain="{guest.domid}"}} {pages}\n' in metrics

        repeated = machine.run("timeout 5 xen-secret-free stats --json --interval=1", check=False)
        assert sum("idle" in line for line in repeated.output.splitlines()) > 1

        for type in ("pv", "pvh"):
            tiny.run(machine, "hypfs", type=type)

        assert machine.run("xenhypfs write /secret-free/control x", check=False).status

        machine.run("xentrace_setsize 4")
        result = machine.run("xen-secret-free audit", check=False)
        assert result.status == 2
        assert "NOT secret-free" in result.output
        assert "tracing" in result.output


@pytest.mark.full
def test_bad_boot_options_are_reported_and_leave_the_defaults():
    values = ["mapcache=33", "mapcache=256", "mapcache=0", "mapcache=8x", "global-p2m=maybe", "x"]
    with boot("debug", [f"secret-free={value}" for value in values]) as machine:
        # Options are read before the serial port is set up.
        log = machine.run("xl dmesg").output
        for value in values:
            assert f'parameter "secret-free" has invalid value "{value}"' in log

        symbols = host.run("nm", machine.xen_syms)
        for name, size, default in (("mapcache_entries", "w", 32), ("global_p2m", "b", 1)):
            address = re.search(rf"(\w+) \w opt_sf_{name}\n", symbols)[1]
            dump = machine.qmp("human-monitor-command", {"command-line": f"x/u{size} 0x{address}"})
            assert int(dump.split()[-1]) == default


def test_it_says_so_on_stock_xen():
    with boot("stock") as machine:
        result = machine.run("xen-secret-free --json", check=False)
        assert result.status == 2
        assert json.loads(result.output) == {
            "secret_free": False,
            "error": "this hypervisor is not Secret-Free Xen",
        }


@pytest.mark.skipif(paths.BASE != "4.14", reason="its libraries need Debian 13's C library")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stat"], 'no command "stat"'),
        (["status", "now"], 'unexpected "now"'),
        (["stats", "--interval=0"], "1 to 86400 seconds"),
        (["stats", "--interval=5s"], 'not "5s"'),
        (["audit", "--prometheus"], "for stats only"),
        (["stats", "--json", "--prometheus"], "only one of"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    environment = os.environ | {"LD_LIBRARY_PATH": str(paths.TOOLSTACK / "usr/local/lib")}
    result = subprocess.run(
        [TOOL, *arguments], env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 3
    assert cause in result.stderr
