/* SPDX-License-Identifier: MIT */
#include "common/tracefs/follow.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/tracefs/attach.h"
#include "common/tracefs/hold.h"

/* A fork that has copied its parent's events takes a moment more to write its record. */
#define FORK_TIME_US 2000
#define SPREAD_PASSES 8

enum task { NOTHING, GUARD, UNGUARD, REGAIN, MEET_FILE };

struct span {
	uint32_t first, end;
};

static bool follows_tasks(const struct follower *follower)
{
	return follower->streams->request->scope != TAPLINE_SCOPE_ALL;
}

static enum task task_for(const struct follower *follower, const struct tapline_record *record)
{
	const struct member *member = members_find(&follower->members, record->tid);

	if (record->kind == TAPLINE_RECORD_MAPPING)
		return copies_may_include(follower->copies, (const struct tapline_mapping *)record)
		               ? MEET_FILE
		               : NOTHING;
	/* The kernel reports taking the events away as an exit. */
	if (record->kind == TAPLINE_RECORD_EXIT && member && member->is_in_exec)
		return REGAIN;
	if (record->pid != record->tid || !swap_guards_are_needed(follower->streams))
		return NOTHING;
	if (record->kind == TAPLINE_RECORD_FORK)
		return GUARD;
	return record->kind == TAPLINE_RECORD_EXIT ? UNGUARD : NOTHING;
}

static uint32_t sort_record(void *context, const struct tapline_record *record)
{
	struct follower *follower = context;
	enum task task = task_for(follower, record);

	if (follower->streams->handlers && record->kind == TAPLINE_RECORD_COMM &&
	    ((const struct tapline_comm *)record)->exec)
		follower->streams->handlers->note_exec(follower->streams->handlers);
	if (follows_tasks(follower))
		members_note(&follower->members, record);
	return task;
}

/* Gives all in scope the bindings from `first` on. Returns 0 or an errno value. */
static int spread(void *context, uint32_t first)
{
	struct follower *follower = context;
	struct members done = { 0 }, now = { 0 };
	int code = 0;

	if (!follows_tasks(follower))
		return attach_thread(follower->streams, EVERY_THREAD, first);
	for (int pass = 0; code == 0 && pass < SPREAD_PASSES; pass++) {
		uint32_t before = done.count;

		pthread_mutex_lock(&follower->watchers.lock);
		watchers_catch_up(&follower->watchers);
		code = members_add_all(&now, &follower->members) ? 0 : ENOMEM;
		pthread_mutex_unlock(&follower->watchers.lock);
		for (const struct member *at = now.items; !code && at < now.items + now.count;
		     at++) {
			if (members_find(&done, at->tid))
				continue;
			follower->streams->may_repeat |= pass > 0;
			code = attach_thread(follower->streams, at->tid, first);
			if (code == 0 || code == ESRCH)
				code = members_add(&done, at->pid, at->tid) ? 0 : ENOMEM;
		}
		members_release(&now);
		if (done.count == before)
			break;
		usleep(FORK_TIME_US);
	}
	members_release(&done);
	return code;
}

static void meet_file(struct follower *follower, const struct tapline_mapping *mapping)
{
	if (copies_knows(follower->copies, mapping))
		return;

	struct hold hold = hold_begin(mapping->record.tid, &follower->watchers.is_ending);
	bool is_late = hold.state == HOLD_FAILED || tasks_has_touched(mapping);

	pthread_mutex_lock(&follower->streams->attaching);
	copies_meet(follower->copies, mapping, is_late, spread, follower);
	pthread_mutex_unlock(&follower->streams->attaching);
	hold_end(&hold);
}

/* With `tells_host`, the kernel may have made the mappings before there were events to tell. */
static void meet_files_of(struct follower *follower, int32_t pid, bool tells_host)
{
	PROC_EACH_MAPPING (maps, pid) {
		if (maps.is_code && tells_host)
			notices_add_mapping(&follower->streams->notices, &maps.mapping);
		if (maps.is_code && copies_may_include(follower->copies, &maps.mapping))
			copies_meet(follower->copies, &maps.mapping, false, spread, follower);
	}
}

/* An event hangs up when its task, and all that inherited it, have ended. */
static void close_finished(struct follower *follower)
{
	struct streams *streams = follower->streams;

	for (uint32_t i = follower->regained_count; i-- > 0;) {
		struct span span = follower->regained[i];
		struct pollfd side = { .fd = streams->items[span.first].descriptor };

		if (poll(&side, 1, 0) != 1)
			continue;
		while (span.first < span.end)
			streams_close_one(streams, &streams->items[span.first++]);
		follower->regained[i] = follower->regained[--follower->regained_count];
	}
}

