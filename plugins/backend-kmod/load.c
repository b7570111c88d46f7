/* SPDX-License-Identifier: MIT */
#include "backend-kmod/load.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not from PATH: this runs as root. */
#define MODPROBE "/sbin/modprobe"

#define HOW_TO_BUILD                                                                               \
	"install tapline-dkms and the kernel's headers (on Debian, linux-headers-%s),\n"           \
	"or build tapline with ./configure --with-kernel=/lib/modules/%s/build,\n"                 \
	"or trace with -b tracefs"

struct module_file {
	int descriptor;
	bool trusted;
	char release[sizeof(((struct utsname *)NULL)->release)]; /* empty if it does not say */
};

static void read_release(struct module_file *file, size_t size)
{
	static const char key[] = "vermagic=";
	const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);

	if (bytes == MAP_FAILED)
		return;

	const char *at = memmem(bytes, size, key, strlen(key));
	size_t length = 0;

	for (at = at ? at + strlen(key) : bytes + size; (at < bytes + size) && *at > ' '; at++)
		if (length < sizeof(file->release) - 1)
			file->release[length++] = *at;
	munmap((void *)bytes, size);
}

static int open_module(const char *path, struct module_file *file)
{
	struct stat status;

	*file = (struct module_file){ .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	if (file->descriptor < 0)
		return -1;
	if (fstat(file->descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
		file->trusted = !(status.st_mode & S_IWOTH);
		read_release(file, (size_t)status.st_size);
	}
	return 0;
}

static int hint_at_building(const char *running, struct tapline_error *error)
{
	return tapline_fail_hint(error, HOW_TO_BUILD, running, running);
}

static int explain_refusal(int code, const char *what, const char *running,
                           struct tapline_error *error)
{
	switch (code) {
	case EKEYREJECTED:
	case ENOKEY:
	case EBADMSG:
		tapline_error_set(error, code,
		                  "the kernel refused %s for want of a valid signature", what);
		return tapline_fail_hint(
			error,
			"sign it with the kernel's scripts/sign-file and enrol the key; for a "
			"module from DKMS:\nmokutil --import /var/lib/dkms/mok.pub\n"
			"or trace with -b tracefs");
	case ENOEXEC:
	case EINVAL:
	case ENOENT:
		tapline_error_set(error, code,
		                  "%s is damaged, or was built for another kernel than %s; dmesg "
		                  "has the details",
		                  what, running);
		return hint_at_building(running, error);
	case EPERM:
		tapline_error_set(error, code, "cannot load %s: %s", what, strerror(code));
		return tapline_fail_hint(
			error, geteuid()
				       ? "run as root"
				       : "loading takes CAP_SYS_MODULE, kernel.modules_disabled=0 "
					 "and, under lockdown, a signature;\n"
					 "or trace with -b tracefs");
	default:
		tapline_error_set(error, code, "cannot load %s: %s", what, strerror(code));
		return tapline_fail_hint(error, "trace with -b tracefs");
	}
}

static int explain_other_kernel(const char *path, const struct module_file *file,
                                const char *running, struct tapline_error *error)
{
	tapline_error_set(error, ENOEXEC, "%s was built for another kernel: %s, not %s", path,
	                  file->release, running);
	return hint_at_building(running, error);
}

static int insert(const char *path, const struct module_file *file, const char *running,
                  struct tapline_error *error)
{
	if (!file->trusted)
		return tapline_fail(error, EPERM,
		                    "%s is not loaded: it must be a plain file that is not "
		                    "world-writable",
		                    path);
	if (file->release[0] && strcmp(file->release, running) != 0)
		return explain_other_kernel(path, file, running, error);
	/* Another tapline may have been quicker. */
	if (syscall(SYS_finit_module, file->descriptor, "", 0) == 0 || errno == EEXIST)
		return 0;
	return explain_refusal(errno, path, running, error);
}

/* Returns modprobe's exit status, or -1 if it could not be run. */
static int run_modprobe(char *output, size_t capacity)
{
	char *const arguments[] = { "modprobe", "tapline", NULL };
	char *const environment[] = { "LC_ALL=C", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL };
	int log = memfd_create("modprobe", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	int status = -1;
	pid_t child;

	if (log < 0)
		return -1;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
	if (posix_spawn(&child, MODPROBE, &actions, NULL, arguments, environment) == 0)
		while (waitpid(child, &status, 0) < 0 && errno == EINTR)
			;
	posix_spawn_file_actions_destroy(&actions);

	ssize_t length = pread(log, output, capacity - 1, 0);

	output[length > 0 ? length : 0] = '\0';
	close(log);
	return status != -1 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* Neither kmod's modprobe nor busybox's tells the cause but in words. 0 if these are unknown. */
static int cause_in(const char *output)
{
	static const struct {
		const char *words;
		int code;
	} causes[] = {
		{ "Key was rejected", EKEYREJECTED }, { "key not available", ENOKEY },
		{ "Bad message", EBADMSG },           { "Exec format error", ENOEXEC },
		{ "invalid module format", ENOEXEC }, { "Invalid argument", EINVAL },
		{ "nknown symbol", ENOENT },          { "Operation not permitted", EPERM },
	};

	for (size_t i = 0; i < sizeof(causes) / sizeof(*causes); i++)
		if (strstr(output, causes[i].words))
			return causes[i].code;
	return 0;
}

static int load_installed(const char *running, struct tapline_error *error)
{
	char output[512] = "";
	int status = run_modprobe(output, sizeof(output));

	if (status == 0)
		return 0;
	if (cause_in(output))
		return explain_refusal(cause_in(output), "the tapline module", running, error);
	output[strcspn(output, "\n")] = '\0';
	if (status < 0 || strstr(output, "not found") || strstr(output, "No such file"))
		tapline_error_set(error, ENODEV,
		                  "the tapline module is not installed for kernel %s", running);
	else
		tapline_error_set(error, 0, "cannot load the tapline module: %s", output);
	return hint_at_building(running, error);
}

static bool find_beside_plugin(char *path, size_t capacity)
{
	static const char in_plugin = 0;
	const char *slash;
	Dl_info plugin;

	if (!dladdr(&in_plugin, &plugin) || !(slash = strrchr(plugin.dli_fname, '/')))
		return false;
	return snprintf(path, capacity, "%.*s/tapline.ko", (int)(slash - plugin.dli_fname),
	                plugin.dli_fname) < (int)capacity;
}

static int load_default(const char *running, struct tapline_error *error)
{
	struct module_file file;
	char path[PATH_MAX];
	int result;

	if (!find_beside_plugin(path, sizeof(path)) || open_module(path, &file))
		return load_installed(running, error);
	if (strcmp(file.release, running) == 0)
		result = insert(path, &file, running, error);
	else if ((result = load_installed(running, error)) != 0 && error->code == ENODEV)
		explain_other_kernel(path, &file, running, error);
	close(file.descriptor);
	return result;
}

int load_module(const char *path, struct tapline_error *error)
{
	struct utsname system = { 0 };
	struct module_file file;

	uname(&system);
	if (!path)
		return load_default(system.release, error);
	if (path[0] != '/' || open_module(path, &file)) {
		tapline_error_set(error, ENOENT, "cannot open %s: %s", path,
		                  path[0] == '/' ? strerror(errno) : "the path must be absolute");
		return tapline_fail_hint(error, "correct or remove `module` in [backend.kmod]");
	}

	int result = insert(path, &file, system.release, error);

	close(file.descriptor);
	return result;
}
