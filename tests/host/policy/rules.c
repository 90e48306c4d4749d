/* SPDX-License-Identifier: GPL-2.0-only */
/* The policy's decisions for real CPU types, and its laws for any CPU. */
#include <asm/sf-policy-rules.h>

#include "property.h"

#define ON(m)     [SF_MIT_ ## m] = SF_MODE_on
#define DEMAND(m) [SF_MIT_ ## m] = SF_MODE_on_demand
#define USER(m)   [SF_MIT_ ## m] = SF_MODE_from_user

#define RSB        USER(rsb_pv), DEMAND(rsb_hvm)
#define XPTI       ON(xpti_hwdom), ON(xpti_domu), ON(rsb_pv)
#define IBPB       ON(ibpb_switch), DEMAND(ibpb_foreign)
#define VERW       ON(verw_pv), DEMAND(verw_hvm)
#define ON_ENTRY   USER(ibpb_entry_pv), ON(ibpb_entry_hvm), USER(rsb_pv), \
                   ON(rsb_hvm)

#define ALL_BUGS   .bug_meltdown = true, .bug_l1tf = true, .bug_mds = true
#define SPEC_CTRL  .has_ibrs = true, .has_ibpb = true
#define EIBRS      SPEC_CTRL, .has_eibrs = true, .bug_rsba = true
#define FLUSHES    .has_md_clear = true, .has_l1d_flush = true

static const struct {
    const char *name;
    struct sf_facts facts;
    enum sf_mode expected[SF_MIT_NR]; /* Off unless listed, or eager-fpu. */
} cpus[] = {
    { "Core 2",
      { ALL_BUGS },
      { ON(thunk), XPTI, DEMAND(rsb_hvm) } },
    { "Skylake without microcode updates",
      { ALL_BUGS, .bug_rsba = true },
      { ON(thunk), XPTI, DEMAND(rsb_hvm) } },
    { "Haswell",
      { ALL_BUGS, SPEC_CTRL, FLUSHES },
      { ON(thunk), XPTI, DEMAND(rsb_hvm), ON(ibpb_switch), VERW,
        DEMAND(l1d_flush) } },
    { "Ice Lake with 32-bit PV guests",
      { EIBRS, FLUSHES, .bug_bhi = true, .pv32 = true },
      { ON(ibrs), ON(rsb_pv), DEMAND(rsb_hvm), IBPB } },
    { "Skylake",
      { ALL_BUGS, SPEC_CTRL, FLUSHES, .bug_rsba = true },
      { ON(ibrs), XPTI, DEMAND(rsb_hvm), IBPB, VERW, DEMAND(l1d_flush) } },
    { "Skylake under a hypervisor which flushes",
      { ALL_BUGS, SPEC_CTRL, FLUSHES, .bug_rsba = true, .outer_flushes = true },
      { ON(ibrs), XPTI, DEMAND(rsb_hvm), IBPB, VERW } },
    { "Silvermont",
      { .bug_meltdown = true, .bug_mds = true, SPEC_CTRL,
        .has_md_clear = true, .narrow_rsb = true },
      { ON(thunk), XPTI, ON(rsb_hvm), ON(ibpb_switch), VERW } },
    { "Whiskey Lake",
      { .bug_mds = true, SPEC_CTRL, FLUSHES, .bug_rsba = true },
      { ON(ibrs), RSB, IBPB, VERW } },
    { "Cascade Lake or Ice Lake",
      { EIBRS, FLUSHES, .bug_bhi = true },
      { ON(ibrs), RSB, IBPB } },
    { "Enhanced IBRS and CET, without BHI",
      { EIBRS, FLUSHES, .cet = true },
      { ON(ibrs), RSB, ON(ibpb_switch) } },
    { "K10, or QEMU",
      { .bug_returns = true },
      { ON(thunk), RSB } },
    { "Zen 1",
      { .has_ibpb = true, .bug_returns = true },
      { ON(thunk), ON_ENTRY, IBPB } },
    { "Zen 3 with shadow stacks",
      { SPEC_CTRL, .cet = true, .bug_returns = true, .bug_mds = true,
        .has_md_clear = true },
      { ON(ibrs), ON_ENTRY, IBPB, VERW } },
    { "AMD without SRSO, on a Xen which trusts SMEP",
      { SPEC_CTRL, .smep_guards_rsb = true },
      { ON(thunk), DEMAND(rsb_hvm), ON(ibpb_switch) } },
    { "AMD without SRSO",
      { SPEC_CTRL },
      { ON(thunk), RSB, ON(ibpb_switch) } },
};

static void defaults_by_cpu(uint64_t seed)
{
    int8_t asked[SF_MIT_NR];
    struct sf_decision out[SF_MIT_NR];
    unsigned int cpu = seed % ARRAY_SIZE(cpus);
    struct sf_facts facts = cpus[cpu].facts;

    facts.built_thunk = true;
    /* Building it in doesn't turn it on. */
    facts.built_branch_harden = one_in(2);

    memset(asked, -1, sizeof(asked));
    sf_decide_mitigations(&facts, asked, out);

    for ( unsigned int m = 0; m < SF_MIT_NR; m++ )
        if ( out[m].mode != (m == SF_MIT_eager_fpu ? SF_MODE_on
                                                   : cpus[cpu].expected[m]) )
            fail(__FILE__, __LINE__, cpus[cpu].name);
}

