/* SPDX-License-Identifier: GPL-2.0-only */
/* Calls that make Xen write to the guest later, or reach a sibling's state. */
#include "fuzz.h"

#include <public/hvm/hvm_vcpu.h>

#define VCPU_CALL(cmd, vcpu, op) \
    count(#cmd, hypercall(vcpu_op, cmd, vcpu, \
                          rarely() ? bad_address() : (uintptr_t)&(op)) >= 0)

/* The last vCPU never runs, so it can be given any state. */
static void initialise_idler(void)
{
    static union {
        vcpu_guest_context_t pv;
        vcpu_hvm_context_t hvm;
    } states[WORKERS];
    typeof(*states) *state = &states[cpu_id()];

    if ( is_pv )
    {
        state->pv.flags = spoil(VGCF_in_kernel) & ~VGCF_online;
        state->pv.ctrlreg[3] = pick_frame(one_in(8) ? L4 : DATA) << PAGE_SHIFT;
        state->pv.ctrlreg[1] = one_in(2) * pick_frame(L4) << PAGE_SHIFT;
        state->pv.gdt_frames[0] = pick_frame(DESCRIPTORS);
        state->pv.gdt_ents = spoil(below(2));
        state->pv.user_regs.rip = spoil(0);
    }
    else
    {
        state->hvm.mode = spoil(VCPU_HVM_MODE_64B);
        state->hvm.cpu_regs.x86_64.cr0 = spoil(read_reg(cr0));
        /* Xen ends a shadowed guest which gives a vCPU's root away. */
        state->hvm.cpu_regs.x86_64.cr3 =
            arg("shadow", 0) ? read_reg(cr3) : pick_frame(DATA) << PAGE_SHIFT;
        state->hvm.cpu_regs.x86_64.cr4 = spoil(read_reg(cr4));
        state->hvm.cpu_regs.x86_64.efer = one_in(8) * rdmsr(MSR_EFER);
    }

    VCPU_CALL(VCPUOP_initialise, WORKERS, *state);
}

void fuzz_vcpus(void)
{
    unsigned int vcpu = spoil(below(nr_cpus));
    struct vcpu_runstate_info runstate;
    struct vcpu_set_singleshot_timer timer = { now() + below(1000000), 0 };
    /* Runstate and time areas are both given by one address. */
    uint64_t area = rarely() ? bad_address()
                             : (uintptr_t)arena[below(DATA_PAGES - 1)] +
                               PAGE_SIZE - 8 * below(16);

    switch ( below(8) )
    {
    case 0:
        VCPU_CALL(VCPUOP_register_runstate_memory_area, vcpu, area);
        break;
    case 1:
        VCPU_CALL(VCPUOP_register_vcpu_time_memory_area, vcpu, area);
        break;
    case 2 ... 3:
        VCPU_CALL(VCPUOP_get_runstate_info, vcpu, runstate);
        break;
    case 4 ... 5:
        VCPU_CALL(VCPUOP_set_singleshot_timer, spoil(cpu_id()), timer);
        break;
    case 6:
        initialise_idler();
        break;
    case 7:
        yield();
        break;
    }
}
