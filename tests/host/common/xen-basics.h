/* SPDX-License-Identifier: GPL-2.0-only */
/* The few Xen primitives that any hypervisor file needs to build on the host. */
#ifndef XEN_BASICS_H
#define XEN_BASICS_H

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xen/typesafe.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;
typedef bool bool_t;
typedef unsigned long paddr_t;

TYPE_SAFE(unsigned long, mfn);
TYPE_SAFE(unsigned long, gfn);

#define BITS_PER_LONG 64
#define INVALID_MFN   _mfn(~0UL)
#define INVALID_GFN   _gfn(~0UL)
#define INVALID_PADDR (~0UL)
#define PRI_mfn       "05lx"
#define mfn_eq(a, b)  (mfn_x(a) == mfn_x(b))
#define gfn_eq(a, b)  (gfn_x(a) == gfn_x(b))

#define always_inline   inline
#define noinline        __attribute__((__noinline__))
#define likely(x)       (!!(x))
#define unlikely(x)     (!!(x))
#define ARRAY_SIZE(a)   (sizeof(a) / sizeof(*(a)))
#define ACCESS_ONCE(x)  (*(volatile typeof(x) *)&(x))
#define BUILD_BUG_ON(x) _Static_assert(!(x), #x)
#define MASK_EXTR(v, m) (((v) & (m)) >> __builtin_ctzl(m))
#define GB(n)           ((n) * (1UL << 30))
#define PFN_DOWN(addr)  ((addr) >> PAGE_SHIFT)
#define read_atomic(p)  ACCESS_ONCE(*(p))
#define cmpxchg         __sync_val_compare_and_swap

/* Xen's own checks.  A test may expect one to fire: see property.h. */
_Noreturn void xen_bug(const char *file, int line, const char *condition);

#define BUG()                xen_bug(__FILE__, __LINE__, "BUG")
#define BUG_ON(x)            ((x) ? xen_bug(__FILE__, __LINE__, #x) : (void)0)
#define ASSERT(x)            ((x) ? (void)0 : xen_bug(__FILE__, __LINE__, #x))
#define ASSERT_UNREACHABLE() BUG()

#define gprintk(...)  ((void)0)
#define gdprintk(...) ((void)0)
#define perfc_incr(x) ((void)0)

#endif /* XEN_BASICS_H */
