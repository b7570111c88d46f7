/* SPDX-License-Identifier: MIT */
/* What the backend's own threads have for the host, which only the host's thread may call. */
#ifndef TRACEFS_NOTICES_H
#define TRACEFS_NOTICES_H

#include <pthread.h>
#include <tapline/record.h>

/* A side record that the kernel could not write, or with no kind, an alert. */
struct notice {
	struct notice *next;
	union {
		struct tapline_record record;
		struct tapline_comm comm;
		struct tapline_mapping mapping;
	};
	char text[];
};

/* A zeroed one is empty. */
struct notices {
	pthread_mutex_t lock;
	struct notice *alerts, *records;
	_Atomic uint64_t untraced;
};

/* Alerts the user to something that may have gone untraced. */
void notices_tell(struct notices *notices, const char *message);
/* The same for something that did, which is counted. */
TAPLINE_PRINTF(2, 3) void notices_alert(struct notices *notices, const char *format, ...);
/* Both records get the present time. */
void notices_add_exec(struct notices *notices, int32_t pid, const char *comm);
void notices_add_mapping(struct notices *notices, const struct tapline_mapping *mapping);

void notices_show_alerts(struct notices *notices, const struct tapline_host *host);
/* Moves the records to the end of a list. Release each with free(). */
void notices_take_records(struct notices *notices, struct notice **list);
void notices_free(struct notice *list);

#endif
