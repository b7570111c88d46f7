/* SPDX-License-Identifier: MIT */
#include "run/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <tapline/output.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "run/descriptors.h"

#define BACKUP_ENDING ".old"

enum { MAX_LINKS = 40, RETRY_MILLISECONDS = 10 };

/* Unlike realpath(), this also follows a link to a file that is yet to be made. */
static int follow_links(const char *given, char path[PATH_MAX])
{
	char link[PATH_MAX];
	size_t kept = 0;

	for (int links = 0; links < MAX_LINKS; links++) {
		if ((size_t)snprintf(path + kept, PATH_MAX - kept, "%s", given) >= PATH_MAX - kept)
			return ENAMETOOLONG;
		ssize_t length = readlink(path, link, sizeof(link) - 1);

		if (length < 0)
			return 0;
		link[length] = '\0';
		given = link;
		kept = *link == '/' ? 0 : (size_t)(path_last_component(path) - path);
	}
	return ELOOP;
}

static int look_at_folder(const char *path, struct stat *status)
{
	char folder[PATH_MAX + 1];

	snprintf(folder, sizeof(folder), "%.*s.", (int)(path_last_component(path) - path), path);
	return stat(folder, status) < 0 || access(folder, W_OK) < 0 ? errno : 0;
}

int identify(const char *path, struct identity *identity)
{
	int code = follow_links(path ? path : "/proc/self/fd/1", identity->path);

	identity->exists = true;
	if (!path)
		return fstat(STDOUT_FILENO, &identity->status) < 0 ? errno : 0;
	if (stat(path, &identity->status) == 0) {
		if (S_ISDIR(identity->status.st_mode))
			return EISDIR;
		return access(path, W_OK) < 0 ? errno : 0;
	}
	identity->exists = false;
	if (errno != ENOENT)
		return errno;
	return code ? code : look_at_folder(identity->path, &identity->status);
}

bool is_same_file(const struct identity *a, const struct identity *b)
{
	return is_same_inode(&a->status, &b->status) && a->exists == b->exists &&
	       (a->exists ||
	        text_equal(path_last_component(a->path), path_last_component(b->path)));
}

static int cannot_write(const struct destination *destination, int code,
                        struct tapline_error *error)
{
	return tapline_fail(error, code, "cannot write to %s: %s", destination->name,
	                    strerror(code));
}

static int cannot_keep(const struct destination *destination, int code, struct tapline_error *error)
{
	return tapline_fail(error, code, "cannot keep %s as %s" BACKUP_ENDING ": %s",
	                    destination->name, destination->identity.path, strerror(code));
}

bool destination_is_plain(const struct destination *destination)
{
	return !destination->identity.exists || S_ISREG(destination->identity.status.st_mode);
}

static bool wants_backup(const struct destination *destination)
{
	const struct identity *identity = &destination->identity;

	return destination->path && (destination->needs & TAPLINE_NEEDS_BACKUP) &&
	       identity->exists && S_ISREG(identity->status.st_mode) &&
	       identity->status.st_size > 0;
}

/* Returns 0 or an errno value. A link by that name is replaced, and not what it leads to. */
static int identify_backup(const struct destination *destination, struct identity *backup)
{
	struct stat status;

	if (snprintf(backup->path, PATH_MAX, "%s" BACKUP_ENDING, destination->identity.path) >=
	    PATH_MAX)
		return ENAMETOOLONG;
	int code = look_at_folder(backup->path, &backup->status);

	backup->exists = stat(backup->path, &status) == 0;
	if (!backup->exists)
		return code || errno == ENOENT ? code : errno;
	backup->status = status;
	return S_ISDIR(status.st_mode) ? EISDIR : code;
}

bool destination_backup(const struct destination *destination, struct identity *backup)
{
	return wants_backup(destination) && identify_backup(destination, backup) == 0;
}

int destination_init(struct destination *destination, const char *path, uint32_t needs,
                     const struct reporter *reporter, struct tapline_error *error)
{
	struct identity backup;

	*destination = (struct destination){ .path = path,
		                             .name = path ? path : "standard output",
		                             .needs = needs,
		                             .reporter = reporter,
		                             .descriptor = -1 };
	int code = identify(path, &destination->identity);

	if (code)
		return cannot_write(destination, code, error);
	code = wants_backup(destination) ? identify_backup(destination, &backup) : 0;
	return code ? cannot_keep(destination, code, error) : 0;
}

static mode_t mode_of(const struct destination *destination)
{
	return destination->needs & TAPLINE_NEEDS_PRIVACY ? 0600 : 0666;
}

