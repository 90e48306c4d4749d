/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes Xen run out of memory, at each page that an operation allocates.
 *
 * An empty domain claims all free memory but N pages.  "starve OPERATION..."
 * tries each operation on a fresh domain with N = 0, 1, 2 and so on until it
 * works, and prints N.  "starve hold" leaves no page free, and prints the ID of
 * the domain that has the claim.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <xenctrl.h>
#include <xen/hvm/save.h>

#include "domain.h"

#define PV      0
#define SHADOW  XEN_DOMCTL_CDF_hvm
#define HAP     (XEN_DOMCTL_CDF_hvm | XEN_DOMCTL_CDF_hap)

#define VCPUS        2
#define GRANT_FRAMES 4
#define RING_GFN     1
#define MOST_PAGES   2000
#define NO_DOMAIN    0

static xc_interface *xen;
static uint32_t ballast, subject, flags;

static vcpu_guest_context_any_t context;
/* XCR0 twice, then an empty XSAVE area. */
static const uint64_t vectors[2 + 576 / 8] = { 3, 3 };
static uint8_t saved[1 << 16];
static int saved_size;

static int create_domain(void)
{
    struct xen_domctl_createdomain config = {
        .flags = flags, .max_vcpus = VCPUS, .max_evtchn_port = 1023,
        .max_grant_frames = GRANT_FRAMES, .max_maptrack_frames = 1,
        GRANT_OPTIONS
        .arch.emulation_flags = flags == PV ? 0 : XEN_X86_EMU_LAPIC,
    };

    return xc_domain_create(xen, &subject, &config);
}

static int create_vcpus(void)
{
    xc_domaininfo_t info;

    if ( xc_domain_max_vcpus(xen, subject, VCPUS) )
        return -1;

    /* Shadow code, in stock Xen too, gives up by crashing the domain. */
    errno = ENOMEM;
    return xc_domain_getinfolist(xen, subject, 1, &info) != 1 ||
           (info.flags & XEN_DOMINF_shutdown);
}

static int grow_grant_table(void)
{
    struct gnttab_setup_table op = { subject, GRANT_FRAMES, 0, {} };
    DECLARE_HYPERCALL_BUFFER(xen_pfn_t, list);
    int rc;

    list = xc_hypercall_buffer_alloc(xen, list, GRANT_FRAMES * sizeof(*list));
    set_xen_guest_handle(op.frame_list, list);
    rc = xc_gnttab_op(xen, GNTTABOP_setup_table, &op, sizeof(op), 1);
    xc_hypercall_buffer_free(xen, list);
    if ( !rc )
        errno = ENOMEM;

    return rc ?: op.status;
}

/* Only a vCPU that has run has any.  The caller keeps us off this one. */
static int get_registers(void)
{
    return xc_vcpu_getcontext(xen, 0, 1, &context);
}

static int set_registers(void)
{
    return xc_vcpu_setcontext(xen, subject, 0, &context);
}

static int set_vector_registers(void)
{
    struct xen_domctl op = {
        .cmd = XEN_DOMCTL_setvcpuextstate, .domain = subject,
        .u.vcpuextstate.size = sizeof(vectors),
    };
    DECLARE_HYPERCALL_BUFFER(void, buffer);
    int rc;

    buffer = xc_hypercall_buffer_alloc(xen, buffer, sizeof(vectors));
    memcpy(buffer, vectors, sizeof(vectors));
    set_xen_guest_handle(op.u.vcpuextstate.buffer, buffer);
    rc = xc_domctl(xen, &op);
    xc_hypercall_buffer_free(xen, buffer);

    return rc;
}

static int get_vector_registers(void)
{
    xc_vcpu_extstate_t state = {};

    /* The first call is for the size. */
    if ( xc_vcpu_get_extstate(xen, subject, 0, &state) )
        return -1;
    state.buffer = saved;

    return xc_vcpu_get_extstate(xen, subject, 0, &state);
}

static int save(void)
{
    saved_size = xc_domain_hvm_getcontext(xen, subject, saved, sizeof(saved));

    return saved_size < 0;
}

static int save_one(void)
{
    struct hvm_hw_lapic lapic;

    return xc_domain_hvm_getcontext_partial(xen, subject, HVM_SAVE_CODE(LAPIC),
                                            0, &lapic, sizeof(lapic));
}

static int load(void)
{
    return xc_domain_hvm_setcontext(xen, subject, saved, saved_size);
}

static int nest(void)
{
    return xc_hvm_param_set(xen, subject, HVM_PARAM_NESTEDHVM, 1);
}

