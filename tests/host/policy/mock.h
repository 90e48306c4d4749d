/* SPDX-License-Identifier: GPL-2.0-only */
/* What policy.c needs of Xen, on a machine of one core. */
#ifndef POLICY_MOCK_H
#define POLICY_MOCK_H

#include "xen-basics.h"

#define CONFIG_SECRET_FREE 1
#define IS_ENABLED(option) false
#define __init
#define __initconst
#define __initdata
#define __read_mostly
#define smp_rmb() ((void)0)
#define smp_wmb() ((void)0)
#define arch_fetch_and_add __sync_fetch_and_add
#define local_irq_is_enabled() false
#define printk(...)    ((void)snprintf(NULL, 0, __VA_ARGS__))
#define panic(...)     BUG()
#define warning_add(s) ((void)0)
#define sf_status_note(...) ((void)0)

#define MAX_THREADS 2
extern unsigned int nr_threads, this_thread;

#define DECLARE_PER_CPU(type, name) extern type per_cpu_ ## name[MAX_THREADS]
#define DEFINE_PER_CPU(type, name)  type per_cpu_ ## name[MAX_THREADS]
#define per_cpu(name, cpu)          (per_cpu_ ## name[cpu])
#define smp_processor_id()          this_thread
#define this_cpu(name)              per_cpu(name, this_thread)

/* Every mask is the whole core. */
#define for_each_online_cpu(cpu) for ( (cpu) = 0; (cpu) < nr_threads; (cpu)++ )
#define for_each_cpu(cpu, mask)  for_each_online_cpu(cpu)
#define cpumask_weight(mask)     ACCESS_ONCE(nr_threads)
#define cpumask_first(mask)      0

/* The SMT set-up is left to the boot tests. */
#define INVALID_CUID 0
static const struct { int compute_unit_id; } cpu_data[MAX_THREADS];
extern int8_t opt_smt;
#define pv_shim                        false
#define cpu_down(cpu)                  0
#define sched_whole_cores_requested()  (-1)
#define sched_default_to_whole_cores() ((void)0)

/* A Skylake with all its microcode updates. */
enum {
    X86_BUG_IBPB_NO_RET, X86_FEATURE_IBRS, X86_FEATURE_IBPB,
    X86_FEATURE_IBRSB, X86_FEATURE_MD_CLEAR, X86_FEATURE_L1D_FLUSH,
    X86_FEATURE_XSAVE,
};
#define X86_VENDOR_INTEL 1
static const struct { int x86_vendor; } boot_cpu_data = { X86_VENDOR_INTEL };
#define opt_pv32                     false
#define boot_cpu_has(feature)        ((feature) >= X86_FEATURE_IBRSB)
#define setup_force_cpu_cap(feature) ((void)0)
#define cpu_has_eibrs                false
#define cpu_has_skip_l1dfl           false
#define read_cr4()                   0
#define X86_CR4_CET                  1

enum { MSR_PRED_CMD, MSR_FLUSH_CMD };
#define PRED_CMD_IBPB 1
#define FLUSH_CMD_L1D 1
void wrmsrl(unsigned int msr, uint64_t value);

extern unsigned int rsb_overwrites;
asm ( ".macro DO_OVERWRITE_RSB; incl rsb_overwrites(%rip); .endm" );

#define SCF_verw 8
struct cpu_info {
    uint8_t spec_ctrl_flags;
};
struct cpu_info *get_cpu_info(void);
extern int8_t opt_ibpb_ctxt_switch;

#define SYS_STATE_active 1
#define system_state     SYS_STATE_active
#define MAX_VIRT_CPUS    8192

struct domain {
    bool idle, privileged;
    struct {
        uint64_t serial;
        uint8_t spec_ctrl_flags;
    } arch;
};

struct vcpu {
    struct domain *domain;
    int vcpu_id;
    bool user_mode, nested;
    struct {
        unsigned int ibpb_cpu;
    } arch;
};

#define PGC_count_mask     0xff
#define page_get_owner(pg) ((pg)->owner)
struct page_info {
    unsigned long count_info;
    struct domain *owner;
};

/* While idle is lazy, it is current but the last vCPU stays loaded. */
extern struct vcpu *loaded[MAX_THREADS], *lazy[MAX_THREADS];
#define sf_loaded_vcpu()               loaded[this_thread]
#define current                        (lazy[this_thread] ?: sf_loaded_vcpu())
#define is_idle_domain(d)              ((d)->idle)
#define is_idle_vcpu(v)                is_idle_domain((v)->domain)
#define sf_is_trusted(d)               ((d)->idle || (d)->privileged)
#define hvm_get_cpl(v)                 ((v)->user_mode ? 3 : 0)
#define nestedhvm_enabled(d)           true
#define nestedhvm_vcpu_in_guestmode(v) ((v)->nested)

#endif /* POLICY_MOCK_H */
