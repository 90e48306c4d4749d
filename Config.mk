# Pinned bases and default settings.  ./configure records your own in .config.mk.

-include .config.mk

BASE ?= 4.14

# The series' own version, which follows the base's in Xen's and the packages'.
SERIES_VERSION := sf0.1

# Each base's version, where it lies on a Debian mirror, and its SHA-256.
BASE_VERSION_4.14 := 4.14.6
BASE_PATH_4.14    := pool/main/x/xen/xen_4.14.6.orig.tar.xz
BASE_SHA256_4.14  := 6365e5435b9a18dbce3433ec27e5409d2b1a421d5f6aacfb06833f15d3d9aedd

# Debian replaces this one with each security update.  `make update-base BASE=4.20` follows it.
BASE_VERSION_4.20 := 4.20.5+48-g22126b6311
BASE_PATH_4.20    := pool/updates/main/x/xen/xen_4.20.5+48-g22126b6311.orig.tar.xz
BASE_SHA256_4.20  := 64b28e17e18cf4b8758b4d5460d04843a710587ef429cd8c724acba337c7b42f

# The Debian release that ships a base, with its updates and its toolstack.
BASE_SUITE_4.20 := trixie

# Where a base keeps what we have in xen/include/asm-x86/.
BASE_ASM_4.14 := include/asm-x86
BASE_ASM_4.20 := arch/x86/include/asm

# Where to get the base: TARBALL, else MIRROR, else apt's Debian mirror.
# FALLBACK_TARBALL is used if the mirror does not deliver.
TARBALL          ?=
MIRROR           ?=
SECURITY_MIRROR  ?=
FALLBACK_TARBALL ?=

# If Debian has replaced the pinned source, build the replacement.
FOLLOW ?= yes

# A directory of your own patches, applied on top of the series.
LOCAL_PATCHES ?=

# A Kconfig fragment of your own, applied to every variant.
KCONFIG ?=

JOBS ?= $(shell nproc)

ifndef BASE_PATH_$(BASE)
$(error BASE=$(BASE) is not a pinned base; Config.mk has $(patsubst BASE_PATH_%,%,$(filter BASE_PATH_%,$(.VARIABLES))))
endif
