/* SPDX-License-Identifier: GPL-2.0-only */
/* What this directory has to know about the version of Xen around it. */
#ifndef __X86_SF_COMPAT_H__
#define __X86_SF_COMPAT_H__

#include <public/xen-compat.h>

#if __XEN_LATEST_INTERFACE_VERSION__ == 0x00040e00 /* Xen 4.14 */

/* The compiler decides which functions may be called indirectly. */
#define cf_check

#define FUNC(name) ENTRY(name)
#define END(name)

#define bitmap_for_each for_each_set_bit

#define GUEST_AREA_PAGES 0

#define guest_pks_enabled(v) false

#define io_request(v, vio)   ((vio)->io_req)
#define io_completes(v, vio) ((vio)->io_completion != HVMIO_no_completion)
#define hvmemul_mmio_cache_wipe(vio) \
    memset((vio)->mmio_cache, 0, sizeof((vio)->mmio_cache))

#define xen_va_to_mfn(ptr) l1e_get_mfn(*virt_to_xen_l1e((unsigned long)(ptr)))

#define hypfs_data_handle_t XEN_GUEST_HANDLE_PARAM(void)
#define HYPFS_COMMAND_INIT(var, name, size) \
    HYPFS_VARSIZE_INIT(var, XEN_HYPFS_TYPE_STRING, name, size)
#define hypfs_set_writer(leaf, func) ((leaf)->e.write = (func))

#elif !defined(__ASSEMBLY__) /* Xen 4.20 */

#include <asm/prot-key.h>

/* A vCPU's runstate and time areas, and one more while either is replaced. */
#define GUEST_AREA_PAGES 3

#define io_request(v, vio)   (vcpu_io(v)->req)
#define io_completes(v, vio) (vcpu_io(v)->completion != VIO_no_completion)

/* Walking Xen's page tables takes boot mappings, and asks about them too. */
#define xen_va_to_mfn(ptr) \
    (is_boot_mapping(ptr) ? l1e_get_mfn(*boot_pte(ptr)) : vmap_to_mfn(ptr))

#define hypfs_data_handle_t XEN_GUEST_HANDLE_PARAM(const_void)
#define HYPFS_COMMAND_INIT(var, name, size) \
    HYPFS_VARSIZE_INIT(var, XEN_HYPFS_TYPE_STRING, name, size, NULL)
#define hypfs_set_writer(leaf, func) do {   \
    static struct hypfs_funcs funcs;        \
                                            \
    funcs = hypfs_leaf_ro_funcs;            \
    funcs.write = (func);                   \
    (leaf)->e.funcs = &funcs;               \
} while ( false )

/* The rest only changed names. */
#define find_first_set_bit(x)   ((unsigned int)__builtin_ctzl(x))
#define l1e_read_atomic(pl1e)   l1e_read(pl1e)
#define l3e_to_l2e(l3e)         ((l2_pgentry_t *)__va(l3e_get_paddr(l3e)))
#define l4e_read_atomic(pl4e)   l4e_read(pl4e)
#define read_pkru()             rdpkru()
#define read_pkru_ad(pkru, key) (((pkru) >> ((key) * PKEY_WIDTH)) & PKEY_AD)
#define read_pkru_wd(pkru, key) (((pkru) >> ((key) * PKEY_WIDTH)) & PKEY_WD)
#define spec_ctrl_flags         scf
#define wrfsbase(base)          write_fs_base(base)
#define wrgsbase(base)          write_gs_base(base)
#define wrgsshadow(base)        write_gs_shadow(base)
#define xen_virt_end            ((unsigned long)__2M_rwdata_end)

#endif

#endif /* __X86_SF_COMPAT_H__ */
