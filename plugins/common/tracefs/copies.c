/* SPDX-License-Identifier: MIT */
#include "common/tracefs/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define DELETED " (deleted)"

/* Not all file systems have leases; nor has a file that is open for writing already. */
static void lease(const struct copies *copies, struct program *program)
{
	struct f_owner_ex owner = { F_OWNER_TID, copies->keeper_tid };

	program->is_leased = fcntl(program->file, F_SETOWN_EX, &owner) == 0 &&
	                     fcntl(program->file, F_SETLEASE, F_RDLCK) == 0;
}

static bool has_writer(const struct program *program)
{
	return program->state == PROGRAM_ARMED && program->is_leased &&
	       fcntl(program->file, F_GETLEASE) == F_UNLCK;
}

static void drop_bindings(struct copies *copies, const struct program *program)
{
	struct streams *streams = copies->streams;

	for (uint32_t i = 0; i < streams->binding_count; i++) {
		struct binding *binding = &streams->bindings[i];

		if (binding->program != program)
			continue;
		swap_guards_drop(copies->swap_guards, binding->trace_id);
		streams_drop(streams, binding);
	}
}

static void let_go(struct program *program, enum program_state state)
{
	program->state = state;
	/* A mapping or a forked process may share the open file, and so would keep the lease. */
	if (program->is_leased)
		fcntl(program->file, F_SETLEASE, F_UNLCK);
	close(program->file);
	program->file = -1;
}

static void retire(struct copies *copies, struct program *program)
{
	drop_bindings(copies, program);
	let_go(program, PROGRAM_RETIRED);
	for (struct program *other = copies->programs->first; other; other = other->next)
		if (other->state == PROGRAM_ALIAS && other->object == program->object)
			other->state = PROGRAM_RETIRED;
	if (copies->streams->is_running)
		notices_alert(&copies->streams->notices,
		              "%s is being overwritten, so its probes were removed",
		              program->object->name);
}

static void *keep_leases(void *context)
{
	struct copies *copies = context;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGIO);
	copies->keeper_tid = gettid();
	sem_post(&copies->is_ready);
	while (!copies->is_ending) {
		sigwaitinfo(&signals, NULL);
		pthread_mutex_lock(&copies->streams->attaching);
		for (struct program *at = copies->programs->first; at; at = at->next)
			if (has_writer(at))
				retire(copies, at);
		pthread_mutex_unlock(&copies->streams->attaching);
	}
	return NULL;
}

int copies_start(struct copies *copies, struct probes *probes, struct streams *streams,
                 struct swap_guards *swap_guards, struct tapline_error *error)
{
	*copies = (struct copies){ probes, &probes->programs, streams, .swap_guards = swap_guards };
	if (!copies->programs->first)
		return 0;
	sem_init(&copies->is_ready, 0, 0);

	int code = thread_start(&copies->keeper, keep_leases, copies);

	if (code != 0)
		return tapline_fail(error, code, "cannot start a thread: %s", strerror(code));
	TEMP_FAILURE_RETRY(sem_wait(&copies->is_ready));
	pthread_mutex_lock(&streams->attaching);
	for (struct program *at = copies->programs->first; at; at = at->next)
		lease(copies, at);
	pthread_mutex_unlock(&streams->attaching);
	return 0;
}

void copies_stop(struct copies *copies)
{
	if (!copies->keeper_tid)
		return;
	copies->is_ending = true;
	pthread_kill(copies->keeper, SIGIO);
	pthread_join(copies->keeper, NULL);
	copies->keeper_tid = 0;
}

/* Of "libz" in libz.so.1, libz-1.2.so and libz-a1b2c3.so.1; or of a program's whole name. */
static size_t stem_length(const char *name)
{
	size_t length = strlen(name);
	const char *suffix = strstr(name, ".so");
	const char *dash = suffix ? memrchr(name, '-', (size_t)(suffix - name)) : NULL;

	if (dash && dash + 1 + strspn(dash + 1, "0123456789abcdef.") == suffix + 1)
		return (size_t)(dash - name);
	if (suffix)
		return (size_t)(suffix - name);
	if (length > strlen(DELETED) && strcmp(name + length - strlen(DELETED), DELETED) == 0)
		length -= strlen(DELETED);
	return length;
}

static bool is_namesake(const struct program *program, const struct tapline_mapping *mapping)
{
	const char *name = strrchr(mapping->path, '/');
	size_t length = stem_length(program->object->name);

	return program->is_named && name && stem_length(name + 1) == length &&
	       strncmp(name + 1, program->object->name, length) == 0;
}

bool copies_may_include(const struct copies *copies, const struct tapline_mapping *mapping)
{
	if (!mapping->path || request_excludes(copies->streams->request, mapping->record.pid))
		return false;
	for (const struct program *at = copies->programs->first; at; at = at->next)
		if (is_namesake(at, mapping))
			return true;
	return false;
}

