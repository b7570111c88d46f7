/* SPDX-License-Identifier: MIT */
/*
 * The last failure is seldom the one that mattered: to print its message, a program first looks for
 * translations. The best sign is that message itself, which mostly has the error's text or the
 * path.
 */
#include "analysis/origin/failures.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/errno-names.h"
#include "base/text.h"

enum {
	MAX_FAILURES = 100000,
	MAX_KEPT_OBSERVATIONS = 1 << 21,
	RECENT = 200, /* a message is about none before so many */
	MOST_LISTED = 6,
	FIRST_INTERNAL_ERROR = 512,
};

/* With the quotation marks around them. */
#define SEARCHED_PATHS                                                                             \
	"\"/etc/ld.so.*|\"/lib*|\"/usr/lib*|*.so\"|*.so.[0-9]*|*/glibc-hwcaps/*|*/tls/*|*/tls\"|"  \
	"*/locale/*|*/locale\"|*/locale-langpack/*|*/gconv/*|*/nscd/*|*/selinux*|"                 \
	"*/__pycache__/*|*/terminfo*|*/.terminfo*|*/pyvenv.cfg\"|\"/etc/localtime\"|"              \
	"\"/etc/suid-debug\""

void failures_release(struct failures *failures)
{
	LIST_EACH (failure, &failures->all)
		free((*failure)->seen.items);
	arena_release(&failures->arena);
	*failures = (struct failures){ 0 };
}

static bool has_searched_path(const struct failure *failure)
{
	for (size_t i = 0; i < 2; i++)
		if (failure->arguments.texts[i] &&
		    text_matches_any(SEARCHED_PATHS, failure->arguments.texts[i]))
			return true;
	return false;
}

bool failure_is_routine(const struct failure *failure)
{
	enum { TERMINAL_REQUESTS = 0x54 };
	const char *name = failure->name;

	switch (-failure->result) {
	case EAGAIN:
	case EINTR:
	case EINPROGRESS:
	case ECHILD:
		return true;
	case ENOENT:
	case ENOTDIR:
	case EACCES:
		return has_searched_path(failure);
	case ETIMEDOUT:
		return text_starts_with(name, "futex");
	case ESPIPE:
		return strstr(name, "lseek") != NULL;
	case ENODATA:
		return strstr(name, "getxattr") != NULL;
	default:
		return (-failure->result >= FIRST_INTERNAL_ERROR &&
		        -failure->result <= FIRST_INTERNAL_ERROR + 4) ||
		       text_matches_any("rseq|arch_prctl", name) ||
		       (failure->result == -EINVAL && text_starts_with(name, "readlink")) ||
		       (failure->result == -ENOTTY && text_equal(name, "ioctl") &&
		        failure->arguments.numbers[1] >> 8 == TERMINAL_REQUESTS);
	}
}

static void drop_observations(struct failures *failures, struct failure *failure)
{
	failures->kept_observations -= failure->seen.count;
	free(failure->seen.items);
	failure->seen = (observation_list){ 0 };
}

struct failure *failures_add(struct failures *failures, const struct failure *failure)
{
	struct arena *arena = &failures->arena;

	if (failures->all.count >= (failure->is_routine ? MAX_FAILURES : 2 * MAX_FAILURES)) {
		failures->left_out++;
		return NULL;
	}
	struct failure *copy = arena_copy(arena, failure, sizeof(*failure));
	size_t count = failure->is_eligible ? failure->seen.count : 0;

	copy->comm = arena_string(arena, failure->comm);
	copy->name = arena_string(arena, failure->name);
	copy->call = arena_string(arena, failure->call);
	copy->message = arena_string(arena, failure->message);
	copy->result_text = arena_string(arena, failure->result_text);
	for (size_t i = 0; i < MAX_ARGUMENTS; i++)
		copy->arguments.texts[i] = arena_string(arena, failure->arguments.texts[i]);
	copy->seen = (observation_list){ heap_alloc(count + 1, sizeof(struct observation)), count,
		                         count };
	if (count)
		memcpy(copy->seen.items, failure->seen.items, count * sizeof(struct observation));
	failures->kept_observations += count;
	while (failures->kept_observations > MAX_KEPT_OBSERVATIONS &&
	       failures->first_kept < failures->all.count)
		drop_observations(failures, failures->all.items[failures->first_kept++]);
	LIST_ADD(arena, &failures->all, copy);
	return copy;
}

static size_t first_recent(const struct failures *failures)
{
	return failures->all.count - MIN(failures->all.count, (size_t)RECENT);
}

