"""Guests, started with xl in a machine's dom0."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

from lab import boot, console, images
from lab.errors import LabError
from lab.machine import Machine
from lab.shell import Result, encode_request

GuestType = Literal["pv", "pvh", "hvm"]

DOM0_ADDRESS = "10.0.0.1"
DISK = "/dev/xvda"

_NO_REPLY = "@@ no reply\n"

# SHUTDOWN_* in Xen's public/sched.h.
_SHUTDOWN_REASONS = ("poweroff", "reboot", "suspend", "crash", "watchdog", "soft_reset")

# xl's own CD drive and its direct kernel boot use port I/O, which takes minutes under emulation.
_AHCI_CD = (
    *("-drive", f"if=none,id=cd,format=raw,readonly=on,file={images.GUEST_ISO}"),
    *("-device", "ahci,id=sata", "-device", "ide-cd,bus=sata.0,drive=cd,bootindex=0"),
)


@dataclass(frozen=True)
class GuestConfig:
    name: str
    type: GuestType = "pv"
    kernel: str | None = None  # A path in dom0, or None for Linux. For "hvm", the firmware.
    vcpus: int = 1
    memory_mib: int = 256
    cmdline: str = ""
    disk_mib: int = 0
    network: bool = False
    extra: Mapping[str, object] = field(default_factory=dict)  # Keys of xl.cfg(5).

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][\w.-]*", self.name, re.ASCII):
            raise LabError(
                f"guest name '{self.name}' must be a letter, then letters, digits or ._-"
            )

    @property
    def boots_from_cd(self) -> bool:
        return self.type == "hvm" and not self.kernel

    @property
    def linux_command_line(self) -> str:
        # The early PCI scans ask the device model about each of 8,192 slots.
        return " ".join(["console=hvc0 pci=noearly", *boot.LINUX_OPTIONS, self.cmdline]).strip()


class Guest:
    def __init__(self, machine: Machine, config: GuestConfig) -> None:
        self.machine = machine
        self.config = config
        self.name = config.name
        self.domid = 0
        self.address = ""  # On dom0's bridge, if the guest has a network.
        self.disk = ""  # The device in dom0 behind DISK, if the guest has one.
        self._log = f"/var/log/xen/console/guest-{self.name}.log"
        self._console = ""
        self._console_lines = 0
        self._booted = False

    @classmethod
    def create(cls, machine: Machine, config: GuestConfig, *, paused: bool = False) -> Self:
        """Start a guest, without waiting for it to boot."""
        if not config.kernel and not machine.config.linux_guests:
            raise LabError("a Linux guest needs a machine with linux_guests=True")
        if config.type == "hvm" and not machine.config.device_model:
            raise LabError("an HVM guest needs a machine with device_model=True")

        guest = cls(machine, config)
        if config.disk_mib:
            image = f"/tmp/{config.name}.img"
            guest.disk = machine.run(
                f"truncate -s {config.disk_mib}M {image} && device=$(losetup -f) && "
                f"losetup $device {image} && rm {image} && echo $device"
            ).output.strip()

        text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in guest._settings().items())
        path = f"/etc/xen/{config.name}.cfg"
        machine.run(f"printf %s {shlex.quote(text)} >{path} && : >{guest._log}")
        guest._start(f"xl create -q {'-p ' if paused or config.boots_from_cd else ''}{path}")
        if config.boots_from_cd:
            oem_string = f"/local/domain/{guest.domid}/bios-strings/oem-1"
            machine.run(f"xenstore-write {oem_string} {shlex.quote(config.linux_command_line)}")
            if not paused:
                machine.run(f"xl unpause {guest.domid}")
        guest.address = f"10.1.{guest.domid >> 8}.{guest.domid & 0xFF}" if config.network else ""
        return guest

    def run(self, command: str, *, check: bool = True, timeout: float | None = None) -> Result:
        """Run a shell command in a Linux guest."""
        self.wait_for_boot()
        result = self._relay(encode_request(command), timeout or self.machine.command_timeout)
        if result.output.endswith(_NO_REPLY):
            raise LabError(
                f"{self.name} did not finish '{command}':\n{console.tail(self.console())}"
            )
        if check:
            result.check(f"{self.name}: {command}")
        return result

    def wait_for_boot(self) -> None:
        if self._booted:
            return
        self.wait_for_console("@@ ready", 1.5 * self.machine.command_timeout)
        self._booted = True
        if self.address:
            self.run(f"ip address add {self.address}/8 dev eth0 && ip link set eth0 up")

    def start_console_shell(self) -> None:
        """Give the console to a shell, for `xl console`. run() no longer works after this."""
        self.wait_for_boot()
        self._relay("", timeout=600)

    def console(self) -> str:
        """All that the guest has written to its PV console."""
        # The channel is slow, so each complete line crosses it once.
        new = self.machine.run(f"tail -n +{self._console_lines + 1} {self._log}").output
        lines, newline, unfinished = new.rpartition("\n")
        self._console += lines + newline
        self._console_lines += new.count("\n")
        return console.printable(self._console + unfinished)

    def wait_for_console(self, pattern: str, timeout: float = 600) -> re.Match[str]:
        polls = 0

        def probe() -> re.Match[str] | None:
            nonlocal polls
            polls += 1
            # Running xl costs time that a booting guest needs.
            reason = self.shutdown_reason() if polls % 8 == 0 else None
            match = re.search(pattern, self.console())
            if reason and not match:
                raise LabError(f"{self.name} stopped ({reason}) before printing /{pattern}/")
            return match

        try:
            return self.machine.wait_for(probe, f"/{pattern}/ from {self.name}", timeout)
        except LabError as error:
            error.add_note(f"From {self.name}'s console:\n{console.tail(self._console)}")
            raise

    def shutdown_reason(self) -> str | None:
        """Why the guest stopped, or None while it has not."""
        # The columns are name, ID, memory, vCPUs, state, time, UUID, reason and label.
        reason = self.machine.run(f"xl list -v {self.domid}").output.split()[-2]
        return None if reason == "-" else _SHUTDOWN_REASONS[int(reason, 16)]

    def wait_for_shutdown(self, timeout: float = 600) -> str:
        return self.machine.wait_for(self.shutdown_reason, f"{self.name} to stop", timeout)

    def save(self, path: str) -> None:
        self.machine.run(f"xl save {self.domid} {shlex.quote(path)}")

    def restore(self, path: str) -> None:
        self._start(f"xl restore {shlex.quote(path)}")

    def expect_migration(self) -> None:
        """A guest arrives under a passing name, by which its console would be logged."""
        self.machine.run(f"ln -sf {self._log} {self._log.removesuffix('.log')}--incoming.log")

    def migrate(self) -> None:
        """Migrate live, to the same host."""
        self.expect_migration()
        self._start(f"xl migrate -s '' {self.domid} 'xl migrate-receive'")

    def destroy(self) -> None:
        self.machine.run(f"xl destroy {self.domid}")
        if self.disk:
            self.machine.run(f"losetup -d {self.disk}")

    def _start(self, command: str) -> None:
        result = self.machine.run(command, check=False)
        if result.status and self.config.type == "hvm":
            log = self.machine.run(f"tail /var/log/xen/qemu-dm-{self.name}.log", check=False)
            result = Result(result.status, result.output + log.output)
        result.check(command)
        self.domid = int(self.machine.run(f"xl domid {self.name}").output)

    def _relay(self, request: str, timeout: float) -> Result:
        relay = f"/lab/relay {self.domid} {timeout:.0f} {shlex.quote(request)}"
        # dom0 gives up first, so that it stays usable and can say what the guest printed.
        return self.machine.run(relay, check=False, timeout=timeout + 120)

    def _settings(self) -> dict[str, object]:
        config = self.config
        settings: dict[str, object] = {
            "name": config.name,
            "type": config.type,
            "vcpus": config.vcpus,
            "memory": config.memory_mib,
            # A stopped guest stays, so that its shutdown reason can be read.
            **{f"on_{event}": "preserve" for event in ("poweroff", "reboot", "crash", "watchdog")},
        }
        if config.type == "hvm":
            settings |= {"vga": "none", "vnc": 0, "nographic": 1}

        # QEMU's other threads race with CPU 0's VM exits, of which Linux makes enough to lose.
        parallel = self.machine.config.cpus > 1 and not self.machine.config.lockstep
        if parallel and config.type != "pv" and not config.kernel:
            settings["cpus"] = "all,^0"

        if config.boots_from_cd:
            settings["device_model_args_hvm"] = _AHCI_CD
        elif not config.kernel:
            settings |= {
                "kernel": images.GUEST_VMLINUX,
                "ramdisk": images.GUEST_INITRAMFS,
                "cmdline": config.linux_command_line,
            }
        elif config.type == "hvm":
            settings["firmware_override"] = config.kernel
        else:
            settings |= {"kernel": config.kernel, "cmdline": config.cmdline}

        if self.disk:
            settings["disk"] = [f"format=raw,vdev=xvda,target={self.disk}"]
        if config.network:
            settings["vif"] = ["type=vif,bridge=xenbr0"]
        return settings | dict(config.extra)
