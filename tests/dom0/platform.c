/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Requests to Xen for which the lab's dom0 has no tool.
 *
 *   platform add-memory FIRST_MFN END_MFN NODE
 *   platform add-cpu APIC_ID
 *   platform arinc653 POOL DOMID   gives the domain's vCPU all of the time
 *   platform cpuidle               turns on ACPI's idle driver, with C1 alone
 *   platform load-crash            prints where each CPU's crash notes will be
 *   platform load-kexec
 *   platform kexec
 *
 * The kernel that is loaded says on COM1 whether it arrived whole, and halts.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xencall.h>
#include <xenctrl.h>

#define TRY(call) ((call) < 0 ? err(1, "%s", #call) : (void)0)

#define EM_X86_64     62
#define KEXEC_ADDRESS (64UL << 20)
/* Enough for Xen to need more than one page to list its pages. */
#define KERNEL_WORDS  (3 << 17)

#define STRING_(x) #x
#define STRING(x)  STRING_(x)

/* Past its first page, each word of the kernel is its own index. */
extern const char kernel[], kernel_end[];
__asm__ ( ".pushsection .rodata\n"
          "kernel: lea kernel(%rip), %rbx; lea 5f(%rip), %rsi; mov $512, %ecx\n"
          "1: cmp %rcx, (%rbx, %rcx, 8); jne 2f\n"
          "inc %ecx; cmp $" STRING(KERNEL_WORDS) ", %ecx; jb 1b\n"
          "lea 4f(%rip), %rsi\n"
          "2: mov $0x3f8, %edx; mov $16, %ecx; rep outsb\n"
          "3: cli; hlt; jmp 3b\n"
          "4: .ascii \"\\nkernel is whole\"\n"
          "5: .ascii \"\\nkernel is wrong\"\n"
          "kernel_end: .popsection" );

static xc_interface *xen;
static xencall_handle *calls;

static void add_memory(uint64_t first, uint64_t end, unsigned int node)
{
    struct xen_platform_op *op = xencall_alloc_buffer(calls, sizeof(*op));

    *op = (struct xen_platform_op){
        .cmd = XENPF_mem_hotadd, .interface_version = XENPF_INTERFACE_VERSION,
        .u.mem_add = { .spfn = first, .epfn = end, .pxm = node },
    };
    TRY(xencall1(calls, __HYPERVISOR_platform_op, (uintptr_t)op));
}

static void add_cpu(unsigned int id)
{
    struct xen_platform_op *op = xencall_alloc_buffer(calls, sizeof(*op));

    *op = (struct xen_platform_op){
        .cmd = XENPF_cpu_hotadd, .interface_version = XENPF_INTERFACE_VERSION,
        .u.cpu_add = { .apic_id = id, .acpi_id = id },
    };
    TRY(xencall1(calls, __HYPERVISOR_platform_op, (uintptr_t)op));
}

static void enable_cpuidle(void)
{
    struct xen_platform_op *op = xencall_alloc_buffer(calls, sizeof(*op));

    for ( int cpu = 0; cpu < xc_get_online_cpus(xen); cpu++ )
    {
        *op = (struct xen_platform_op){
            .cmd = XENPF_set_processor_pminfo,
            .interface_version = XENPF_INTERFACE_VERSION,
            .u.set_pminfo = { .id = cpu, .type = XEN_PM_CX },
        };
        TRY(xencall1(calls, __HYPERVISOR_platform_op, (uintptr_t)op));
    }
}

static void schedule(uint32_t pool, uint32_t domid)
{
    struct xen_sysctl_arinc653_schedule plan = {
        .major_frame = 20000000, .num_sched_entries = 1,
        .sched_entries[0].runtime = 10000000,
    };
    xc_domaininfo_t domain;

    TRY(xc_domain_getinfolist(xen, domid, 1, &domain));
    memcpy(plan.sched_entries[0].dom_handle, domain.handle,
           sizeof(domain.handle));
    TRY(xc_sched_arinc653_schedule_set(xen, pool, &plan));
}

static void load(uint8_t type, uint64_t address)
{
    const size_t size = KERNEL_WORDS * sizeof(uint64_t);
    uint64_t *image = xencall_alloc_buffer(calls, size);
    xen_kexec_segment_t segment = {
        .buf.h.p = image, .buf_size = size,
        .dest_maddr = address, .dest_size = size,
    };

    for ( unsigned int i = 0; i < KERNEL_WORDS; i++ )
        image[i] = i;
    memcpy(image, kernel, (uintptr_t)kernel_end - (uintptr_t)kernel);

    TRY(xc_kexec_load(xen, type, EM_X86_64, address, 1, &segment));
    TRY(xc_kexec_unload(xen, type));
    TRY(xc_kexec_load(xen, type, EM_X86_64, address, 1, &segment));
}

static void load_crash(void)
{
    uint64_t start, size;

    TRY(xc_kexec_get_range(xen, KEXEC_RANGE_MA_CRASH, 0, &size, &start));
    load(KEXEC_TYPE_CRASH, start);

    for ( int cpu = 0; cpu < xc_get_online_cpus(xen); cpu++ )
    {
        TRY(xc_kexec_get_range(xen, KEXEC_RANGE_MA_CPU, cpu, &size, &start));
        printf("%lu %lu\n", start, size);
    }
}

int main(int argc, char **argv)
{
    xen = xc_interface_open(NULL, NULL, 0);
    calls = xencall_open(NULL, 0);
    if ( !xen || !calls )
        err(1, "cannot reach Xen");

    if ( argc == 5 && !strcmp(argv[1], "add-memory") )
        add_memory(atol(argv[2]), atol(argv[3]), atoi(argv[4]));
    else if ( argc == 3 && !strcmp(argv[1], "add-cpu") )
        add_cpu(atoi(argv[2]));
    else if ( argc == 4 && !strcmp(argv[1], "arinc653") )
        schedule(atoi(argv[2]), atoi(argv[3]));
    else if ( argc == 2 && !strcmp(argv[1], "cpuidle") )
        enable_cpuidle();
    else if ( argc == 2 && !strcmp(argv[1], "load-crash") )
        load_crash();
    else if ( argc == 2 && !strcmp(argv[1], "load-kexec") )
        load(KEXEC_TYPE_DEFAULT, KEXEC_ADDRESS);
    else if ( argc == 2 && !strcmp(argv[1], "kexec") )
        TRY(xc_kexec_exec(xen, KEXEC_TYPE_DEFAULT));
    else
        errx(2, "see the top of platform.c for the commands");

    return 0;
}
