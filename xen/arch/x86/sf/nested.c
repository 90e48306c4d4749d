/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Nested virtualisation.
 *
 * A guest hypervisor and the guests that it runs share one vCPU, and so one
 * address space, without trusting each other.  Whenever the vCPU changes
 * level, what Xen's work for the old one left in private memory is wiped.
 */

#include <xen/guest_access.h>
#include <asm/hvm/emulate.h>
#include <asm/hvm/nestedhvm.h>

#include "private.h"

/* Where the entry paths go on after a change of level. */
void noreturn svm_asm_nested_resume(void);
void noreturn vmx_asm_nested_resume(void);

static void wipe_io(struct vcpu *v)
{
    struct hvm_vcpu_io *vio = &v->arch.priv->hvm_io;

    /* An instruction that is still to be finished needs its data. */
    if ( io_request(v, vio).state != STATE_IOREQ_NONE || io_completes(v, vio) )
        return;

    io_request(v, vio).addr = io_request(v, vio).data = 0;
    vio->mmio_cache_count = vio->mmio_insn_bytes = 0;
    hvmemul_mmio_cache_wipe(vio);
    memset(vio->mmio_insn, 0, sizeof(vio->mmio_insn));
    hvmemul_cache_wipe(v);
}

static void wipe_scratch(struct vcpu *v)
{
    struct sf_local *local = sf_local();
    void *xlat = COMPAT_ARG_XLAT_VIRT_BASE;

    wipe_io(v);
    memset(local->decode_state, 0, sizeof(local->decode_state));
    memset(vcpu_mc_state(v), 0, sizeof(struct mc_state));
    memset(xlat, 0, COMPAT_ARG_XLAT_SIZE);

    /* Stale since the vCPU was scheduled in. */
    memset(&v->arch.priv->user_regs, 0, sizeof(v->arch.priv->user_regs));
}

static void wipe_ist_stacks(void)
{
    unsigned int ist;

    /* Their handlers return before we go on, so none is in use. */
    for ( ist = 1; ist <= IST_MAX; ist++ )
        memset(_p(SF_STACK_START + IST_STACK_SLOT(ist) * PAGE_SIZE), 0,
               PAGE_SIZE);
}

static void noreturn wipe_stack_and_resume(void)
{
    sf_wipe_stack();

    if ( cpu_has_vmx )
        reset_stack_and_jump(vmx_asm_nested_resume);
    else
        reset_stack_and_jump(svm_asm_nested_resume);
}

void sf_nested_switched(void)
{
    struct vcpu *curr = current;

    wipe_scratch(curr);
    wipe_ist_stacks();
    sf_mapcache_empty();

    /* The nested guest must not steer its hypervisor, nor Xen's work for it. */
    if ( !nestedhvm_vcpu_in_guestmode(curr) )
        sf_policy_leave_nested();

    /* Our callers' frames hold some of it too, so abandon them. */
    reset_stack_and_jump(wipe_stack_and_resume);
}
