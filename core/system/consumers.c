/* SPDX-License-Identifier: MIT */
#include "system/consumers.h"

#include <fcntl.h>
#include <linux/major.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "system/local.h"

enum { PTMX_MINOR = 2, MAX_VERDICTS = 1 << 16 };

/* An open descriptor of some process. */
struct opening {
	int32_t pid;
	int descriptor;
	struct channel channel; /* a socket's id is its own inode */
	bool receives;          /* what others write into the channel */
};

typedef LIST_OF(struct opening) opening_list;

void consumers_release(struct consumers *consumers)
{
	map_release(&consumers->verdicts);
	arena_release(&consumers->arena);
	*consumers = (struct consumers){ 0 };
}

/* The inode of a local socket's other end, or 0. */
static uint64_t peer_of_socket(uint64_t inode)
{
	struct {
		struct nlmsghdr header;
		struct unix_diag_req body;
	} question = {
		{ sizeof(question), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
		{ .sdiag_family = AF_UNIX,
		  .udiag_states = UINT32_MAX,
		  .udiag_ino = (uint32_t)inode,
		  .udiag_show = UDIAG_SHOW_PEER,
		  .udiag_cookie = { UINT32_MAX, UINT32_MAX } },
	};
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		struct nlattr attribute;
		uint32_t peer;
	} answer = { 0 };
	int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	if (kernel < 0)
		return 0;
	bool answered = send(kernel, &question, sizeof(question), 0) == sizeof(question) &&
	                recv(kernel, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer) &&
	                answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
	                answer.attribute.nla_type == UNIX_DIAG_PEER;

	close(kernel);
	return answered ? answer.peer : 0;
}

static void look_at_device(struct opening *opening, dev_t device)
{
	char file[32];
	char number[16];

	if (major(device) == UNIX98_PTY_SLAVE_MAJOR)
		opening->channel = (struct channel){ CHANNEL_TERMINAL, minor(device) };
	snprintf(file, sizeof(file), "fdinfo/%d", opening->descriptor);
	opening->receives = device == makedev(TTYAUX_MAJOR, PTMX_MINOR) &&
	                    proc_read_key(opening->pid, file, "tty-index", number, sizeof(number));
	if (opening->receives)
		opening->channel = (struct channel){ CHANNEL_TERMINAL, strtoull(number, NULL, 10) };
}

static struct opening look_at(int32_t pid, int descriptor)
{
	struct opening opening = { .pid = pid, .descriptor = descriptor };
	char path[64];
	struct statx file;
	struct stat link;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, descriptor);
	/* Never wait for the server of somebody's network file. */
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) < 0)
		return opening;
	if (S_ISCHR(file.stx_mode)) {
		look_at_device(&opening, makedev(file.stx_rdev_major, file.stx_rdev_minor));
	} else if (S_ISSOCK(file.stx_mode)) {
		opening.channel = (struct channel){ CHANNEL_SOCKET, file.stx_ino };
		opening.receives = true;
	} else if (S_ISFIFO(file.stx_mode)) {
		opening.channel = (struct channel){ CHANNEL_PIPE, file.stx_ino };
		/* The link's own mode tells how the pipe was opened. */
		opening.receives = lstat(path, &link) == 0 && (link.st_mode & S_IRUSR);
	}
	return opening;
}

static bool has_channel(const struct consumers *consumers, struct channel channel)
{
	LIST_EACH (known, &consumers->channels)
		if (known->kind == channel.kind && known->id == channel.id)
			return true;
	return false;
}

static void add_destination(struct consumers *consumers, struct channel channel)
{
	if (channel.kind == CHANNEL_SOCKET)
		channel.id = peer_of_socket(channel.id);
	if (channel.kind != CHANNEL_NONE && !has_channel(consumers, channel))
		LIST_ADD(&consumers->arena, &consumers->channels, channel);
}

static void add_output(struct consumers *consumers, const char *path)
{
	int descriptor = path ? open(path, O_PATH | O_CLOEXEC) : STDOUT_FILENO;

	if (descriptor < 0)
		return;
	add_destination(consumers, look_at(getpid(), descriptor).channel);
	if (path)
		close(descriptor);
}

static void list_openings(struct arena *arena, int32_t pid, opening_list *openings)
{
	PROC_EACH (descriptors, pid, "fd") {
		struct opening opening = look_at(pid, descriptors.id);

		if (opening.channel.kind != CHANNEL_NONE)
			LIST_ADD(arena, openings, opening);
	}
}

static bool is_known(const struct consumers *consumers, int32_t pid)
{
	LIST_EACH (known, &consumers->pids)
		if (*known == pid)
			return true;
	return false;
}

static void add_consumer(struct consumers *consumers, int32_t pid, enum channel_kind reads)
{
	struct arena *arena = &consumers->arena;
	char name[64] = "?";

	proc_read_key(pid, "status", "Name", name, sizeof(name));
	LIST_ADD(arena, &consumers->pids, pid);
	LIST_ADD(arena, &consumers->names, arena_format(arena, "%s (%d)", name, pid));
	struct channel onward = look_at(pid, STDOUT_FILENO).channel;

	/* The socket of a terminal's owner leads to the system's log, not to the user. */
	if (reads != CHANNEL_TERMINAL || onward.kind != CHANNEL_SOCKET)
		add_destination(consumers, onward);
}

/* A terminal's owner, such as tmux or sudo, may draw on another terminal. */
static void add_terminals_of(struct consumers *consumers, int32_t pid, const opening_list *openings)
{
	LIST_EACH (opening, openings)
		if (opening->pid == pid && opening->channel.kind == CHANNEL_TERMINAL &&
		    !opening->receives)
			add_destination(consumers, opening->channel);
}

void local_find_consumers(const struct system *system, const string_list *paths,
                          struct consumers *consumers)
{
	struct arena arena = { 0 };
	opening_list openings = { 0 };

	(void)system;
	LIST_EACH (path, paths)
		add_output(consumers, *path);
	if (consumers->channels.count > 0)
		PROC_EACH (processes, 0, NULL)
			if (processes.id != getpid())
				list_openings(&arena, processes.id, &openings);
	for (size_t followed = 0; followed < consumers->channels.count;) {
		followed = consumers->channels.count;
		LIST_EACH (opening, &openings) {
			if (!opening->receives || is_known(consumers, opening->pid) ||
			    !has_channel(consumers, opening->channel))
				continue;
			add_consumer(consumers, opening->pid, opening->channel.kind);
			if (opening->channel.kind == CHANNEL_TERMINAL)
				add_terminals_of(consumers, opening->pid, &openings);
		}
	}
	arena_release(&arena);
}

bool consumers_include(struct consumers *consumers, int32_t pid)
{
	static const bool verdicts[] = { false, true };

	if (consumers->channels.count == 0 || pid <= 0)
		return is_known(consumers, pid);
	const bool *known = map_get(&consumers->verdicts, (uint64_t)pid, 0);

	if (known)
		return *known;
	if (!is_known(consumers, pid)) {
		struct opening input = look_at(pid, STDIN_FILENO);

		if (input.receives && has_channel(consumers, input.channel))
			add_consumer(consumers, pid, input.channel.kind);
	}
	if (consumers->verdicts.count == MAX_VERDICTS)
		map_release(&consumers->verdicts);
	map_put(&consumers->verdicts, (uint64_t)pid, 0,
	        (void *)&verdicts[is_known(consumers, pid)]);
	return is_known(consumers, pid);
}
