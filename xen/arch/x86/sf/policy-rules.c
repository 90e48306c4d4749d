/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which speculation mitigations a secret-free Xen needs.
 *
 * A guest's kernel gains nothing by steering Xen into reading memory, as there
 * is nothing foreign to read.  Its user space does: the kernel's data is in
 * reach.  So what stops that steering stays where user space can do it, and no
 * further.  What wipes one context's traces from the CPU is needed only when
 * the context changes, or Xen has handled foreign data.
 *
 * These functions touch no state, so can be tested outside of Xen.
 */

#include <xen/init.h>

#include <asm/sf-policy-rules.h>

#define DECISION(m, reason) ((struct sf_decision){ SF_MODE_ ## m, reason })

#define FOR_KERNEL(m) DECISION(m, "it hides a guest's kernel from its user space")
#define UNAFFECTED    DECISION(off, "the CPU is not affected")
#define NO_REMEDY(suspect) \
    ((suspect) ? DECISION(off, "the CPU may be affected, but lacks the microcode") \
               : UNAFFECTED)

static const char *__init obstacle(enum sf_mitigation m,
                                   const struct sf_facts *f)
{
    static const char no_support[] = "the CPU or its microcode lacks it";

    switch ( m )
    {
    case SF_MIT_thunk:
        if ( f->cet && !f->lfence_thunk )
            return "retpolines don't work with CET";
        return f->built_thunk ? NULL : "built without CONFIG_INDIRECT_THUNK";

    case SF_MIT_branch_harden:
        return f->built_branch_harden
               ? NULL : "built without CONFIG_SPECULATIVE_HARDEN_BRANCH";

    case SF_MIT_ibrs:
        return f->has_ibrs ? NULL : no_support;

    case SF_MIT_ibpb_entry_pv:
    case SF_MIT_ibpb_entry_hvm:
    case SF_MIT_ibpb_switch:
    case SF_MIT_ibpb_foreign:
        return f->has_ibpb ? NULL : no_support;

    case SF_MIT_verw_pv:
    case SF_MIT_verw_hvm:
        return f->has_md_clear ? NULL : no_support;

    case SF_MIT_l1d_flush:
        return f->has_l1d_flush ? NULL : no_support;

    default:
        return NULL;
    }
}

/* Does anything but a barrier keep a guest's kernel from steering Xen? */
static bool __init branches_are_safe(const struct sf_facts *f,
                                     const struct sf_decision *earlier)
{
    if ( f->bug_returns )
        return false;

    if ( earlier[SF_MIT_thunk].mode == SF_MODE_on && !f->lfence_thunk &&
         !f->bug_rsba )
        return true;

    /* Every CPU with ITS has BHI too.  Both get past enhanced IBRS. */
    return earlier[SF_MIT_ibrs].mode == SF_MODE_on && f->has_eibrs &&
           !f->bug_bhi;
}

static struct sf_decision __init against_pv_user(
    const struct sf_facts *f, const struct sf_decision *earlier)
{
    /* These guests change mode without Xen. */
    if ( f->pv32 )
        return DECISION(on, "32-bit PV guests are allowed");

    /* The entry path can't look at the vCPU before it has switched roots. */
    if ( earlier[SF_MIT_xpti_hwdom].mode != SF_MODE_off ||
         earlier[SF_MIT_xpti_domu].mode != SF_MODE_off )
        return DECISION(on, "XPTI is in use");

    return FOR_KERNEL(from_user);
}

