/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Carry out the mitigation policy of policy-rules.c.
 *
 * What is simply on or off is left to spec_ctrl.c, by way of its options.
 * What is on demand happens here, from two pieces of per-CPU state:
 *
 * - Who trained the predictors.  They are flushed before data is mapped which
 *   that vCPU must not see: the next vCPU's, or a foreign page.
 *
 * - Whether L1D and the buffers hold residue of another domain.  They are
 *   cleared on the next VMEntry, and no sooner, as until then a sibling may be
 *   busy saving the previous domain's state.  PV guests need no help: their
 *   page tables are checked for L1TF, and they keep VERW on every exit.
 */

#include <xen/cpu.h>
#include <xen/init.h>
#include <xen/lib.h>
#include <xen/sched.h>
#include <xen/sf-policy.h>
#include <xen/warning.h>

#include <asm/hvm/nestedhvm.h>
#include <asm/msr.h>
#include <asm/pv/domain.h>
#include <asm/pv/shim.h>
#include <asm/setup.h>
#include <asm/sf-policy-rules.h>
#include <asm/sf-status.h>
#include <asm/spec_ctrl.h>

#include "private.h"

DEFINE_PER_CPU(struct sf_policy_cpu, sf_policy_cpu);

bool __read_mostly sf_policy_guard_foreign;
bool __read_mostly sf_policy_clear_on_demand;

static bool __read_mostly rsb_on_demand;
static bool __read_mostly verw_on_demand;
static bool __read_mostly l1d_on_demand;

static bool __initdata no_core_sched;

static void __init print_decisions(const struct sf_decision *decisions)
{
    static const char names[SF_MIT_NR][16] __initconst = {
        [SF_MIT_thunk]          = "bti-thunk",
        [SF_MIT_ibrs]           = "ibrs",
        [SF_MIT_branch_harden]  = "branch-harden",
        [SF_MIT_rsb_pv]         = "rsb=pv",
        [SF_MIT_rsb_hvm]        = "rsb=hvm",
        [SF_MIT_ibpb_entry_pv]  = "ibpb-entry=pv",
        [SF_MIT_ibpb_entry_hvm] = "ibpb-entry=hvm",
        [SF_MIT_ibpb_switch]    = "ibpb",
        [SF_MIT_ibpb_foreign]   = "ibpb (foreign)",
        [SF_MIT_verw_pv]        = "md-clear=pv",
        [SF_MIT_verw_hvm]       = "md-clear=hvm",
        [SF_MIT_l1d_flush]      = "l1d-flush",
        [SF_MIT_xpti_hwdom]     = "xpti=dom0",
        [SF_MIT_xpti_domu]      = "xpti=domu",
        [SF_MIT_eager_fpu]      = "eager-fpu",
    };
    static const char modes[][16] __initconst = {
        [SF_MODE_off]       = "off",
        [SF_MODE_on]        = "on",
        [SF_MODE_on_demand] = "on demand",
        [SF_MODE_from_user] = "from user mode",
        [SF_MODE_refused]   = "REFUSED",
    };
    unsigned int m;
    bool refused = false;

    printk("Secret-free mitigation policy:\n");

    for ( m = 0; m < SF_MIT_NR; m++ )
    {
        printk("  %-15s %s: %s\n",
               names[m], modes[decisions[m].mode], decisions[m].why);
        sf_status_note("mitigation", names[m], modes[decisions[m].mode],
                       decisions[m].why);
        refused |= decisions[m].mode == SF_MODE_refused;
    }

    if ( decisions[SF_MIT_thunk].mode != SF_MODE_on &&
         decisions[SF_MIT_ibrs].mode != SF_MODE_on )
        printk("  A guest's user space can steer Xen's speculation over that guest's own data\n");

    if ( refused )
        warning_add(
            "A mitigation which spec-ctrl= asks for is not available.\n"
            "See REFUSED under \"Secret-free mitigation policy\" above.\n");
}

