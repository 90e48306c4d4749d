/* SPDX-License-Identifier: GPL-2.0-only */
/* The step from one vCPU's stack to the next.  See switch.c. */

        .file "sf/stack.S"

#include <asm/asm_defns.h>
#include <asm/page.h>

#include "compat.h"

/*
 * Neither call returns to a caller of ours.  Their shadow stack entries stay
 * until reset_stack_and_jump() unwinds the lot.
 */
FUNC(sf_switch_stack)
        /* Before anything can push them where the next vCPU would see it. */
        .irp reg, ax, bx, cx, dx, si, di, bp
        xor   %e\reg, %e\reg
        .endr
        .irp reg, 8, 9, 10, 11, 12, 13, 14, 15
        xor   %r\reg\()d, %r\reg\()d
        .endr

        GET_STACK_END(bx)
        lea   -15(%rbx), %rsp
        call  sf_switch_tables

        lea   STACK_CPUINFO_FIELD(guest_cpu_user_regs)(%rbx), %rsp
        call  sf_switch_finish
        BUG
END(sf_switch_stack)
