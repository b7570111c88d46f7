/* SPDX-License-Identifier: MIT */
/*
 * Nothing in a file tells -1 from open() apart from -1 from strcmp(), after which errno is stale.
 * So the functions are listed. Those whose -1 or NULL can also be an answer, such as getpriority(),
 * readdir() and fgets(), are left out.
 */
#include "plan/libc-errors.h"

#include <string.h>

static const char int_results[] =
	"accept|accept4|access|acct|adjtimex|bind|brk|capget|capset|chdir|chmod|chown|chroot|"
	"clock_adjtime|clock_getres|clock_gettime|clock_settime|clone|close|close_range|closedir|"
	"connect|creat|daemon|dup|dup2|dup3|epoll_create|epoll_create1|epoll_ctl|epoll_pwait|"
	"epoll_pwait2|epoll_wait|euidaccess|eventfd|execl|execle|execlp|execv|execve|execveat|"
	"execvp|execvpe|faccessat|fallocate|fanotify_init|fanotify_mark|fchdir|fchmod|fchmodat|"
	"fchown|fchownat|fclose|fcntl|fdatasync|fexecve|fflush|flock|fork|fseek|fseeko|fstatat|"
	"fstatfs|fstatvfs|fsync|ftruncate|futimens|futimes|getentropy|getgroups|gethostname|"
	"getifaddrs|getitimer|getpeername|getpgid|getrlimit|getrusage|getsid|getsockname|"
	"getsockopt|grantpt|initgroups|inotify_add_watch|inotify_init|inotify_init1|"
	"inotify_rm_watch|ioctl|kill|killpg|klogctl|lchown|link|linkat|listen|lockf|madvise|"
	"memfd_create|mincore|mkdir|mkdirat|mkfifo|mkfifoat|mknod|mknodat|mkostemp|mkstemp|mlock|"
	"mlockall|mount|mprotect|mq_close|mq_open|mq_send|mq_unlink|msgctl|msgget|msgsnd|msync|"
	"munlock|munlockall|munmap|nanosleep|open|openat|openpty|pause|pidfd_open|"
	"pidfd_send_signal|pipe|pipe2|pivot_root|poll|posix_openpt|ppoll|prctl|prlimit|pselect|"
	"putenv|quotactl|reboot|recvmmsg|remove|rename|renameat|renameat2|rmdir|scandir|"
	"sched_getaffinity|sched_getparam|sched_getscheduler|sched_setaffinity|sched_setparam|"
	"sched_setscheduler|select|sem_clockwait|sem_close|sem_init|sem_post|sem_timedwait|"
	"sem_trywait|sem_unlink|sem_wait|semctl|semget|semop|semtimedop|sendmmsg|setegid|setenv|"
	"seteuid|setgid|setgroups|sethostname|setitimer|setns|setpgid|setpriority|setregid|"
	"setresgid|setresuid|setreuid|setrlimit|setsid|setsockopt|settimeofday|setuid|shm_open|"
	"shm_unlink|shmctl|shmdt|shmget|shutdown|sigaction|sigaltstack|signalfd|sigprocmask|"
	"sigqueue|sigsuspend|sigtimedwait|sigwaitinfo|socket|socketpair|stat|lstat|fstat|xstat|"
	"lxstat|fxstat|fxstatat|statfs|statvfs|statx|swapoff|swapon|symlink|symlinkat|"
	"sync_file_range|syncfs|tcdrain|tcflush|tcgetattr|tcgetpgrp|tcsetattr|tcsetpgrp|tgkill|"
	"timer_create|timer_delete|timer_settime|timerfd_create|timerfd_gettime|timerfd_settime|"
	"truncate|umount|umount2|uname|unlink|unlinkat|unlockpt|unsetenv|unshare|usleep|utime|"
	"utimensat|utimes|wait|wait3|wait4|waitid|waitpid|setxattr|?setxattr|removexattr|"
	"?removexattr";
static const char long_results[] =
	"copy_file_range|ftell|ftello|getdents|getrandom|getxattr|?getxattr|listxattr|?listxattr|"
	"lseek|mq_receive|msgrcv|pread|preadv|preadv2|process_vm_readv|process_vm_writev|pwrite|"
	"pwritev|pwritev2|read|readahead|readlink|readlinkat|readv|recv|recvfrom|recvmsg|send|"
	"sendfile|sendmsg|sendto|splice|syscall|tee|vmsplice|write|writev";
static const char minus_one_pointers[] = "mmap|mremap|sbrk|shmat";
static const char null_pointers[] =
	"canonicalize_file_name|fdopen|fdopendir|fmemopen|fopen|freopen|getcwd|mkdtemp|opendir|"
	"realpath|sem_open|setmntent|tmpfile";

/* glibc's debuginfo has its inner names, such as __GI___libc_open64. */
static const char *public_name(struct arena *arena, const char *name)
{
	static const char *const prefixes[] = { "_", "GI_", "libc_", "IO_new_", "new_" };
	static const char *const suffixes[] = { "_chk", "_2", "_nocancel", "_time64", "64" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return public_name(arena, name + strlen(prefixes[i]));
	name = arena_substring(arena, name, strcspn(name, "@"));
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (text_ends_with(name, suffixes[i]))
			name = arena_substring(arena, name, strlen(name) - strlen(suffixes[i]));
	return name;
}

static bool is_in_libc(const struct point *point)
{
	const struct tapline_object *object = object_describe(point->pos.object);

	return object->kind == TAPLINE_OBJECT_PROGRAM && point->function &&
	       text_matches_any("libc.so.6|libc-2.*.so|libpthread*.so*", object->name);
}

static const struct type *describe(const struct point *point, bool *fails_with_null)
{
	struct arena *arena = point->pos.arena;
	unsigned word_size = position_arch(&point->pos)->word_size;

	if (!is_in_libc(point))
		return NULL;
	const char *name = public_name(arena, point->function);

	*fails_with_null = text_matches_any(null_pointers, name);
	if (*fails_with_null || text_matches_any(minus_one_pointers, name))
		return type_pointer_to(arena, type_builtin(arena, "void", 0), word_size);
	if (text_matches_any(int_results, name))
		return type_integer(arena, 4, true);
	if (!text_matches_any(long_results, name))
		return NULL;
	return type_integer(arena,
	                    text_matches_any("*lseek64|*ftello64", point->function) ? 8 : word_size,
	                    true);
}

const struct type *libc_result_type(const struct point *point)
{
	return describe(point, &(bool){ false });
}

struct shape *libc_error_shape(const struct lexical_scope *scope)
{
	struct arena *arena = scope->pos.arena;
	bool fails_with_null = false;
	const struct type *type = describe(scope->point, &fails_with_null);
	struct lvalue result, error;

	if (!type || lvalue_of_result(scope, &result) != 0 ||
	    !lvalue_of_errno(scope, fails_with_null ? 2 : 1, &error))
		return NULL;
	unsigned bits = 8 * (unsigned)type_size(result.type);
	struct shape *shape = ARENA_NEW(arena, struct shape);
	struct shape *held = shape_of_lvalue(scope, &error, &(struct display_type){ 0 }, 0);

	*shape = (struct shape){ FORM_CONDITIONAL, held->kind, held->width, .label = held->label,
		                 .term = term_with(arena, TERM_EQUAL,
		                                   term_extend(arena, lvalue_read(scope, &result),
		                                               bits, true),
		                                   fails_with_null ? 0 : UINT64_MAX) };
	LIST_ADD(arena, &shape->children, held);
	return shape;
}