static struct sf_decision __init by_default(enum sf_mitigation m,
                                            const struct sf_facts *f,
                                            const int8_t *asked,
                                            const struct sf_decision *earlier)
{
    switch ( m )
    {
    case SF_MIT_ibrs:
        if ( asked[SF_MIT_thunk] >= 0 )
            return DECISION(on, "bti-thunk= implies it");
        if ( f->bug_rsba || obstacle(SF_MIT_thunk, f) )
            return FOR_KERNEL(on);
        return DECISION(off, "retpolines do the job");

    case SF_MIT_thunk:
        if ( earlier[SF_MIT_ibrs].mode == SF_MODE_on )
            return DECISION(off, "IBRS does the job");
        return FOR_KERNEL(on);

    /* block_user_speculation() keeps user space from the hardened code. */
    case SF_MIT_branch_harden:
        return DECISION(off, "no other domain's data is mapped");

    case SF_MIT_ibpb_entry_pv:
        if ( !f->bug_returns )
            return NO_REMEDY(f->unfixed_returns);
        if ( !asked[SF_MIT_ibpb_switch] )
            return DECISION(on, "it stands in for ibpb");
        return against_pv_user(f, earlier);

    case SF_MIT_ibpb_entry_hvm:
        return f->bug_returns ? FOR_KERNEL(on) : NO_REMEDY(f->unfixed_returns);

    /* Not every IBPB on entry is complete without the RSB overwrite. */
    case SF_MIT_rsb_pv:
        if ( earlier[SF_MIT_ibpb_entry_pv].mode == SF_MODE_on )
            return DECISION(on, "it goes with ibpb-entry");
        if ( f->smep_guards_rsb && !f->pv32 &&
             earlier[SF_MIT_ibpb_entry_pv].mode == SF_MODE_off )
            return DECISION(off, "SMEP does the job");
        return against_pv_user(f, earlier);

    /*
     * Xen makes no more returns than calls after a VMExit, so doesn't use what
     * the guest left.  Nor could it run what is at a user address, unless a
     * narrow RSB makes another address of it.
     */
    case SF_MIT_rsb_hvm:
        if ( f->narrow_rsb ||
             earlier[SF_MIT_ibpb_entry_hvm].mode != SF_MODE_off )
            return FOR_KERNEL(on);
        return DECISION(on_demand, "between vCPUs");

    case SF_MIT_ibpb_switch:
        return DECISION(on, "between vCPUs");

    case SF_MIT_ibpb_foreign:
        if ( f->has_ibpb && earlier[SF_MIT_ibpb_switch].mode == SF_MODE_off )
            return DECISION(off, "it follows ibpb=");
        if ( branches_are_safe(f, earlier) )
            return DECISION(off, "retpolines or enhanced IBRS do the job");
        return DECISION(on_demand, "before idle or a domU maps a foreign page");

    case SF_MIT_verw_pv:
        if ( !f->bug_mds )
            return NO_REMEDY(f->unfixed_mds);
        return FOR_KERNEL(on);

    case SF_MIT_verw_hvm:
        if ( !f->bug_mds )
            return NO_REMEDY(f->unfixed_mds);
        return DECISION(on_demand,
                        "between domains, after foreign data, into user mode");

    case SF_MIT_l1d_flush:
        if ( !f->bug_l1tf )
            return UNAFFECTED;
        if ( f->outer_flushes )
            return DECISION(off, "the hypervisor below does it");
        return DECISION(on_demand, "between domains, after foreign data");

    case SF_MIT_xpti_hwdom:
    case SF_MIT_xpti_domu:
        if ( !f->bug_meltdown )
            return UNAFFECTED;
        return FOR_KERNEL(on);

    case SF_MIT_eager_fpu:
        return DECISION(on, "no vCPU's registers may stay behind");

    case SF_MIT_NR:
        break;
    }

    return DECISION(on, "no rule says otherwise");
}

void __init sf_decide_mitigations(const struct sf_facts *facts,
                                  const int8_t asked[SF_MIT_NR],
                                  struct sf_decision out[SF_MIT_NR])
{
    enum sf_mitigation m;

    for ( m = 0; m < SF_MIT_NR; m++ )
    {
        const char *why_not = obstacle(m, facts);

        /* VERW is harmless, and MD_CLEAR may be hidden or come later. */
        if ( asked[m] > 0 && (m == SF_MIT_verw_pv || m == SF_MIT_verw_hvm) )
            why_not = NULL;

        if ( asked[m] < 0 )
            out[m] = by_default(m, facts, asked, out);
        else if ( asked[m] )
            out[m] = DECISION(on, "command line");
        else
            out[m] = DECISION(off, "command line");

        if ( why_not && out[m].mode != SF_MODE_off )
            out[m] = asked[m] > 0 ? DECISION(refused, why_not)
                                  : DECISION(off, why_not);
    }
}

#define SMT(m, reason) ((struct sf_smt_decision){ SF_SMT_ ## m, reason })

struct sf_smt_decision __init sf_decide_smt(const struct sf_smt_facts *facts)
{
    const char *why_not;

    if ( !facts->siblings )
        return SMT(none, facts->smt ? "one thread per core" : "command line");

    if ( !facts->whole_cores )
        why_not = "the command line rules out core scheduling";
    else if ( !facts->symmetric )
        why_not = "core scheduling needs equal cores";
    else
        return SMT(core_sched, "siblings share caches and buffers");

    return facts->smt > 0 ? SMT(shared, why_not) : SMT(park, why_not);
}

/*
 * Local variables:
 * mode: C
 * c-file-style: "BSD"
 * c-basic-offset: 4
 * indent-tabs-mode: nil
 * End:
 */
