/* SPDX-License-Identifier: MIT */
/*
 * Outputs write straight to their descriptors, and a write may block for ever, with the probes
 * armed. So each pipe, socket or terminal has a thread that watches it. Once it is found full, the
 * thread puts a file in memory, the spool, in the place of every descriptor that leads there, and
 * signals the writer, whose write starts again and goes to the spool. From then on the thread
 * copies the spool to the reader, and only it ever waits.
 */
#include "run/relays.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "run/descriptors.h"

enum {
	WATCH_MILLISECONDS = 25,
	COPY_MILLISECONDS = 5,
	CHUNK_SIZE = 256 << 10,
	STACK_SIZE = 256 << 10,
};

struct relay {
	struct relay *next;
	struct stat file;
	int destination, spool;
	int ending; /* an eventfd: nothing more will be written */
	int ended;  /* an eventfd: the thread has passed it all on */
	DIR *descriptors;
	bool serves[STDERR_FILENO + 1];
	int wake_signal;
	pthread_t writer, thread;
	bool has_thread;
	pthread_mutex_t lock;
	bool diverted; /* under the lock */
	atomic_bool abandoned;
	atomic_size_t sent; /* may wrap around */
	char chunk[CHUNK_SIZE];
};

static bool is_ready(int descriptor, short events, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = descriptor, .events = events }, 1, milliseconds) > 0;
}

static void divert(struct relay *relay)
{
	pthread_mutex_lock(&relay->lock);
	if (!relay->diverted)
		descriptors_redirect(relay->descriptors, relay->destination, relay->spool);
	relay->diverted = true;
	pthread_mutex_unlock(&relay->lock);
}

/* Unlike the size, the position moves only once a write is whole. */
static off_t spooled(const struct relay *relay)
{
	return lseek(relay->spool, 0, SEEK_CUR);
}

/* What a reader that has gone cannot take is dropped. */
static void pass_on(struct relay *relay, off_t *sent)
{
	for (off_t end; !relay->abandoned && (end = spooled(relay)) > *sent;) {
		ssize_t length = pread(relay->spool, relay->chunk,
		                       (size_t)MIN(end - *sent, (off_t)CHUNK_SIZE), *sent);

		if (length <= 0)
			return;
		/* The command may write there too, and should not come between a line's halves. */
		const char *newline = memrchr(relay->chunk, '\n', (size_t)length);

		if (length == CHUNK_SIZE && newline)
			length = newline + 1 - relay->chunk;
		descriptor_write(relay->destination, relay->chunk, (size_t)length);
		*sent += length;
		relay->sent = (size_t)*sent;
		fallocate(relay->spool, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, *sent);
	}
}

static void *serve(void *context)
{
	struct relay *relay = context;
	bool is_stalled = false;
	off_t sent = 0;

	for (bool is_last = false; !is_last;) {
		is_last = is_ready(relay->ending, POLLIN,
		                   is_stalled ? COPY_MILLISECONDS : WATCH_MILLISECONDS);
		if (!is_last && !is_stalled && !is_ready(relay->destination, POLLOUT, 0)) {
			is_stalled = true;
			divert(relay);
			pthread_kill(relay->writer, relay->wake_signal);
		}
		pass_on(relay, &sent);
	}
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO && !relay->abandoned; stream++)
		if (relay->serves[stream])
			dup2(relay->destination, stream);
	/* This closes it now, since its reader may want the end before it turns to another. */
	dup3(relay->spool, relay->destination, O_CLOEXEC);
	eventfd_write(relay->ended, 1);
	return NULL;
}

/* Returns 0 or an errno value. The process's signals are left to the writer. */
static int start_thread(struct relay *relay)
{
	pthread_attr_t attributes;
	sigset_t blocked;
	sigset_t before;

	sigfillset(&blocked);
	sigdelset(&blocked, relay->wake_signal);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int code = pthread_create(&relay->thread, &attributes, serve, relay);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	relay->has_thread = code == 0;
	return code;
}

