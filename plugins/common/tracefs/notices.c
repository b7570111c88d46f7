/* SPDX-License-Identifier: MIT */
#include "common/tracefs/notices.h"

#include <stdlib.h>
#include <string.h>

#include "common/tracefs/support.h"

static struct notice *make(const char *text)
{
	size_t size = strlen(text) + 1;
	struct notice *notice = calloc(1, sizeof(*notice) + size);

	if (notice)
		memcpy(notice->text, text, size);
	return notice;
}

static struct notice **end_of(struct notice **list)
{
	while (*list)
		list = &(*list)->next;
	return list;
}

static void add(struct notices *notices, struct notice **list, struct notice *notice)
{
	pthread_mutex_lock(&notices->lock);
	notice->record.time = monotonic_now();
	*end_of(list) = notice;
	pthread_mutex_unlock(&notices->lock);
}

static struct notice *take(struct notices *notices, struct notice **list)
{
	pthread_mutex_lock(&notices->lock);

	struct notice *first = *list;

	*list = NULL;
	pthread_mutex_unlock(&notices->lock);
	return first;
}

void notices_tell(struct notices *notices, const char *message)
{
	struct notice *notice = make(message);

	if (notice)
		add(notices, &notices->alerts, notice);
}

void notices_alert(struct notices *notices, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	notices->untraced++;
	notices_tell(notices, message);
}

void notices_add_exec(struct notices *notices, int32_t pid, const char *comm)
{
	struct notice *notice = make(comm);

	if (!notice)
		return;
	notice->comm = (struct tapline_comm){ .record = { .size = sizeof(notice->comm),
		                                          .kind = TAPLINE_RECORD_COMM,
		                                          .pid = pid,
		                                          .tid = pid,
		                                          .cpu = TAPLINE_NONE },
		                              .comm = notice->text,
		                              .exec = true };
	add(notices, &notices->records, notice);
}

void notices_add_mapping(struct notices *notices, const struct tapline_mapping *mapping)
{
	struct notice *notice = make(mapping->path);

	if (!notice)
		return;
	notice->mapping = *mapping;
	notice->mapping.path = notice->text;
	add(notices, &notices->records, notice);
}

void notices_show_alerts(struct notices *notices, const struct tapline_host *host)
{
	struct notice *alerts = take(notices, &notices->alerts);

	for (const struct notice *alert = alerts; alert; alert = alert->next)
		host->alert(host, alert->text);
	notices_free(alerts);
}

void notices_take_records(struct notices *notices, struct notice **list)
{
	*end_of(list) = take(notices, &notices->records);
}

void notices_free(struct notice *list)
{
	while (list) {
		struct notice *next = list->next;

		free(list);
		list = next;
	}
}
