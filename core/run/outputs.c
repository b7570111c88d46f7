/* SPDX-License-Identifier: MIT */
#include "run/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* Which file a path means: the file itself or, if it is not there yet, a name in a folder. */
struct identity {
	struct stat status;
	const char *name; /* NULL if the file exists */
};

static const char *name_of(const struct output *output)
{
	return output->path ? output->path : "standard output";
}

static int cannot_write(const struct output *output, int code, struct tapline_error *error)
{
	return tapline_fail(error, code, "cannot write to %s: %s", name_of(output), strerror(code));
}

/* Returns 0 if the file can be written or made, else an errno value. */
static int identify(const char *path, struct identity *identity)
{
	char folder[PATH_MAX];

	identity->name = NULL;
	if (!path)
		return fstat(STDOUT_FILENO, &identity->status) < 0 ? errno : 0;
	if (stat(path, &identity->status) == 0) {
		if (S_ISDIR(identity->status.st_mode))
			return EISDIR;
		return access(path, W_OK) < 0 ? errno : 0;
	}
	if (errno != ENOENT)
		return errno;
	identity->name = path_last_component(path);
	snprintf(folder, sizeof(folder), "%.*s.", (int)(identity->name - path), path);
	return stat(folder, &identity->status) < 0 || access(folder, W_OK) < 0 ? errno : 0;
}

static bool is_same_file(const struct identity *a, const struct identity *b)
{
	return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino &&
	       (a->name ? text_equal(a->name, b->name) : !b->name);
}

static bool would_overwrite(const struct identity *output, const char *path)
{
	struct identity other = { 0 };

	if (!path || !S_ISREG(output->status.st_mode))
		return false;
	int result = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &other.status)
	                                    : stat(path, &other.status);

	return result == 0 && is_same_file(output, &other);
}

static bool is_seekable(const struct output *output, const struct identity *identity)
{
	/* Offsets count from the file's start, and a write in append mode ignores them. */
	if (!output->path)
		return lseek(STDOUT_FILENO, 0, SEEK_CUR) == 0 && !isatty(STDOUT_FILENO) &&
		       !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND);
	return !S_ISFIFO(identity->status.st_mode) && !S_ISSOCK(identity->status.st_mode);
}

static int check_inputs(const struct output *output, const struct identity *identity,
                        const struct run_request *request, struct tapline_error *error)
{
	bool is_input = would_overwrite(identity, request->recording) ||
	                (request->command && strchr(request->command[0], '/') &&
	                 would_overwrite(identity, request->command[0]));

	LIST_EACH (probe, &request->probes)
		is_input |= probe->object && strchr(probe->object, '/') &&
		            would_overwrite(identity, probe->object);
	if (!is_input)
		return 0;
	tapline_error_set(error, EINVAL, "%s is both read and written", name_of(output));
	return tapline_fail_hint(error, "give another file with -o");
}

static int check_destination(const struct outputs *outputs, const struct output *output,
                             const struct run_request *request, struct tapline_error *error)
{
	struct identity identity;
	int code = identify(output->path, &identity);

	if (code)
		return cannot_write(output, code, error);
	if ((output->format->needs & TAPLINE_NEEDS_FILE) && !is_seekable(output, &identity)) {
		tapline_error_set(error, ESPIPE,
		                  "the format %s needs a file of its own, and %s is none",
		                  output->format->plugin.name, name_of(output));
		return tapline_fail_hint(error, "give one with -o FILE");
	}
	for (const struct output *earlier = outputs->items; earlier < output; earlier++) {
		struct identity other;

		if (identify(earlier->path, &other) == 0 && is_same_file(&identity, &other) &&
		    !S_ISCHR(identity.status.st_mode)) {
			tapline_error_set(error, EINVAL, "two outputs go to %s", name_of(output));
			return tapline_fail_hint(error, "give each a file of its own");
		}
	}
	return check_inputs(output, &identity, request, error);
}

int outputs_create(struct outputs *outputs, const struct run_request *request,
                   struct tapline_error *error)
{
	outputs->items = heap_alloc(request->outputs.count, sizeof(*outputs->items));
	LIST_EACH (wanted, &request->outputs) {
		struct output *output = &outputs->items[outputs->count++];

		output->format = &wanted->format->output;
		output->path = wanted->path;
		outputs->needs |= output->format->needs;
		outputs->own_standard_output |=
			!output->path && (output->format->needs & TAPLINE_NEEDS_FILE);
		if (check_destination(outputs, output, request, error) < 0)
			return -1;
		output->instance = instance_create(request->services, wanted->format, error);
		if (!output->instance)
			return -1;
	}
	return 0;
}