/* Returns 0 or an errno value. */
static int attach_again(struct follower *follower, int32_t pid)
{
	struct streams *streams = follower->streams;
	uint32_t first = streams->count;

	pthread_mutex_lock(&follower->watchers.lock);
	members_add(&follower->members, pid, pid);
	pthread_mutex_unlock(&follower->watchers.lock);

	int code = attach_thread(streams, pid, 0);

	if (streams->count > first)
		APPEND(follower->regained, follower->regained_count,
		       (struct span){ first, streams->count });
	swap_guards_remove(follower->swap_guards, pid);
	swap_guards_add(follower->swap_guards, streams, pid);
	return code;
}

static void regain(struct follower *follower, int32_t pid)
{
	struct streams *streams = follower->streams;
	struct hold hold = hold_begin(pid, &follower->watchers.is_ending);

	pthread_mutex_lock(&streams->attaching);

	int code = attach_again(follower, pid);

	pthread_mutex_unlock(&streams->attaching);

	bool is_in_time = hold_wait(&hold) && tasks_is_at_entry(pid);
	struct proc_name name = proc_name(pid);

	pthread_mutex_lock(&streams->attaching);
	if (code == 0) {
		notices_add_exec(&streams->notices, pid, name.text);
		meet_files_of(follower, pid,
		              streams->request->wants_mappings ||
		                      streams->request->stack_mode != TAPLINE_STACK_NONE);
	}
	hold_end(&hold);
	close_finished(follower);
	pthread_mutex_unlock(&streams->attaching);
	if (code != 0)
		notices_alert(
			&streams->notices,
			"process %d (%s) ran a privileged program, and is not traced from there "
			"on: %s\nto follow it, trace with -a",
			(int)pid, name.text, code == ESRCH ? "it has ended" : strerror(code));
	else if (!is_in_time)
		notices_alert(
			&streams->notices,
			"process %d (%s) ran a privileged program, whose first moments were not "
			"traced\nto see them, trace with -a",
			(int)pid, name.text);
}

static void do_job(void *context, const struct job *job)
{
	struct follower *follower = context;
	const struct tapline_record *record = &job->about.record;

	if (job->task == MEET_FILE) {
		meet_file(follower, &job->about);
	} else if (job->task == REGAIN) {
		regain(follower, record->pid);
	} else {
		pthread_mutex_lock(&follower->streams->attaching);
		if (job->task == GUARD)
			swap_guards_add(follower->swap_guards, follower->streams, record->pid);
		else
			swap_guards_remove(follower->swap_guards, record->pid);
		pthread_mutex_unlock(&follower->streams->attaching);
	}
}

static void meet_running_files(struct follower *follower)
{
	const struct tapline_request *request = follower->streams->request;

	if (!follower->copies->programs->first || request->scope == TAPLINE_SCOPE_COMMAND)
		return;
	pthread_mutex_lock(&follower->streams->attaching);
	if (request->scope == TAPLINE_SCOPE_ALL)
		PROC_EACH (processes, 0, NULL)
			meet_files_of(follower, processes.id, false);
	for (uint32_t i = 0; i < request->pid_count; i++)
		meet_files_of(follower, request->pids[i], false);
	pthread_mutex_unlock(&follower->streams->attaching);
}

int follower_start(struct follower *follower, struct streams *streams, struct copies *copies,
                   struct swap_guards *swap_guards, struct tapline_error *error)
{
	if (!streams->is_watched)
		return 0;
	*follower = (struct follower){ streams, copies, swap_guards,
		                       .watchers = { streams, sort_record, do_job,
		                                     .context = follower } };
	if (!members_add_all(&follower->members, &streams->first_members))
		return fail_for_memory(error);
	pthread_mutex_lock(&streams->attaching);
	for (uint32_t i = 0; i < streams->request->pid_count; i++)
		swap_guards_add(swap_guards, streams, streams->request->pids[i]);
	pthread_mutex_unlock(&streams->attaching);
	if (watchers_start(&follower->watchers, error) != 0)
		return -1;
	meet_running_files(follower);
	return 0;
}

void follower_stop(struct follower *follower)
{
	if (!follower->streams)
		return;
	watchers_stop(&follower->watchers);
	members_release(&follower->members);
	free(follower->regained);
	*follower = (struct follower){ 0 };
}
