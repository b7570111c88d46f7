/* SPDX-License-Identifier: MIT */
/*
 * What all plugins share. A plugin is a shared object that exports one function, tapline_plugins(),
 * and links nothing of tapline.
 *
 * Rules of the whole SDK:
 * - A structure that starts with `size` holds its own sizeof there and grows only at the end.
 *   Zero means "none" or "the default". Test a member added after ABI 1 with TAPLINE_HAS().
 * - An array holds pointers, or comes with its stride: step through it with TAPLINE_AT().
 * - A pointer is borrowed until the call returns, unless its comment says otherwise.
 * - Skip a record of an unknown kind. Refuse an unknown operation.
 * - The host calls an instance from one thread. A plugin never prints to the terminal on its own,
 *   never exits and installs no signal handler.
 */
#ifndef TAPLINE_PLUGIN_H
#define TAPLINE_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tapline/error.h>

#define TAPLINE_ABI_VERSION 1

#define TAPLINE_HAS(pointer, member)                                                               \
	((pointer)->size >= offsetof(__typeof__(*(pointer)), member) + sizeof((pointer)->member))
#define TAPLINE_AT(array, stride, index)                                                           \
	((__typeof__(*(array)) *)((const char *)(array) + (size_t)(stride) * (index)))

enum tapline_plugin_kind {
	TAPLINE_PLUGIN_ARCH = 1,
	TAPLINE_PLUGIN_BACKEND = 2,
	TAPLINE_PLUGIN_OUTPUT = 3,
};

enum tapline_option_type {
	TAPLINE_OPTION_TEXT = 0,
	TAPLINE_OPTION_NUMBER = 1, /* not negative; may end in K, M or G (powers of 1024) */
	TAPLINE_OPTION_SWITCH = 2, /* yes/no, on/off, true/false or 1/0 */
	TAPLINE_OPTION_CHOICE = 3, /* one of `choices` */
};

/* A key of the plugin's INI section, [KIND.NAME]. The host checks values before create(). */
struct tapline_option {
	uint32_t size;
	uint32_t type; /* enum tapline_option_type */
	const char *key;
	const char *default_value; /* NULL: unset */
	const char *help;          /* one line */
	const char *choices;       /* such as "auto|always|never" */
};

struct tapline_arch;
struct tapline_value;

enum tapline_style {
	TAPLINE_STYLE_PLAIN = 0,    /* for programs: numbers as numbers, a string's own bytes */
	TAPLINE_STYLE_READABLE = 1, /* for people: labels; strings quoted and safe on a terminal */
};

/* Services of the host. Each instance has its own table, which lives until destroy() returns. */
struct tapline_host {
	uint32_t size;
	const char *version;

	/* A declared option, or NULL if it is unset. The text lives as long as this table. */
	const char *(*option_text)(const struct tapline_host *host, const char *key);
	/* A declared number; 0 or 1 for a switch; the position of a choice. 0 if unset. */
	uint64_t (*option_number)(const struct tapline_host *host, const char *key);

	void (*warn)(const struct tapline_host *host, const char *message);
	/* Cheap to call often. It is shown on a terminal, and only if the work takes long. */
	void (*progress)(const struct tapline_host *host, const char *what, uint64_t done,
	                 uint64_t total);
	/* Whether the user has asked to stop: long work should end early. */
	bool (*interrupted)(const struct tapline_host *host);

	/* The architecture that `uname -m` calls so, or NULL. It lives as long as this table. */
	const struct tapline_arch *(*find_arch)(const struct tapline_host *host,
	                                        const char *machine_name);

	/* Both work as snprintf does: they return the whole length, and write what fits. */
	size_t (*format_value)(const struct tapline_host *host, const struct tapline_value *value,
	                       uint32_t style, char *buffer, size_t capacity);
	/* Makes any bytes safe to show: controls and invalid UTF-8 become backslash escapes. */
	size_t (*escape_text)(const struct tapline_host *host, const char *text, size_t length,
	                      char *buffer, size_t capacity);

	/* A warning that part of what was asked for is not traced. It is shown even with -q. */
	void (*alert)(const struct tapline_host *host, const char *message);
};

/* The first member of each descriptor. It never grows. Descriptors are static data. */
struct tapline_plugin {
	uint32_t size; /* of the whole descriptor */
	uint16_t kind; /* enum tapline_plugin_kind */
	uint16_t abi_version;
	const char *name;
	const char *summary;                         /* one line */
	const struct tapline_option *const *options; /* ends with NULL; may be NULL */

	/* Optional. create() must need no privilege and change nothing on the system. */
	int (*create)(const struct tapline_host *host, void **instance,
	              struct tapline_error *error);
	void (*destroy)(void *instance);
};

/* Opens the initialiser of a descriptor's first member. */
#define TAPLINE_DESCRIBE(type, plugin_kind)                                                        \
	.size = sizeof(type), .kind = (plugin_kind), .abi_version = TAPLINE_ABI_VERSION

#ifdef __cplusplus
extern "C" {
#endif

/* The one exported symbol. Returns a static list that ends with NULL. */
__attribute__((visibility("default"))) const struct tapline_plugin *const *tapline_plugins(void);

#ifdef __cplusplus
}
#endif

#endif