static int add_ring(void)
{
    xen_pfn_t gfn = RING_GFN;

    return xc_domain_setmaxmem(xen, subject, 1024) ?:
           xc_domain_populate_physmap_exact(xen, subject, 1, 0, 0, &gfn) ?:
           xc_hvm_param_set(xen, subject, HVM_PARAM_MONITOR_RING_PFN, gfn);
}

static int monitor(void)
{
    uint32_t port;
    void *ring = xc_monitor_enable(xen, subject, &port);

    return ring ? munmap(ring, XC_PAGE_SIZE) : -1;
}

static int start_last_cpu(void)
{
    return xc_cpu_online(xen, xc_get_max_cpus(xen) - 1);
}

#define BUILT create_domain, create_vcpus

/* The last step is the one that starves. */
static const struct operation {
    const char *name;
    uint32_t flags;
    int (*steps[5])(void);
} operations[] = {
    { "pv-domain",        PV,     { create_domain } },
    { "hap-domain",       HAP,    { create_domain } },
    { "pv-vcpus",         PV,     { BUILT } },
    { "hap-vcpus",        HAP,    { BUILT } },
    { "shadow-vcpus",     SHADOW, { BUILT } },
    { "grant-table",      PV,     { BUILT, grow_grant_table } },
    { "set-vectors",      PV,     { BUILT, set_vector_registers } },
    { "get-vectors",      PV,     { BUILT, set_vector_registers,
                                    get_vector_registers } },
    { "get-registers",    HAP,    { BUILT, get_registers } },
    { "set-registers",    HAP,    { BUILT, set_registers } },
    { "save",             HAP,    { BUILT, save } },
    { "save-one",         HAP,    { BUILT, save_one } },
    { "load",             HAP,    { BUILT, save, load } },
    { "nest",             HAP,    { BUILT, nest } },
    { "monitor",          HAP,    { BUILT, add_ring, monitor } },
    { "cpu",              PV,     { start_last_cpu } },
};

static unsigned long free_pages(void)
{
    xc_physinfo_t info;

    if ( xc_physinfo(xen, &info) )
        err(1, "cannot read the free memory");

    return info.free_pages;
}

static void claim(unsigned long pages)
{
    if ( xc_domain_claim_pages(xen, ballast, pages) )
        err(1, "cannot claim %lu pages", pages);
}

/* Pages that RCU frees later would let the next try skip an allocation. */
static void wait_for_frees(unsigned long expected)
{
    for ( unsigned int i = 0; i < 100 && free_pages() < expected; i++ )
        usleep(5000);
}

static bool works_with(const struct operation *op, unsigned long pages)
{
    unsigned long before = free_pages();
    unsigned int step;
    int failed;

    flags = op->flags;
    subject = NO_DOMAIN;
    for ( step = 0; op->steps[step + 1]; step++ )
        if ( op->steps[step]() )
            err(1, "%s: step %u", op->name, step);

    claim(free_pages() - pages);
    failed = op->steps[step]();
    if ( failed && errno != ENOMEM )
        err(1, "%s, with %lu pages", op->name, pages);
    claim(0);

    if ( subject != NO_DOMAIN && xc_domain_destroy(xen, subject) )
        err(1, "%s: cannot destroy the domain", op->name);
    wait_for_frees(before);
    if ( free_pages() < before )
        warnx("%s with %lu pages kept %lu", op->name, pages,
              before - free_pages());

    return !failed;
}

static void starve(const char *name)
{
    const struct operation *op = operations;
    unsigned long pages = 0;

    while ( strcmp(op->name, name) )
        if ( ++op == operations + sizeof(operations) / sizeof(*op) )
            errx(2, "no operation \"%s\"", name);

    while ( !works_with(op, pages) )
        if ( ++pages == MOST_PAGES )
            errx(1, "%s never works", name);

    printf("%s %lu\n", name, pages);
}

int main(int argc, char **argv)
{
    /* Failures are expected, so they are not logged. */
    xentoollog_logger *quiet = (xentoollog_logger *)
        xtl_createlogger_stdiostream(stderr, XTL_CRITICAL, 0);

    if ( argc < 2 )
        errx(2, "usage: starve hold | OPERATION...");

    xen = xc_interface_open(quiet, NULL, 0);
    if ( !xen || create_domain() ||
         xc_domain_setmaxmem(xen, subject, 1UL << 31) )
        err(1, "cannot create a domain");
    ballast = subject;

    if ( !strcmp(argv[1], "hold") )
    {
        claim(free_pages());
        printf("%u\n", ballast);
        return 0;
    }

    for ( int i = 1; i < argc; i++ )
        starve(argv[i]);

    return xc_domain_destroy(xen, ballast);
}