/* As when a program is looked for along PATH. */
void failures_note_success(struct failures *failures, int32_t tid, int64_t syscall)
{
	for (size_t i = failures->all.count; i > first_recent(failures); i--) {
		struct failure *failure = failures->all.items[i - 1];

		if (failure->record.tid != tid)
			continue;
		if (failure->syscall != syscall || failure->was_told || failure->is_reply ||
		    failure->was_retried)
			return;
		failure->was_retried = true;
	}
}

static bool is_named_in(const struct failure *failure, const char *text)
{
	for (size_t i = 0; i < 2; i++) {
		const char *quoted = failure->arguments.texts[i];

		if (quoted && strlen(quoted) > 4 &&
		    memmem(text, strlen(text), quoted + 1, strlen(quoted) - 2))
			return true;
	}
	return failure->message && strstr(text, failure->message);
}

void failures_note_output(struct failures *failures, const char *text)
{
	for (size_t i = first_recent(failures); i < failures->all.count; i++) {
		struct failure *failure = failures->all.items[i];
		const char *name = errno_name((uint64_t)-failure->result);

		failure->was_told |= name && (strstr(text, name) ||
		                              strstr(text, strerror((int)-failure->result)));
		failure->was_named |= is_named_in(failure, text);
	}
}

void failures_note_exit(struct failures *failures, int32_t pid, bool has_failed)
{
	for (size_t i = first_recent(failures); i < failures->all.count; i++)
		failures->all.items[i]->ended_process |=
			has_failed && failures->all.items[i]->record.pid == pid;
}

static bool has_same_texts(const struct failure *a, const struct failure *b)
{
	return (!a->arguments.texts[0] ||
	        text_equal(a->arguments.texts[0], b->arguments.texts[0])) &&
	       (!a->arguments.texts[1] || text_equal(a->arguments.texts[1], b->arguments.texts[1]));
}

static int score(const struct failure *failure, const struct failure *like)
{
	/* Everywhere, files are looked for that need not exist. */
	bool is_common = failure->result == -ENOENT || failure->result == -EEXIST;
	bool is_missing_file = failure->is_routine && has_searched_path(failure);
	bool is_namesake = failure->comm && strlen(failure->comm) > 2 &&
	                   text_starts_with(failure->name, failure->comm);

	return is_namesake + 32 * (like && has_same_texts(like, failure)) +
	       8 * (failure->was_told && (!is_missing_file || failure->was_named)) +
	       6 * !failure->is_routine + 3 * failure->was_named + 2 * failure->ended_process +
	       2 * !failure->was_retried + !is_common + 64 * (failure->syscall == TAPLINE_NONE);
}

struct failure *failures_choose(const struct failures *failures, const struct failure *like)
{
	struct failure *best = NULL;

	LIST_EACH (each, &failures->all) {
		struct failure *failure = *each;

		if (failure->is_eligible &&
		    (!like ||
		     (failure->syscall == like->syscall && failure->result == like->result &&
		      failure->is_reply == like->is_reply)) &&
		    (!best || score(failure, like) >= score(best, like)))
			best = failure;
	}
	return best;
}

const char *failures_list(const struct failures *failures, const struct failure *chosen,
                          struct arena *arena)
{
	struct kind {
		const struct failure *last;
		uint64_t count;
	};
	LIST_OF(struct kind *) kinds = { 0 };
	struct map by_error = { 0 };
	string_list parts = { 0 };

	for (size_t i = failures->all.count; i-- > 0;) {
		const struct failure *failure = failures->all.items[i];
		struct kind *kind =
			map_get(&by_error, (uint64_t)failure->syscall, (uint64_t)failure->result);

		if (failure == chosen)
			continue;
		if (!kind) {
			kind = ARENA_NEW(arena, struct kind);
			kind->last = failure;
			map_put(&by_error, (uint64_t)failure->syscall, (uint64_t)failure->result,
			        kind);
			LIST_ADD(arena, &kinds, kind);
		}
		kind->count++;
	}
	map_release(&by_error);
	for (size_t i = 0; i < MIN(kinds.count, (size_t)MOST_LISTED); i++) {
		const struct kind *kind = kinds.items[i];
		const char *text =
			arena_format(arena, "%s %s", kind->last->name, kind->last->result_text);

		LIST_ADD(arena, &parts,
		         kind->count > 1
		                 ? arena_format(arena, "%s (%" PRIu64 ")", text, kind->count)
		                 : text);
	}
	if (kinds.count > MOST_LISTED)
		LIST_ADD(arena, &parts,
		         arena_format(arena, "and %zu more", kinds.count - MOST_LISTED));
	return text_join(arena, &parts, ", ");
}