void __init sf_policy_init(struct sf_facts *facts, int8_t *const opts[])
{
    int8_t asked[SF_MIT_NR];
    struct sf_decision decisions[SF_MIT_NR];
    unsigned int m;

    facts->has_ibrs = boot_cpu_has(X86_FEATURE_IBRSB) ||
                      boot_cpu_has(X86_FEATURE_IBRS);
    facts->has_eibrs = cpu_has_eibrs;
    facts->has_ibpb = boot_cpu_has(X86_FEATURE_IBRSB) ||
                      boot_cpu_has(X86_FEATURE_IBPB);
    facts->has_md_clear |= boot_cpu_has(X86_FEATURE_MD_CLEAR);
    facts->has_l1d_flush = boot_cpu_has(X86_FEATURE_L1D_FLUSH);
    /* Hardware without L1TF sets this too, and then nobody flushes. */
    facts->outer_flushes = cpu_has_skip_l1dfl && facts->bug_l1tf;
    facts->cet = read_cr4() & X86_CR4_CET;
    facts->pv32 = opt_pv32;
    /* Silvermont and Airmont have one.  They are the last without XSAVE. */
    facts->narrow_rsb = boot_cpu_data.x86_vendor == X86_VENDOR_INTEL &&
                        !boot_cpu_has(X86_FEATURE_XSAVE);
    facts->built_thunk = IS_ENABLED(CONFIG_INDIRECT_THUNK);
    facts->built_branch_harden = IS_ENABLED(CONFIG_SPECULATIVE_HARDEN_BRANCH);

    for ( m = 0; m < SF_MIT_NR; m++ )
        asked[m] = opts[m] ? *opts[m] : -1;

    sf_decide_mitigations(facts, asked, decisions);

    for ( m = 0; m < SF_MIT_NR; m++ )
        if ( opts[m] )
            *opts[m] = decisions[m].mode == SF_MODE_on ||
                       decisions[m].mode == SF_MODE_from_user;

#define IS(m, how) (decisions[SF_MIT_ ## m].mode == SF_MODE_ ## how)
    if ( IS(rsb_pv, from_user) )
        setup_force_cpu_cap(X86_FEATURE_SC_RSB_PV_USER);
    if ( IS(ibpb_entry_pv, from_user) )
        setup_force_cpu_cap(X86_FEATURE_IBPB_ENTRY_PV_USER);

    rsb_on_demand = IS(rsb_pv, from_user) || IS(rsb_hvm, on_demand);
    verw_on_demand = IS(verw_hvm, on_demand);
    l1d_on_demand = IS(l1d_flush, on_demand);
    sf_policy_guard_foreign = IS(ibpb_foreign, on_demand);
#undef IS

    sf_policy_clear_on_demand = verw_on_demand || l1d_on_demand;

    /* An idle thread hands its store buffer entries to its sibling. */
    if ( verw_on_demand )
        setup_force_cpu_cap(X86_FEATURE_SC_VERW_IDLE);

    print_decisions(decisions);
}

void __init sf_policy_no_core_sched(void)
{
    no_core_sched = true;
}

/* As for smt=, the cores of an AMD compute unit don't count as threads. */
static bool __init has_sibling_thread(unsigned int cpu)
{
    return cpu_data[cpu].compute_unit_id == INVALID_CUID &&
           cpumask_weight(per_cpu(cpu_sibling_mask, cpu)) > 1;
}

static unsigned int __init park_siblings(void)
{
    unsigned int cpu, parked = 0;

    for_each_online_cpu ( cpu )
    {
        int rc;

        if ( !has_sibling_thread(cpu) ||
             cpu == cpumask_first(per_cpu(cpu_sibling_mask, cpu)) )
            continue;

        rc = cpu_down(cpu);
        if ( rc )
            panic("Could not park CPU%u (%d); smt=1 boots without trying\n",
                  cpu, rc);

        parked++;
    }

    return parked;
}

unsigned int __init sf_policy_init_smt(void)
{
    static const char modes[][24] __initconst = {
        [SF_SMT_none]       = "no siblings",
        [SF_SMT_core_sched] = "core scheduling",
        [SF_SMT_park]       = "siblings parked",
        [SF_SMT_shared]     = "SHARED between domains",
    };
    struct sf_smt_facts facts = {
        .symmetric = true,
        .smt = opt_smt,
        .whole_cores = sched_whole_cores_requested(),
    };
    struct sf_smt_decision decision;
    unsigned int cpu;

    /* The shim has one guest, which brings up its CPUs later. */
    if ( pv_shim )
        return 0;

    if ( no_core_sched && facts.whole_cores < 0 )
        facts.whole_cores = 0;

    for_each_online_cpu ( cpu )
    {
        facts.siblings |= has_sibling_thread(cpu);
        facts.symmetric &= cpumask_weight(per_cpu(cpu_sibling_mask, cpu)) ==
                           cpumask_weight(per_cpu(cpu_sibling_mask, 0));
    }

    decision = sf_decide_smt(&facts);

    printk("Secret-free SMT policy: %s: %s\n",
           modes[decision.mode], decision.why);
    sf_status_note("smt", "siblings", modes[decision.mode], decision.why);

    if ( decision.mode == SF_SMT_core_sched )
        sched_default_to_whole_cores();
    else if ( opt_smt < 0 )
        opt_smt = 0; /* Nor may a sibling be brought online later. */

    return decision.mode == SF_SMT_park ? park_siblings() : 0;
}

void sf_policy_init_domain(struct domain *d)
{
    static uint64_t last_serial;

    d->arch.serial = arch_fetch_and_add(&last_serial, 1) + 1;
}

/* Clang cannot keep the labels of two copies apart. */
static noinline void overwrite_rsb(void)
{
    asm volatile ( "DO_OVERWRITE_RSB" ::: "rax", "rcx", "memory" );
}

static void flush_predictors(void)
{
    if ( opt_ibpb_ctxt_switch )
        wrmsrl(MSR_PRED_CMD, PRED_CMD_IBPB);

    /* Not every IBPB covers the RSB, and not every CPU has one. */
    if ( rsb_on_demand ||
         (opt_ibpb_ctxt_switch && boot_cpu_has(X86_BUG_IBPB_NO_RET)) )
        overwrite_rsb();
}

