/* SPDX-License-Identifier: MIT */
/*
 * Which implementation an IFUNC gets. Only its resolver knows, and that is foreign code, so it
 * runs in a short-lived child that has given up our privileges and descriptors.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "object/imports.h"
#include "object/private.h"

enum { NOBODY = 65534, PATIENCE_SECONDS = 10, MAX_SYSTEM_CALL_STOPS = 20000 };
/* The child's descriptors. */
enum { FILE_FD = 3, ANSWER_FD = 4, FIRST_UNUSED_FD = 5 };
#define FILE_FD_PATH "/proc/self/fd/3"

static bool keep_only(int file, int answer)
{
	file = fcntl(file, F_DUPFD, FIRST_UNUSED_FD);
	answer = fcntl(answer, F_DUPFD, FIRST_UNUSED_FD);
	int null = open("/dev/null", O_RDWR);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (dup2(null, fd) < 0)
			close(fd);
	if (dup2(file, FILE_FD) < 0 || dup2(answer, ANSWER_FD) < 0)
		return false;
	closefrom(FIRST_UNUSED_FD);
	return true;
}

/* In the child. The file may be closed to the user nobody, so it gets a copy. */
static bool confine(const struct image *image, int answer)
{
	bool is_open_to_all = (image->status.st_mode & (S_IROTH | S_IXOTH)) == (S_IROTH | S_IXOTH);
	int file = is_open_to_all ? image->fd : file_in_memory(image->bytes, image->size);
	const struct rlimit none = { 0, 0 };
	sigset_t no_signals;

	if (!keep_only(file, answer) || setsid() < 0)
		return false;
	if (geteuid() == 0 &&
	    (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
		return false;
	sigemptyset(&no_signals);
	sigprocmask(SIG_SETMASK, &no_signals, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(PATIENCE_SECONDS);
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && setrlimit(RLIMIT_NPROC, &none) == 0 &&
	       setrlimit(RLIMIT_CORE, &none) == 0;
}

static void end_child(pid_t child)
{
	kill(child, SIGKILL);
	while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
		continue;
}

/* In the child. A resolver is handed the CPU's capabilities, on the machines that want them. */
static void answer_for_library(const struct object *object, const struct symbol *symbol)
{
	/* By its path if we can, so that it finds the libraries beside it. */
	void *library = dlopen(object->code->path, RTLD_LAZY);
	struct link_map *map;

	if (!library)
		library = dlopen(FILE_FD_PATH, RTLD_LAZY);
	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
		return;
	uintptr_t (*resolver)(unsigned long, void *);
	uintptr_t entry = map->l_addr + (uintptr_t)symbol->value;
	const char *at = strrchr(symbol->name, '@');
	/* The dynamic linker knows best how to call it, but only if it is exported. */
	uintptr_t chosen = symbol->global && !at && symbol->version
	                           ? (uintptr_t)dlvsym(library, symbol->name, symbol->version)
	                           : 0;

	memcpy(&resolver, &entry, sizeof(resolver));
	if (!chosen)
		chosen = resolver(getauxval(AT_HWCAP), NULL);
	uint64_t value = chosen - map->l_addr;

	if (write(ANSWER_FD, &value, sizeof(value)) < 0)
		_exit(1);
}

static bool ask_library(const struct object *object, const struct symbol *symbol, uint64_t *value)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	pid_t child = fork();

	if (child == 0) {
		if (confine(object->code, ends[1]))
			answer_for_library(object, symbol);
		_exit(0);
	}
	close(ends[1]);
	struct pollfd answer = { .fd = ends[0], .events = POLLIN };
	bool answered = child > 0 && poll(&answer, 1, PATIENCE_SECONDS * 1000) == 1 &&
	                read(ends[0], value, sizeof(*value)) == sizeof(*value);

	close(ends[0]);
	if (child > 0)
		end_child(child);
	return answered;
}

/* The word that the program's start-up fills with the resolver's answer; 0 if there is none. */
static uint64_t find_slot(struct object *object, const struct symbol *symbol)
{
	const struct image *image = object->code;
	unsigned width = image_word_size(image);

	LIST_EACH (section, &image->sections) {
		if ((section->type != SHT_RELA && section->type != SHT_REL) ||
		    !(section->flags & SHF_ALLOC))
			continue;
		for (struct tapline_cursor entries = image_read_section(image, section);
		     entries.left > 0;) {
			uint64_t slot = tapline_take_unsigned(&entries, width);

			tapline_take_bytes(&entries, width);
			if ((section->type == SHT_RELA
			             ? tapline_take_unsigned(&entries, width)
			             : object_word_at(object, slot)) == symbol->value)
				return slot;
		}
	}
	return 0;
}

static bool find_load_bias(const struct image *image, pid_t child, uint64_t *bias)
{
	struct arena arena = { 0 };
	size_t length = 0;
	const char *bytes =
		file_read(&arena, arena_format(&arena, "/proc/%d/auxv", child), &length);
	struct tapline_cursor vector =
		tapline_cursor_over(bytes, bytes ? length : 0, TAPLINE_HOST_IS_BIG_ENDIAN);
	bool found = false;

	while (!found && vector.left > 0) {
		found = tapline_take_unsigned(&vector, image_word_size(image)) == AT_ENTRY;
		*bias = tapline_take_unsigned(&vector, image_word_size(image)) -
		        image->header.e_entry;
	}
	arena_release(&arena);
	return found;
}

static bool has_stopped(pid_t child)
{
	siginfo_t state = { 0 };

	/* Leaves a dead child for end_child(), so that its id is not reused meanwhile. */
	return waitid(P_PID, (id_t)child, &state, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
	       state.si_code == CLD_TRAPPED && state.si_status == SIGTRAP;
}

/* Steps from one system call to the next until the slot is filled, which is before main(). */
static bool watch_slot(struct object *object, const struct symbol *symbol, pid_t child,
                       uint64_t slot, uint64_t *value)
{
	uint64_t unfilled = object_word_at(object, slot);
	uint64_t bias;

	if (!has_stopped(child) || !find_load_bias(object->code, child, &bias))
		return false;
	for (int stops = 0; stops < MAX_SYSTEM_CALL_STOPS; stops++) {
		unsigned long word = 0;

		if (ptrace(PTRACE_SYSCALL, child, NULL, NULL) != 0 || !has_stopped(child) ||
		    syscall(SYS_ptrace, PTRACE_PEEKDATA, child, (unsigned long)(slot + bias),
		            &word))
			return false;
		struct tapline_cursor bytes =
			tapline_cursor_over(&word, sizeof(word), TAPLINE_HOST_IS_BIG_ENDIAN);
		uint64_t filled = tapline_take_unsigned(&bytes, image_word_size(object->code));

		*value = filled - bias;
		if (filled != unfilled && *value != unfilled && *value != symbol->value)
			return true;
	}
	return false;
}

/* A program cannot be loaded as a library. It is started instead, and never gets far. */
static bool ask_program(struct object *object, const struct symbol *symbol, uint64_t *value)
{
	char *const arguments[] = { (char *)object->code->path, NULL };
	uint64_t slot = find_slot(object, symbol);
	pid_t child = slot ? fork() : -1;

	if (child == 0) {
		if (confine(object->code, STDERR_FILENO) && close(ANSWER_FD) == 0 &&
		    ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0) {
			execv(arguments[0], arguments);
			fexecve(FILE_FD, arguments, environ);
		}
		_exit(1);
	}
	if (child < 0)
		return false;
	bool answered = watch_slot(object, symbol, child, slot, value);

	end_child(child);
	return answered;
}

int object_resolve_ifunc(struct object *object, const struct symbol *symbol, uint64_t *address,
                         struct tapline_error *error)
{
	const struct tapline_arch *arch = object->description.arch;
	uint64_t value;

	if (object->code && !object->target->system->is_remote &&
	    (ask_library(object, symbol, &value) || ask_program(object, symbol, &value))) {
		*address = arch->code_address ? arch->code_address(value) : value;
		if (object_is_code(object, *address))
			return 0;
		tapline_error_set(error, ENOTSUP,
		                  "%s is an IFUNC whose implementation is outside %s", symbol->name,
		                  object->description.name);
		return tapline_fail_hint(error, "it may be in the vDSO, which cannot be probed");
	}
	tapline_error_set(error, ENOTSUP,
	                  "%s is an IFUNC, and its resolver cannot be run here without privileges",
	                  symbol->name);
	return tapline_fail_hint(error,
	                         "probe an implementation by its own name: `tapline probe -x "
	                         "%s -F '*%s*'` lists them",
	                         object->description.path, symbol->name);
}