/* Finds a path to the mapped file. By now the range may have been cut, or the process be gone. */
static bool reach(const struct tapline_mapping *mapping, char path[PATH_MAX], struct stat *status)
{
	int tid = mapping->record.tid;

	snprintf(path, PATH_MAX, "%s", proc_mapped_file(tid, mapping->start, mapping->length).text);
	if (stat(path, status) == 0)
		return S_ISREG(status->st_mode);
	for (int is_ours = 0; is_ours < 2; is_ours++) {
		snprintf(path, PATH_MAX, "/proc/%d/root%s", is_ours ? getpid() : tid,
		         mapping->path);
		/* An overlay may add high bits to the number of the inode beneath it. */
		if (stat(path, status) == 0 && (uint32_t)status->st_ino == (uint32_t)mapping->inode)
			return S_ISREG(status->st_mode);
	}
	return false;
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* An armed file that has a lease cannot have changed, whatever its time says. */
static bool is_known(const struct copies *copies, const struct stat *status)
{
	for (const struct program *at = copies->programs->first; at; at = at->next)
		if (at->state != PROGRAM_RETIRED && is_same_inode(&at->status, status) &&
		    ((at->state == PROGRAM_ARMED && at->is_leased) ||
		     (at->status.st_size == status->st_size &&
		      at->status.st_mtim.tv_sec == status->st_mtim.tv_sec &&
		      at->status.st_mtim.tv_nsec == status->st_mtim.tv_nsec)))
			return true;
	return false;
}

bool copies_knows(const struct copies *copies, const struct tapline_mapping *mapping)
{
	char path[PATH_MAX];
	struct stat status;

	if (reach(mapping, path, &status))
		return is_known(copies, &status);
	for (const struct program *at = copies->programs->first; at; at = at->next)
		if (at->state != PROGRAM_RETIRED && at->status.st_ino == mapping->inode)
			return true;
	return false;
}

/* Main parts first, as for the named file: of the probes at one address, the newest fires first. */
static int bind_copy(struct copies *copies, const struct program *copy, bool extras)
{
	struct streams *streams = copies->streams;

	for (uint32_t i = 0; i < streams->source_count; i++) {
		const struct probe_event *event = streams->sources[i].event;
		struct binding binding = { .source = i, .program = copy };

		if (!event || event->class.program != copy->object ||
		    event->class.is_extra != extras)
			continue;

		int code = probes_define_copy(copies->probes, event, copy, &binding.trace_id);

		if (code != 0)
			return code;
		if (!APPEND(streams->bindings, streams->binding_count, binding))
			return ENOMEM;
	}
	return 0;
}

/* Settles the program's state. Returns why it is not traced, or NULL. */
static const char *arm(struct copies *copies, struct program *program,
                       const struct tapline_mapping *mapping, copies_spreader *spread,
                       void *context)
{
	uint32_t first = copies->streams->binding_count;
	const struct program *original = NULL;
	const char *reason = NULL;

	lease(copies, program);
	for (const struct program *at = copies->programs->first; at; at = at->next) {
		if (original || !is_namesake(at, mapping))
			continue;
		program->object = at->object;
		reason = at->object->build_id_length ? "it is another build"
		                                     : "it has no build-id to compare";
		if (program_is_copy(program, at, copies->streams->request))
			original = at;
	}
	if (probes_are_in_file(copies->probes, program)) {
		let_go(program, PROGRAM_ALIAS);
		return NULL;
	}
	if (original) {
		int code = bind_copy(copies, program, false);

		code = code ? code : bind_copy(copies, program, true);
		code = code ? code : spread(context, first);
		if (code == 0)
			return NULL;
		drop_bindings(copies, program);
		reason = strerror(code);
	}
	let_go(program, PROGRAM_UNTRACED);
	return reason;
}

void copies_meet(struct copies *copies, const struct tapline_mapping *mapping, bool is_late,
                 copies_spreader *spread, void *context)
{
	struct notices *notices = &copies->streams->notices;
	int pid = mapping->record.pid;
	struct proc_name name = proc_name(pid);
	const char *reason = "it was gone before it could be read";
	struct program *program = NULL;
	char path[PATH_MAX];
	struct stat status;

	if (copies_knows(copies, mapping))
		return;
	if (reach(mapping, path, &status))
		program = program_create(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
	if (program) {
		/* Without a lease, this is the first that we hear of a change. */
		for (struct program *at = copies->programs->first; at; at = at->next)
			if (at->state == PROGRAM_ARMED && is_same_inode(&at->status, &status))
				retire(copies, at);
		reason = arm(copies, program, mapping, spread, context);
		programs_add(copies->programs, program);
	}
	if (reason)
		notices_alert(
			notices,
			"process %d (%s) runs %s, which is not traced: %s\n"
			"to probe that file, start a trace with -p %d, or give its path to -x",
			pid, name.text, mapping->path, reason, pid);
	else if (is_late && program->state == PROGRAM_ARMED)
		notices_alert(notices,
		              "process %d (%s) runs %s, a copy whose first moments were not traced",
		              pid, name.text, mapping->path);
}
