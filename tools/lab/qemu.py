"""QEMU's options for a machine's hardware."""

import os
import re
from pathlib import Path

from lab.config import MachineConfig

RAM_FILE = "ram"
GDB_SOCKET = "gdb"

# Under TCG, RDTSCP crashes PVH guests, and SMAP and SMEP crash a PV dom0, on stock Xen too.
_TCG_CPU = "max,-rdtscp,-smap,-smep"

# QEMU describes threads only in Intel's way. This model has Meltdown, so XPTI is on, but neither
# L1TF nor MDS, whose warnings would hold up the boot.
THREADED_CPU = f"{_TCG_CPU},vendor=GenuineIntel,family=6,model=122"

# libvirt has to find a model that the CPU covers, and those that suit AMD need VME. TCG lacks it,
# but nothing in long mode uses it.
LIBVIRT_CPU = f"{_TCG_CPU},+vme,x-force-features=on"


def nested_kvm_works() -> bool:
    """/dev/kvm alone proves nothing: Xen needs VMX or SVM inside it."""
    return (
        os.access("/dev/kvm", os.R_OK | os.W_OK)
        and bool(re.search(r"^flags.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.M))
        and any(
            nested.read_text().strip() in ("Y", "1")
            for nested in Path("/sys/module").glob("kvm_*/parameters/nested")
        )
    )


def hardware_arguments(config: MachineConfig) -> list[str]:
    accel = config.accel or ("kvm" if nested_kvm_works() else "tcg")
    cpu = config.cpu_model or ("host" if accel == "kvm" else _TCG_CPU)
    cores = config.cpus // config.threads
    options = {
        "-accel": accel,
        "-machine": "q35",
        "-cpu": cpu,
        "-smp": f"{config.cpus},sockets=1,cores={cores},threads={config.threads}",
        "-m": f"{config.memory_mib}M",
        "-display": "none",
        "-nic": "none",
    }
    if config.lockstep and accel == "tcg":
        options["-icount"] = "shift=2"
    if config.shared_ram:
        options["-machine"] += ",memory-backend=ram"
        options["-object"] = (
            f"memory-backend-file,id=ram,size={config.memory_mib}M,mem-path={RAM_FILE},share=on"
        )
    if config.gdb:
        options["-gdb"] = f"unix:{GDB_SOCKET},server=on,wait=off"
    return ["-nodefaults", "-no-reboot", *(word for pair in options.items() for word in pair)]
