/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * "introspect COMMAND DOMID GFN COUNT [OTHER]" acts on COUNT pages of a guest
 * that runs tests/guests/watched.c.  It prints "ready" when the guest may go
 * on, and then what it saw.
 *
 *   page      pages them out, and back in on request
 *   monitor   reports a write to LSTAR, and answers a request in %r12
 *   access    write-protects them, and lets each first write through
 *   altp2m    switches to a view with the second in place of the first
 *   share     shares them with the same pages of domain OTHER
 *   fork      forks the guest, and compares the fork's pages
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <xenctrl.h>
#include <xenevtchn.h>
#include <xenforeignmemory.h>
#include <xen/vm_event.h>

#include "domain.h"

#define MSR_LSTAR        0xc0000082
#define HYPERCALL_LENGTH 3

#define TRY(call) ((call) < 0 ? err(1, "%s", #call) : (void)0)

static xc_interface *xen;
static xenforeignmemory_handle *memory;
static xenevtchn_handle *events;
static uint32_t domid, other;
static xen_pfn_t first, count;

static vm_event_back_ring_t ring;
static int port;

static void *map(uint32_t domain, xen_pfn_t gfn, int protection)
{
    void *page = xenforeignmemory_map(memory, domain, protection, 1, &gfn, NULL);

    if ( !page )
        err(1, "cannot map %#lx of domain %u", gfn, domain);
    return page;
}

static void read_page(uint32_t domain, xen_pfn_t gfn, void *data)
{
    void *page = map(domain, gfn, PROT_READ);

    memcpy(data, page, XC_PAGE_SIZE);
    xenforeignmemory_unmap(memory, page, 1);
}

static void connect_ring(vm_event_sring_t *page, uint32_t remote_port)
{
    if ( !page )
        err(1, "cannot get a ring");
    SHARED_RING_INIT(page);
    BACK_RING_INIT(&ring, page, XC_PAGE_SIZE);
    TRY(port = xenevtchn_bind_interdomain(events, domid, remote_port));
}

static void connect_monitor(void)
{
    uint32_t remote_port;
    void *page = xc_monitor_enable(xen, domid, &remote_port);

    connect_ring(page, remote_port);
}

static vm_event_request_t next_request(void)
{
    vm_event_request_t request;

    while ( !RING_HAS_UNCONSUMED_REQUESTS(&ring) )
        TRY(xenevtchn_unmask(events, xenevtchn_pending(events)));

    xen_rmb();
    request = *RING_GET_REQUEST(&ring, ring.req_cons);
    ring.req_cons++;
    return request;
}

static void respond(vm_event_response_t *response, uint32_t flags)
{
    response->flags = (response->flags & VM_EVENT_FLAG_VCPU_PAUSED) | flags;
    *RING_GET_RESPONSE(&ring, ring.rsp_prod_pvt) = *response;
    ring.rsp_prod_pvt++;
    RING_PUSH_RESPONSES(&ring);
    TRY(xenevtchn_notify(events, port));
}

static void do_page(void)
{
    char (*saved)[XC_PAGE_SIZE] = aligned_alloc(XC_PAGE_SIZE,
                                                count * XC_PAGE_SIZE);
    unsigned int own = 0, foreign = 0;
    uint32_t remote_port;
    uint64_t ring_gfn;
    void *page;

    TRY(xc_hvm_param_get(xen, domid, HVM_PARAM_PAGING_RING_PFN, &ring_gfn));
    page = map(domid, ring_gfn, PROT_READ | PROT_WRITE);
    TRY(xc_mem_paging_enable(xen, domid, &remote_port));
    connect_ring(page, remote_port);

    for ( xen_pfn_t i = 0; i < count; i++ )
    {
        read_page(domid, first + i, saved[i]);
        TRY(xc_mem_paging_nominate(xen, domid, first + i));
        TRY(xc_mem_paging_evict(xen, domid, first + i));
    }
    puts("ready");

    while ( own + foreign < count )
    {
        vm_event_request_t request = next_request();
        xen_pfn_t gfn = request.u.mem_paging.gfn;

        TRY(xc_mem_paging_load(xen, domid, gfn, saved[gfn - first]));
        ++*(request.flags & VM_EVENT_FLAG_FOREIGN ? &foreign : &own);
        respond(&request, 0);
    }

    TRY(xc_mem_paging_disable(xen, domid));
    free(saved);
    printf("own %u foreign %u\n", own, foreign);
}

