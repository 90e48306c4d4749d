/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __X86_SF_POLICY_RULES_H__
#define __X86_SF_POLICY_RULES_H__

#include <xen/types.h>

/* A rule may look at the decisions which come before it. */
enum sf_mitigation {
    SF_MIT_ibrs,
    SF_MIT_thunk,
    SF_MIT_branch_harden,
    SF_MIT_xpti_hwdom,
    SF_MIT_xpti_domu,
    SF_MIT_ibpb_entry_pv,
    SF_MIT_ibpb_entry_hvm,
    SF_MIT_rsb_pv,
    SF_MIT_rsb_hvm,
    SF_MIT_ibpb_switch,
    SF_MIT_ibpb_foreign,
    SF_MIT_verw_pv,
    SF_MIT_verw_hvm,
    SF_MIT_l1d_flush,
    SF_MIT_eager_fpu,
    SF_MIT_NR
};

/* What is known about the CPU and the build. */
struct sf_facts {
    bool bug_meltdown, bug_l1tf, bug_mds, bug_bhi;
    bool bug_rsba;              /* Retpolines are not safe. */
    bool bug_returns;           /* Branch type confusion, or SRSO. */
    bool unfixed_mds, unfixed_returns; /* Suspected, with no remedy at hand. */
    bool smep_guards_rsb;       /* It stops returns to a PV guest's code. */
    bool narrow_rsb;            /* It keeps only the low 32 bits. */
    bool has_ibrs, has_eibrs, has_ibpb, has_md_clear, has_l1d_flush;
    bool outer_flushes;         /* A hypervisor below us flushes on VMEntry. */
    bool cet, pv32;             /* Xen uses or allows these. */
    bool lfence_thunk;
    bool built_thunk, built_branch_harden;
};

enum sf_mode {
    SF_MODE_off,
    SF_MODE_on,                 /* Wherever Xen has always applied it. */
    SF_MODE_on_demand,          /* Only when there is something to hide. */
    SF_MODE_from_user,          /* That, and on entry from PV user mode. */
    SF_MODE_refused,            /* Asked for, but can't be done. */
};

struct sf_decision {
    enum sf_mode mode;
    const char *why;
};

/* @asked holds the command line's settings: 0, 1, or -1 for none. */
void sf_decide_mitigations(const struct sf_facts *facts,
                           const int8_t asked[SF_MIT_NR],
                           struct sf_decision out[SF_MIT_NR]);

struct sf_smt_facts {
    bool siblings;              /* Some core has several threads online. */
    bool symmetric;             /* All cores have equally many. */
    int8_t smt;                 /* smt=, or -1. */
    int8_t whole_cores;         /* sched-gran= is not cpu, or -1. */
};

enum sf_smt_mode {
    SF_SMT_none,
    SF_SMT_core_sched,
    SF_SMT_park,
    SF_SMT_shared,              /* Siblings may run different domains. */
};

struct sf_smt_decision {
    enum sf_smt_mode mode;
    const char *why;
};

struct sf_smt_decision sf_decide_smt(const struct sf_smt_facts *facts);

#endif /* __X86_SF_POLICY_RULES_H__ */

/*
 * Local variables:
 * mode: C
 * c-file-style: "BSD"
 * c-basic-offset: 4
 * indent-tabs-mode: nil
 * End:
 */
