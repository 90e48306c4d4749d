/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeping console text, which quotes guests, out of the global tier. */
#ifndef __XEN_SF_CONSOLE_H__
#define __XEN_SF_CONSOLE_H__

#include <xen/types.h>

#define CONSOLE_LINE_SIZE 1024

/* Append to the ring.  Needs the console lock. */
void conring_append(const char *str, size_t len);

#ifdef CONFIG_SECRET_FREE

void sf_console_hide(char *ring, unsigned int size, int serial_handle);

/* Where to format a line: @global until there is a better place. */
char *sf_console_line(char *global);
void sf_console_line_done(char *line, int len);

/* Reach the ring from @ptr up to the end of that page. */
char *sf_console_map(char *ptr);
void sf_console_unmap(const char *ptr);

/* Hold text back if the ring is off limits here.  Needs the console lock. */
bool sf_console_stage(const char *str, size_t len);
void sf_console_drain(void);

/* The host is going down, and what it has to say matters more. */
void sf_console_crash(void);
bool sf_is_crashing(void);

#else

static inline void sf_console_hide(char *ring, unsigned int size,
                                   int serial_handle) {}
static inline char *sf_console_line(char *global) { return global; }
static inline void sf_console_line_done(char *line, int len) {}
static inline char *sf_console_map(char *ptr) { return ptr; }
static inline void sf_console_unmap(const char *ptr) {}
static inline bool sf_console_stage(const char *str, size_t len)
{
    return false;
}
static inline void sf_console_drain(void) {}
static inline void sf_console_crash(void) {}

#endif /* CONFIG_SECRET_FREE */

#endif /* __XEN_SF_CONSOLE_H__ */
