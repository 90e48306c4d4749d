/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Random hypercalls from two vCPUs at once.  The guest needs a third, which
 * never runs.  Most arguments are good, so that calls build on each other.
 *
 *   seed=N calls=N          the calls are shared between the vCPUs
 *   first=D peers=N         the domains that grant to and signal each other
 *   victim=D victim_frame=N a keeper, which bad arguments name
 *   shadow=1                says that a PVH guest has no nested paging
 *
 * It ends with no grant mapped, and prints how often each call worked.
 */
#include "fuzz.h"

#define CALLS_PER_ROUND 1000

static unsigned long goal;

static void play_round(void)
{
    if ( is_pv )
        setup_pv_vcpu();

    while ( calls_made() < goal )
        switch ( below(is_pv ? 16 : 10) )
        {
        case 0 ... 3: fuzz_grants(); break;
        case 4 ... 6: fuzz_events(); break;
        case 7 ... 8: fuzz_memory(); break;
        case 9:       fuzz_vcpus(); break;
        default:      fuzz_tables(); break;
        }

    unmap_grants();
}

void guest_main(void)
{
    unsigned long calls = (arg("calls", 10000) + WORKERS - 1) / WORKERS;

    for ( unsigned int cpu = 0; cpu < WORKERS; cpu++ )
        seed_vcpu(cpu, arg("seed", 0));

    setup_arena();
    if ( is_pv )
        setup_tables();
    setup_grants();
    setup_events();

    while ( goal < calls )
    {
        goal = calls - goal > CALLS_PER_ROUND ? goal + CALLS_PER_ROUND : calls;
        renew_events();
        start_cpu(1, play_round);
        play_round();
        join_cpu(1);
    }

    print_counts();
}