static void do_monitor(void)
{
    vm_event_request_t request;

    connect_monitor();
    TRY(xc_monitor_mov_to_msr(xen, domid, MSR_LSTAR, true, false));
    TRY(xc_monitor_guest_request(xen, domid, true, true, false));
    puts("ready");

    request = next_request();
    printf("MSR %#lx = %#lx\n", request.u.mov_to_msr.msr,
           request.u.mov_to_msr.new_value);
    respond(&request, 0);

    request = next_request();
    printf("r12 %lu\n", request.data.regs.x86.r12++);
    request.data.regs.x86.rip += HYPERCALL_LENGTH;
    respond(&request, VM_EVENT_FLAG_SET_REGISTERS);
}

static void do_access(void)
{
    connect_monitor();
    TRY(xc_set_mem_access(xen, domid, XENMEM_access_r, first, count));
    puts("ready");

    for ( xen_pfn_t i = 0; i < count; i++ )
    {
        vm_event_request_t request = next_request();

        if ( request.u.mem_access.gfn != first + i ||
             !(request.u.mem_access.flags & MEM_ACCESS_W) )
            errx(1, "unexpected access to %#lx", request.u.mem_access.gfn);
        TRY(xc_set_mem_access(xen, domid, XENMEM_access_rwx, first + i, 1));
        respond(&request, i % 2 ? VM_EVENT_FLAG_EMULATE : 0);
    }
    printf("%lu writes\n", count);
}

static void do_altp2m(void)
{
    uint16_t view;

    TRY(xc_altp2m_set_domain_state(xen, domid, true));
    TRY(xc_altp2m_create_view(xen, domid, XENMEM_access_rwx, &view));
    TRY(xc_altp2m_change_gfn(xen, domid, view, first, first + 1));
    TRY(xc_altp2m_switch_to_view(xen, domid, view));
    puts("ready");
}

static void do_share(void)
{
    TRY(xc_memshr_control(xen, domid, true));
    TRY(xc_memshr_control(xen, other, true));
    TRY(xc_domain_pause(xen, domid));
    TRY(xc_domain_pause(xen, other));
    TRY(xc_memshr_range_share(xen, domid, other, first, first + count - 1));
    TRY(xc_domain_unpause(xen, other));
    TRY(xc_domain_unpause(xen, domid));
    printf("ready\n%ld pages saved\n", xc_sharing_freed_pages(xen));
}

static void do_fork(void)
{
    struct xen_domctl_createdomain config = {
        .flags = XEN_DOMCTL_CDF_hvm | XEN_DOMCTL_CDF_hap,
        .max_vcpus = 1, .max_evtchn_port = 1023,
        .max_grant_frames = 1, .max_maptrack_frames = 1,
        GRANT_OPTIONS
        .arch.emulation_flags = XEN_X86_EMU_LAPIC,
    };
    char parent[XC_PAGE_SIZE], child[XC_PAGE_SIZE];
    unsigned int same = 0;
    uint32_t fork = 0;

    TRY(xc_domain_create(xen, &fork, &config));
    TRY(xc_memshr_fork(xen, domid, fork, false, false));
    for ( xen_pfn_t gfn = first; gfn < first + count; gfn++ )
    {
        read_page(domid, gfn, parent);
        xenforeignmemory_unmap(memory, map(fork, gfn, PROT_WRITE), 1);
        read_page(fork, gfn, child);
        same += !memcmp(parent, child, XC_PAGE_SIZE);
    }
    TRY(xc_domain_destroy(xen, fork));
    printf("ready\n%u pages inherited\n", same);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } commands[] = {
        { "page", do_page }, { "monitor", do_monitor }, { "access", do_access },
        { "altp2m", do_altp2m }, { "share", do_share }, { "fork", do_fork },
    };

    if ( argc < 5 )
        errx(2, "usage: introspect COMMAND DOMID GFN COUNT [OTHER]");
    domid = atoi(argv[2]);
    first = atol(argv[3]);
    count = atol(argv[4]);
    other = argc > 5 ? atoi(argv[5]) : 0;

    setlinebuf(stdout);
    xen = xc_interface_open(NULL, NULL, 0);
    memory = xenforeignmemory_open(NULL, 0);
    events = xenevtchn_open(NULL, 0);
    if ( !xen || !memory || !events )
        err(1, "cannot reach Xen");

    for ( size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++ )
        if ( !strcmp(argv[1], commands[i].name) )
        {
            commands[i].run();
            return 0;
        }
    errx(2, "no command '%s'", argv[1]);
}
