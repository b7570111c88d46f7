/* SPDX-License-Identifier: MIT */
/* Drives /dev/tapline without the plugin. What goes wrong ends the program, with the line. */
#ifndef TESTS_KMOD_CLIENT_H
#define TESTS_KMOD_CLIENT_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "abi.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: %s (errno %d)\n", __FILE__, __LINE__, #condition,  \
			        errno);                                                            \
			_exit(1);                                                                  \
		}                                                                                  \
	} while (0)
#define FAILS_WITH(code, call) CHECK((call) == -1 && errno == (code))

#define MAX_CPUS 64

struct client {
	int device;
	uint32_t cpu_count;
	uint32_t site_count;
	struct kmod_control *control;
	const char *rings[MAX_CPUS];
	uint64_t latest[MAX_CPUS];
	uint64_t kept[MAX_CPUS];
};

/* This process and what it starts, with stacks. */
struct kmod_configuration own_configuration(void);
void client_greet(struct client *client);
void client_open(struct client *client, struct kmod_configuration configuration);
void client_close(struct client *client);

/* A site at a function's start, with captures of each kind. It is good until the next call. */
struct kmod_site client_site(struct client *client, const char *symbol, uint32_t flags);
/* Adds and enables it. */
struct kmod_outcome client_arm(struct client *client, struct kmod_site site);
void client_call(const struct client *client, unsigned long command);

/* Checks each record's frame and, if asked, that its values are those of client_site(). */
void client_drain(struct client *client, bool check_values);
uint64_t client_kept(const struct client *client);
uint64_t client_lost(const struct client *client);

/* Each is one call of vfs_read(). */
void make_reads(unsigned long count);

#endif
