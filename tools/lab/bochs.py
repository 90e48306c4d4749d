"""A machine on Bochs, which unlike QEMU emulates VMX, PCID and CET."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lab import boot
from lab.bochs_debugger import BochsDebugger
from lab.config import MachineConfig
from lab.errors import LabError
from lab.machine import Machine
from lab.shell import Shell

SKYLAKE = "corei7_skylake_x"
TIGER_LAKE = "tigerlake"


def _settings(config: MachineConfig, iso: Path, serial_log: Path, shell_port: int) -> str:
    # One core to a socket: with more, Xen counts no cores at all and divides by zero.
    topology = f"{config.cpus // config.threads + config.shared_ram}:1:{config.threads}"
    return f"""\
cpu: model={config.cpu_model}, count={topology}, ips=100000000, ignore_bad_msrs=1
cpu: reset_on_triple_fault=0, quantum=32
memory: guest={config.memory_mib}, host={config.memory_mib}
display_library: term
sound: driver=dummy
ata0-master: type=cdrom, path="{iso}", status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev="{serial_log}"
com2: enabled=1, mode=socket-client, dev=127.0.0.1:{shell_port}
info: action=ignore
error: action=ignore
panic: action=fatal
"""


class BochsMachine(Machine):
    """`cpu_model` is one of Bochs's. There is no QMP or gdbstub.

    With `shared_ram`, each stop writes the RAM file through a spare CPU that Xen leaves alone.
    """

    def __init__(self, config: MachineConfig) -> None:
        if not config.cpu_model:
            raise LabError(f"Bochs needs a cpu_model, such as {SKYLAKE} or {TIGER_LAKE}")
        if config.firmware != "bios" or config.gdb or config.qemu_args:
            raise LabError("Bochs has no EFI firmware, gdbstub or QEMU options")
        if config.shared_ram:
            if config.cpus != 1:
                raise LabError("Bochs can show the RAM of a machine with one CPU only")
            # To catch machine checks, Xen would start the spare CPU even so.
            config = replace(config, xen_options=[*config.xen_options, "nosmp", "mce=no"])
        # Bochs has fast strings off. Linux then drops ERMS, without which FSRM breaks memmove().
        super().__init__(replace(config, dom0_options=[*config.dom0_options, "clearcpuid=fsrm"]))

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._debugger.interrupt()
        try:
            self._debugger.dump_ram(self.config.cpus, self.config.memory_mib << 20, self.ram_file)
            yield
        finally:
            self._debugger.resume()

    def registers(self) -> list[str]:
        return [self._debugger.registers(cpu) for cpu in range(self.config.cpus)]

    def _start(self) -> None:
        # Bochs connects its serial ports to nothing but TCP, files and terminals.
        listener = self._cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        iso = boot.grub_iso(self.config, self._scratch)
        settings = _settings(self.config, iso, self.serial_log, listener.getsockname()[1])
        (self._scratch / "bochsrc").write_text(settings)
        # Debian's build starts in its debugger.
        (self._scratch / "commands").write_text("continue\n")

        command = [
            *("setpriv", "--pdeathsig", "TERM", "timeout", "-k", "10", str(self.config.time_limit)),
            *("bochs-bin", "-q", "-f", "bochsrc", "-rc", "commands"),
        ]
        answers = self._scratch / "debugger"
        with (self.directory / "qemu.log").open("w") as output, answers.open("w") as debugger:
            self._process = subprocess.Popen(
                command,
                cwd=self._scratch,
                env={**os.environ, "TERM": "vt100"},
                stdin=subprocess.PIPE,
                stdout=debugger,
                stderr=output,
            )
        self._cleanup.enter_context(self._process)
        self._cleanup.callback(self._process.terminate)

        listener.settimeout(120)
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            self._watch()
            raise LabError("Bochs did not open its second serial port") from None
        self._shell = Shell(self._cleanup.enter_context(connection), self._watch)

        # Bochs is the only child of timeout(1), which would take an interrupt for the end.
        pid = self._process.pid
        bochs = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        assert self._process.stdin
        self._debugger = BochsDebugger(bochs, self._process.stdin, answers)
