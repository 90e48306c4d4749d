/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the files of this directory only. */
#ifndef __X86_SF_PRIVATE_H__
#define __X86_SF_PRIVATE_H__

#include <xen/sched.h>
#include <xen/sf-console.h>
#include <asm/flushtlb.h>
#include <asm/sf.h>

#include "compat.h"
#include "mapcache.h"

/* Software bits of the PTEs of the global tier... */
#define PTE_GLOBAL_P2M  _PAGE_AVAIL1

/* ...and of the private ones. */
#define PTE_OWNED       _PAGE_AVAIL0    /* The frame goes with the mapping. */
#define PTE_MORE        _PAGE_AVAIL1    /* The object continues. */
#define PTE_GRANT       _PAGE_AVAIL2    /* Anybody may open a window on it. */

/*
 * State at the same address in every vCPU.  It follows the page tables that
 * are loaded, which 'current' doesn't: during a context switch, in lazy idle
 * and while dom0 is being built, the two differ.
 */
struct sf_local {
    struct sf_mapcache mapcache;
    struct vcpu *vcpu;
    unsigned long decode_state[16];
    char console_line[CONSOLE_LINE_SIZE];
};

#define sf_local()       ((struct sf_local *)SF_LOCAL_START)
#define sf_loaded_vcpu() (sf_local()->vcpu)
#define sf_mapcache()    (&sf_local()->mapcache)
#define sf_self_map()    ((l1_pgentry_t *)SF_SELF_MAP_START)

/* Does every CPU run on some vCPU's page tables yet? */
extern bool sf_ready;

/* May @d's vCPUs handle everybody's secrets? */
static inline bool sf_is_trusted(const struct domain *d)
{
    return is_idle_domain(d) || is_control_domain(d) || is_hardware_domain(d);
}

static inline void sf_flush_page(const void *va)
{
    if ( unlikely(read_cr4() & X86_CR4_PCIDE) )
        flush_tlb_one_local(va);
    else
        asm volatile ( "invlpg %0" :: "m" (*(const char *)va) : "memory" );
}

/* options.c */
extern bool opt_sf_global_p2m;
extern unsigned int opt_sf_mapcache_entries;

/* map.c */
void *sf_boot_map(mfn_t mfn);
void sf_boot_unmap(const void *ptr);

/* area.c */
struct sf_area {
    l1_pgentry_t *l1;
    struct sf_space *space;
};

/* Chunks are never freed, so looking up a live area takes no lock. */
#define AREAS_PER_CHUNK L2_PAGETABLE_ENTRIES
extern struct sf_area *sf_area_chunks[];

static inline struct sf_area *sf_area(unsigned int index)
{
    struct sf_area *chunk = sf_area_chunks[index / AREAS_PER_CHUNK];

    return chunk ? &chunk[index % AREAS_PER_CHUNK] : NULL;
}

void *sf_alloc_table(const struct domain *d);
struct page_info *sf_alloc_frame(struct domain *d, unsigned int memflags,
                                 bool shared);
void sf_free_frame(l1_pgentry_t pte);
int sf_space_create(struct sf_space *space, struct domain *d, struct vcpu *v,
                    unsigned int nr_pages);
void sf_space_destroy(struct sf_space *space);

static inline unsigned int sf_area_index(unsigned long va)
{
    return (va - SF_VIRT_START) >> L2_PAGETABLE_SHIFT;
}

/* root.c */
int sf_root_create(struct vcpu *v);
void sf_root_destroy(struct vcpu *v);

/* window.c */
extern atomic_t sf_violations;

void sf_window_init(void);
void sf_window_finish(void);
void sf_wipe_stack(void);
struct sf_windows *sf_window_alloc(const struct domain *d);
void sf_window_free(struct sf_windows *windows);
void sf_window_adopt(struct sf_windows *windows);
bool sf_window_is_open(unsigned int cpu);

/* policy.c */
void sf_policy_leave_nested(void);

/* event.c */
void sf_event_init(void);

#endif /* __X86_SF_PRIVATE_H__ */