static int set_up(struct relay *relay, int descriptor)
{
	struct stat status;

	pthread_mutex_init(&relay->lock, NULL);
	relay->writer = pthread_self();
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
		relay->serves[stream] =
			fstat(stream, &status) == 0 && is_same_inode(&status, &relay->file);
	relay->destination = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
	relay->spool = memfd_create("tapline-spool", MFD_CLOEXEC);
	relay->ending = eventfd(0, EFD_CLOEXEC);
	relay->ended = eventfd(0, EFD_CLOEXEC);
	relay->descriptors = descriptors_open();
	if (relay->destination < 0 || relay->spool < 0 || relay->ending < 0 || relay->ended < 0 ||
	    !relay->descriptors)
		return errno;
	return start_thread(relay);
}

static struct relay *find(const struct relays *relays, const struct stat *file)
{
	struct stat spool;

	for (struct relay *relay = relays->first; relay; relay = relay->next)
		if (is_same_inode(file, &relay->file) ||
		    (fstat(relay->spool, &spool) == 0 && is_same_inode(file, &spool)))
			return relay;
	return NULL;
}

int relays_add(struct relays *relays, int descriptor, int *watched, struct tapline_error *error)
{
	struct stat file;

	*watched = -1;
	if (fstat(descriptor, &file) < 0)
		return 0;
	struct relay *relay = find(relays, &file);

	if (!relay && !S_ISFIFO(file.st_mode) && !S_ISSOCK(file.st_mode) && !isatty(descriptor))
		return 0;
	if (!relay) {
		relay = heap_alloc(1, sizeof(*relay));
		relay->next = relays->first;
		relay->file = file;
		relay->wake_signal = relays->wake_signal;
		relays->first = relay;
		int code = set_up(relay, descriptor);

		if (code)
			return tapline_fail(error, code, "cannot watch the output's reader: %s",
			                    strerror(code));
	}
	*watched = relay->destination;
	return 0;
}

uint64_t relays_backlog(const struct relays *relays)
{
	size_t most = 0;

	for (const struct relay *relay = relays->first; relay; relay = relay->next) {
		size_t sent = relay->sent;
		size_t left = relay->has_thread ? (size_t)spooled(relay) - sent : 0;

		most = MAX(most, left);
	}
	return most;
}

void relays_divert(struct relays *relays)
{
	for (struct relay *relay = relays->first; relay; relay = relay->next)
		if (relay->has_thread)
			divert(relay);
}

bool relays_end(struct relays *relays)
{
	bool all = true;

	for (struct relay *relay = relays->first; relay; relay = relay->next)
		if (relay->has_thread)
			eventfd_write(relay->ending, 1);
	for (struct relay *relay = relays->first; relay; relay = relay->next)
		all &= !relay->has_thread || is_ready(relay->ended, POLLIN, WATCH_MILLISECONDS);
	return all;
}

static void abandon(struct relay *relay)
{
	relay->abandoned = true;
	eventfd_write(relay->ending, 1);
	/* A write that is blocked starts again, and fails. */
	dup3(dirfd(relay->descriptors), relay->destination, O_CLOEXEC);
	pthread_kill(relay->thread, relay->wake_signal);
}

void relays_release(struct relays *relays)
{
	for (struct relay *relay; (relay = relays->first); free(relay)) {
		int descriptors[] = { relay->destination, relay->spool, relay->ending,
			              relay->ended };

		relays->first = relay->next;
		if (relay->has_thread && !is_ready(relay->ended, POLLIN, 0))
			abandon(relay);
		if (relay->has_thread)
			pthread_join(relay->thread, NULL);
		for (size_t i = 0; i < COUNT_OF(descriptors); i++)
			if (descriptors[i] >= 0)
				close(descriptors[i]);
		if (relay->descriptors)
			closedir(relay->descriptors);
		pthread_mutex_destroy(&relay->lock);
	}
}