static int open_path(const struct destination *destination, int flags)
{
	return open(destination->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags,
	            mode_of(destination));
}

/* A blocking open could not be interrupted. */
static int open_special(const struct destination *destination)
{
	int file;

	while ((file = open_path(destination, O_NONBLOCK)) < 0 && errno == ENXIO &&
	       S_ISFIFO(destination->identity.status.st_mode)) {
		if (report_interrupted(destination->reporter)) {
			errno = EINTR;
			return -1;
		}
		report_progress(destination->reporter, "waiting for the output to have a reader", 0,
		                0);
		poll(NULL, 0, RETRY_MILLISECONDS);
	}
	if (file >= 0)
		fcntl(file, F_SETFL, 0);
	return file;
}

static int open_plain(struct destination *destination)
{
	int file = open(destination->identity.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	                mode_of(destination));

	destination->is_new = file >= 0;
	if (file >= 0 || errno != EEXIST)
		return file;
	/* Only to see that it can be done. */
	file = open_path(destination, 0);
	if (file < 0)
		return -1;
	close(file);
	file = memfd_create("tapline-output", MFD_CLOEXEC);
	destination->is_staged = file >= 0;
	return file;
}

/* A file system with no modes refuses this, which is no reason to lose the trace. */
static void make_private(const struct destination *destination, int file)
{
	struct stat status;

	if ((destination->needs & TAPLINE_NEEDS_PRIVACY) && fstat(file, &status) == 0 &&
	    S_ISREG(status.st_mode) && (status.st_mode & 0777) != mode_of(destination) &&
	    fchmod(file, mode_of(destination)) < 0)
		report_warning(destination->reporter, "cannot make %s private: %s",
		               destination->name, strerror(errno));
}

int destination_open(struct destination *destination, struct tapline_error *error)
{
	if (destination->descriptor >= 0)
		return 0;
	if (!destination->path)
		destination->descriptor = STDOUT_FILENO;
	else if (destination_is_plain(destination))
		destination->descriptor = open_plain(destination);
	else
		destination->descriptor = open_special(destination);
	if (destination->descriptor < 0 && errno == EINTR)
		return tapline_fail(error, EINTR, "interrupted before %s had a reader",
		                    destination->name);
	if (destination->descriptor < 0)
		return cannot_write(destination, errno, error);
	make_private(destination, destination->descriptor);
	return 0;
}

/* Returns 0 or an errno value. */
static int take_over(int stand_in, int file, DIR *descriptors)
{
	char bytes[16 << 10];
	off_t position = lseek(stand_in, 0, SEEK_CUR);
	off_t copied = 0;

	for (ssize_t length; (length = pread(stand_in, bytes, sizeof(bytes), copied)) > 0;) {
		int code = descriptor_write(file, bytes, (size_t)length);

		if (code)
			return code;
		copied += length;
	}
	if (position != copied)
		lseek(file, position, SEEK_SET);
	descriptors_redirect(descriptors, stand_in, file);
	return dup3(file, stand_in, O_CLOEXEC) < 0 ? errno : 0;
}

static int replace_old_file(struct destination *destination, DIR *descriptors,
                            struct tapline_error *error)
{
	struct identity backup;

	if (destination_backup(destination, &backup) &&
	    rename(destination->identity.path, backup.path) < 0)
		return cannot_keep(destination, errno, error);
	int file = open_path(destination, O_CREAT | O_TRUNC);

	if (file < 0)
		return cannot_write(destination, errno, error);
	make_private(destination, file);
	int code = take_over(destination->descriptor, file, descriptors);

	close(file);
	return code ? cannot_write(destination, code, error) : 0;
}

int destination_commit(struct destination *destination, struct tapline_error *error)
{
	destination->is_new = false;
	if (!destination->is_staged)
		return 0;
	DIR *descriptors = descriptors_open();

	if (!descriptors)
		return cannot_write(destination, errno, error);
	int result = replace_old_file(destination, descriptors, error);

	closedir(descriptors);
	destination->is_staged = false;
	return result;
}

int destination_close(struct destination *destination, struct tapline_error *error)
{
	int file = destination->descriptor;

	if (destination->is_new)
		unlink(destination->identity.path);
	destination->is_new = destination->is_staged = false;
	destination->descriptor = -1;
	/* A network file system may report a full disk only now. */
	if (destination->path && file >= 0 && close(file) < 0)
		return cannot_write(destination, errno, error);
	return 0;
}