/*
 * L1D and the buffers belong to the core, and a thread which stays idle
 * never clears them.  So every thread's history counts.
 */
static bool core_has_residue(uint64_t domain)
{
    unsigned int cpu;

    for_each_cpu ( cpu, this_cpu(cpu_sibling_mask) )
    {
        const struct sf_policy_cpu *thread = &per_cpu(sf_policy_cpu, cpu);
        uint64_t last = ACCESS_ONCE(thread->last_domain);

        smp_rmb(); /* Pairs with sf_policy_switch(). */

        if ( (last && last != domain) || ACCESS_ONCE(thread->residue) )
            return true;
    }

    return false;
}

void sf_policy_switch(const struct vcpu *prev, struct vcpu *next)
{
    struct sf_policy_cpu *state = &this_cpu(sf_policy_cpu);
    uint64_t domain, vcpu;

    ASSERT(!local_irq_is_enabled());

    /* @prev may be asleep on a wait queue, in the middle of a batch. */
    state->in_batch = state->batch_guarded = false;

    /* Idle has no secrets, and reports those which it touches. */
    if ( is_idle_vcpu(next) )
        return;

    BUILD_BUG_ON(MAX_VIRT_CPUS > 0xffff);
    domain = next->domain->arch.serial;
    vcpu = (domain << 16) | next->vcpu_id;

    if ( state->trained_by &&
         (state->trained_by != vcpu ||
          next->arch.ibpb_cpu != smp_processor_id()) )
        flush_predictors();
    state->trained_by = vcpu;
    next->arch.ibpb_cpu = smp_processor_id();

    /* Zen1 leaks its last quotient.  Asking would cost as much as dividing. */
    asm volatile ( "mov $1, %%eax; div %%al" ::: "rax" );

    if ( !sf_policy_clear_on_demand )
        return;

    if ( !state->last_domain || core_has_residue(domain) )
        state->residue = true;

    smp_wmb(); /* A sibling which sees the new domain sees the residue. */
    ACCESS_ONCE(state->last_domain) = domain;
}

/* A nested guest must not steer Xen over the data of its hypervisor. */
void sf_policy_leave_nested(void)
{
    flush_predictors();
}

void sf_policy_guard(void)
{
    struct sf_policy_cpu *state = &this_cpu(sf_policy_cpu);
    const struct domain *currd;

    /* During S3, the microcode which provides IBPB may be missing. */
    if ( !state->trained_by || state->batch_guarded ||
         system_state != SYS_STATE_active )
        return;

    /* Not current's: lazy idle goes back to its guest without a switch. */
    currd = sf_loaded_vcpu()->domain;

    if ( is_idle_domain(currd) )
    {
        flush_predictors();
        state->trained_by = 0;
    }
    else if ( !sf_is_trusted(currd) )
    {
        wrmsrl(MSR_PRED_CMD, PRED_CMD_IBPB);

        /* Calls and returns have paired up, but for SRSO's phantom calls. */
        if ( boot_cpu_has(X86_BUG_IBPB_NO_RET) )
            overwrite_rsb();

        state->batch_guarded = state->in_batch;
    }
}

/*
 * The pages without an owner which a guest makes Xen map, and often, are its
 * own shadow and IOMMU tables.  Code which clears free pages has to speak up.
 */
void sf_policy_guard_page(const struct page_info *pg)
{
    const struct domain *currd, *owner;

    /* Early in boot, no vCPU is loaded. */
    if ( !this_cpu(sf_policy_cpu).trained_by )
        return;

    currd = sf_loaded_vcpu()->domain;
    owner = (pg->count_info & PGC_count_mask) ? page_get_owner(pg) : NULL;

    if ( is_idle_domain(currd) || (owner && owner != currd) )
        sf_policy_guard();
}

void sf_policy_clear(struct vcpu *curr)
{
    struct sf_policy_cpu *state = &this_cpu(sf_policy_cpu);
    struct cpu_info *info = get_cpu_info();
    /* To a nested guest, the data of its own hypervisor is foreign. */
    bool clear = state->residue || (nestedhvm_enabled(curr->domain) &&
                                    nestedhvm_vcpu_in_guestmode(curr));

    if ( clear && l1d_on_demand )
        wrmsrl(MSR_FLUSH_CMD, FLUSH_CMD_L1D);

    /*
     * The entry path issues the VERW, as late as it can.  User mode always
     * gets one, since Xen may have handled data of the guest's kernel.
     */
    if ( verw_on_demand && !(curr->domain->arch.spec_ctrl_flags & SCF_verw) )
    {
        if ( clear || hvm_get_cpl(curr) )
            info->spec_ctrl_flags |= SCF_verw;
        else
            info->spec_ctrl_flags &= ~SCF_verw;
    }

    ACCESS_ONCE(state->residue) = false;
}

/*
 * Local variables:
 * mode: C
 * c-file-style: "BSD"
 * c-basic-offset: 4
 * indent-tabs-mode: nil
 * End:
 */