void outputs_destroy(struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++) {
		instance_destroy(outputs->items[i].instance);
		if (outputs->items[i].opened)
			close(outputs->items[i].trace.descriptor);
	}
	free(outputs->items);
	outputs->items = NULL;
	outputs->count = 0;
}

static int keep_old_file(const char *path, struct tapline_error *error)
{
	char real[PATH_MAX];
	char old[PATH_MAX + sizeof(".old")];
	struct stat status;

	if (!realpath(path, real) || stat(real, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_size == 0)
		return 0;
	snprintf(old, sizeof(old), "%s.old", real);
	if (rename(real, old) == 0)
		return 0;
	return tapline_fail(error, errno, "cannot keep %s as %s: %s", path, old, strerror(errno));
}

static int open_file(struct output *output, struct tapline_error *error)
{
	uint32_t needs = output->format->needs;
	mode_t mode = needs & TAPLINE_NEEDS_PRIVACY ? 0600 : 0666;
	int descriptor = STDOUT_FILENO;
	struct stat status;

	if (output->path) {
		if ((needs & TAPLINE_NEEDS_BACKUP) && keep_old_file(output->path, error) < 0)
			return -1;
		descriptor = open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY,
		                  mode);
		if (descriptor < 0)
			return cannot_write(output, errno, error);
		output->opened = true;
	}
	output->trace.descriptor = descriptor;
	output->trace.path = output->path;
	/* A file system with no modes refuses this, which is no reason to lose the trace. */
	if ((needs & TAPLINE_NEEDS_PRIVACY) && fstat(descriptor, &status) == 0 &&
	    S_ISREG(status.st_mode) && (status.st_mode & 0777) != mode &&
	    fchmod(descriptor, mode) < 0)
		report_warning(output->instance->services.reporter, "cannot make %s private: %s",
		               name_of(output), strerror(errno));
	return 0;
}

static void note_failure(struct outputs *outputs, struct output *output,
                         const struct tapline_error *error)
{
	output->working = false;
	outputs->broken = true;
	if (error->code == EPIPE || outputs->failed)
		return;
	outputs->failed = true;
	outputs->error = *error;
}

int outputs_begin(struct outputs *outputs, const struct tapline_trace *trace,
                  struct tapline_error *error)
{
	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		output->trace = *trace;
		if (open_file(output, error) < 0)
			return -1;
		output->working = true;
		if (output->format->begin(output->instance->state, &output->trace, error) < 0)
			note_failure(outputs, output, error);
		if (outputs->failed)
			return -1;
	}
	return 0;
}

void outputs_record(struct outputs *outputs, const struct tapline_record *record)
{
	bool is_side = record->kind != TAPLINE_RECORD_EVENT && record->kind != TAPLINE_RECORD_LOST;
	struct tapline_error error;

	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		if (!output->working ||
		    (is_side && !(output->format->needs & TAPLINE_NEEDS_SIDE_RECORDS)))
			continue;
		if (output->format->record(output->instance->state, record, &error) < 0)
			note_failure(outputs, output, &error);
	}
}

void outputs_flush(struct outputs *outputs)
{
	struct tapline_error error;

	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		if (output->working && output->format->flush &&
		    output->format->flush(output->instance->state, &error) < 0)
			note_failure(outputs, output, &error);
	}
}

void outputs_check_readers(struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++) {
		struct pollfd pipe_end = { .fd = outputs->items[i].trace.descriptor };

		if (outputs->items[i].working && poll(&pipe_end, 1, 0) > 0 &&
		    (pipe_end.revents & (POLLERR | POLLHUP))) {
			outputs->items[i].working = false;
			outputs->broken = true;
		}
	}
}

static int end_output(struct output *output, const struct tapline_totals *totals,
                      struct tapline_error *error)
{
	output->working = false;
	if (output->format->end(output->instance->state, totals, error) < 0)
		return -1;
	if (!output->opened)
		return 0;
	output->opened = false;
	/* A network file system may report a full disk only now. */
	return close(output->trace.descriptor) < 0 ? cannot_write(output, errno, error) : 0;
}

int outputs_end(struct outputs *outputs, const struct tapline_totals *totals,
                struct tapline_error *error)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (outputs->items[i].working && end_output(&outputs->items[i], totals, error) < 0)
			note_failure(outputs, &outputs->items[i], error);
	if (outputs->failed)
		*error = outputs->error;
	return outputs->failed ? -1 : 0;
}