static bool is_available(enum sf_mitigation m, const struct sf_facts *facts)
{
    const bool missing[SF_MIT_NR] = {
        [SF_MIT_thunk]          = !facts->built_thunk ||
                                  (facts->cet && !facts->lfence_thunk),
        [SF_MIT_branch_harden]  = !facts->built_branch_harden,
        [SF_MIT_ibrs]           = !facts->has_ibrs,
        [SF_MIT_ibpb_entry_pv]  = !facts->has_ibpb,
        [SF_MIT_ibpb_entry_hvm] = !facts->has_ibpb,
        [SF_MIT_ibpb_switch]    = !facts->has_ibpb,
        [SF_MIT_ibpb_foreign]   = !facts->has_ibpb,
        [SF_MIT_l1d_flush]      = !facts->has_l1d_flush,
    };

    return !missing[m];
}

static struct sf_facts random_facts(void)
{
    struct sf_facts facts = {};

    for ( unsigned int i = 0; i < sizeof(facts); i++ )
        ((bool *)&facts)[i] = one_in(2);

    return facts;
}

/* Whatever stock Xen's defaults deny a guest's user space, so do ours. */
static void user_space_gains_nothing(uint64_t seed)
{
    struct sf_facts f = random_facts();
    int8_t asked[SF_MIT_NR];
    struct sf_decision out[SF_MIT_NR];

    f.lfence_thunk = false;
    memset(asked, -1, sizeof(asked));
    sf_decide_mitigations(&f, asked, out);

#define ALWAYS(m)     (out[SF_MIT_ ## m].mode == SF_MODE_on)
#define AGAINST_PV(m) \
    (ALWAYS(m) || (!f.pv32 && out[SF_MIT_ ## m].mode == SF_MODE_from_user))

    /* Indirect branches. */
    if ( f.has_ibrs && (f.bug_rsba || f.cet || !f.built_thunk) )
        CHECK(ALWAYS(ibrs));
    else if ( f.built_thunk && !f.cet )
        CHECK(ALWAYS(thunk));

    /* Returns. */
    if ( f.bug_returns && f.has_ibpb )
        CHECK(ALWAYS(ibpb_entry_hvm) && AGAINST_PV(ibpb_entry_pv) &&
              ALWAYS(rsb_hvm) && AGAINST_PV(rsb_pv));
    CHECK(AGAINST_PV(rsb_pv) || (f.smep_guards_rsb && !f.pv32));
    CHECK(ALWAYS(rsb_hvm) || !f.narrow_rsb);

    /* Sampling. */
    CHECK(!f.bug_meltdown || (ALWAYS(xpti_hwdom) && ALWAYS(xpti_domu)));
    CHECK(!f.bug_mds || !f.has_md_clear ||
          (ALWAYS(verw_pv) && out[SF_MIT_verw_hvm].mode == SF_MODE_on_demand));
}

static void command_line_wins(uint64_t seed)
{
    struct sf_facts facts = random_facts();
    int8_t asked[SF_MIT_NR];
    struct sf_decision out[SF_MIT_NR];

    for ( unsigned int m = 0; m < SF_MIT_NR; m++ )
        asked[m] = (int)random_below(3) - 1;
    asked[SF_MIT_ibpb_foreign] = -1; /* It has no option of its own. */

    sf_decide_mitigations(&facts, asked, out);

    for ( unsigned int m = 0; m < SF_MIT_NR; m++ )
    {
        bool available = is_available(m, &facts);

        CHECK(strlen(out[m].why));
        if ( asked[m] > 0 )
            CHECK(out[m].mode == (available ? SF_MODE_on : SF_MODE_refused));
        else if ( !asked[m] || !available )
            CHECK(out[m].mode == SF_MODE_off);
        else
            CHECK(out[m].mode != SF_MODE_refused);

        /* That entry code would fault on an XPTI root. */
        if ( ALWAYS(xpti_hwdom) || ALWAYS(xpti_domu) )
            CHECK(out[m].mode != SF_MODE_from_user);
    }

    if ( !asked[SF_MIT_ibpb_switch] )
        CHECK(out[SF_MIT_ibpb_foreign].mode == SF_MODE_off &&
              out[SF_MIT_ibpb_entry_pv].mode != SF_MODE_from_user);
    if ( ALWAYS(ibpb_entry_pv) && asked[SF_MIT_rsb_pv] )
        CHECK(ALWAYS(rsb_pv));

    /* As on stock Xen, whoever chooses a thunk gets IBRS with it. */
    if ( asked[SF_MIT_thunk] >= 0 && asked[SF_MIT_ibrs] && facts.has_ibrs )
        CHECK(out[SF_MIT_ibrs].mode == SF_MODE_on);
}

static void siblings_stay_apart(uint64_t seed)
{
    const struct sf_smt_facts facts = {
        .siblings = !one_in(4),
        .symmetric = one_in(2),
        .smt = one_in(2) ? -1 : 1,
        .whole_cores = (int)random_below(3) - 1,
    };
    struct sf_smt_decision decision = sf_decide_smt(&facts);

    CHECK(strlen(decision.why));
    CHECK((decision.mode == SF_SMT_none) == !facts.siblings);
    CHECK((decision.mode == SF_SMT_core_sched) ==
          (facts.siblings && facts.symmetric && facts.whole_cores));
    CHECK(decision.mode != (facts.smt > 0 ? SF_SMT_park : SF_SMT_shared));
}

const struct property properties[] = {
    { "defaults-by-cpu", defaults_by_cpu },
    { "user-space-gains-nothing", user_space_gains_nothing },
    { "command-line-wins", command_line_wins },
    { "siblings-stay-apart", siblings_stay_apart },
    {}
};
