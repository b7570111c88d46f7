/* SPDX-License-Identifier: MIT */
/*
 * Provokes one kernel error, by name, for root in a throw-away guest that has loaded loop.ko and
 * ext4. origins.tsv says where each begins. Like any command that fails, it prints the error and
 * exits with 1; with 2 if the set-up has failed. Mounts, sockets and IPC are in its own namespaces.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/futex.h>
#include <linux/loop.h>
#include <linux/rtnetlink.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/swap.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define MUST(call) must((long)(call), #call)
#define NOBODY 65534

static char zeros[1 << 16] __attribute__((aligned(4096)));

static int must(long result, const char *call)
{
	if (result == -1) {
		perror(call);
		exit(2);
	}
	return (int)result;
}

static int new_file(const char *name)
{
	return MUST(open(name, O_RDWR | O_CREAT, 0600));
}

static int own_socket(int family, int type)
{
	MUST(unshare(CLONE_NEWNET));
	return MUST(socket(family, type, 0));
}

/* An address for documentation, in a network that has no interface up. */
static struct sockaddr *nowhere(void)
{
	static struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = 9 };

	address.sin_addr.s_addr = inet_addr("192.0.2.1");
	return (struct sockaddr *)&address;
}

static const char *free_loop(void)
{
	static char path[32];

	snprintf(path, sizeof(path), "/dev/loop%d",
	         MUST(ioctl(MUST(open("/dev/loop-control", O_RDWR)), LOOP_CTL_GET_FREE)));
	return path;
}

static const char *empty_disk(void)
{
	struct loop_config config = { (__u32)new_file("disk"),
		                      .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	const char *path = free_loop();

	MUST(ftruncate((int)config.fd, 1 << 20));
	MUST(ioctl(MUST(open(path, O_RDWR)), LOOP_CONFIGURE, &config));
	return path;
}

static long rmdir_full(void)
{
	new_file("folder/file");
	return rmdir("folder");
}

static long mkdir_twice(void)
{
	return mkdir("folder", 0700);
}

static long link_folder(void)
{
	return link("folder", "other");
}

static long open_link(void)
{
	MUST(symlink("folder", "link"));
	return open("link", O_RDONLY | O_NOFOLLOW);
}

static long open_missing(void)
{
	return open("folder/missing", O_RDONLY);
}

static long open_denied(void)
{
	new_file("secret");
	MUST(setuid(NOBODY));
	return open("secret", O_RDONLY);
}

static long open_too_many(void)
{
	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 }));
	return open("folder", O_RDONLY);
}

static long chown_denied(void)
{
	int file = new_file("file");

	MUST(setuid(NOBODY));
	return fchown(file, NOBODY, NOBODY);
}

static long mkdir_read_only(void)
{
	MUST(mount(NULL, "/mnt", NULL, MS_REMOUNT | MS_RDONLY, NULL));
	return mkdir("new", 0700);
}

static long truncate_device(void)
{
	return ftruncate(MUST(open("/dev/null", O_WRONLY)), 1);
}

static long fallocate_mode(void)
{
	return fallocate(new_file("file"), FALLOC_FL_ZERO_RANGE, 0, 1);
}

static long seek_before(void)
{
	return lseek(new_file("file"), -5, SEEK_SET);
}

static long flock_held(void)
{
	MUST(flock(new_file("file"), LOCK_EX));
	return flock(new_file("file"), LOCK_EX | LOCK_NB);
}

static long xattr_on_link(void)
{
	MUST(symlink("folder", "link"));
	return lsetxattr("link", "user.colour", "red", 3, 0);
}

static long epoll_file(void)
{
	return epoll_ctl(MUST(epoll_create1(0)), EPOLL_CTL_ADD, new_file("file"),
	                 &(struct epoll_event){ .events = EPOLLIN });
}

static long pipe_broken(void)
{
	int ends[2];

	signal(SIGPIPE, SIG_IGN);
	MUST(pipe(ends));
	close(ends[0]);
	return write(ends[1], "x", 1);
}

static long umount_busy(void)
{
	return umount("/mnt");
}

static long mount_type(void)
{
	return mount("none", "folder", "nonesuch", 0, NULL);
}

static long mount_empty(void)
{
	return mount(empty_disk(), "folder", "ext4", MS_SILENT, NULL);
}

static long swap_empty(void)
{
	return swapon(empty_disk(), 0);
}

static long loop_unbound(void)
{
	return ioctl(MUST(open(free_loop(), O_RDWR)), LOOP_CLR_FD);
}

static long mprotect_hole(void)
{
	MUST(munmap(zeros, 4096));
	return mprotect(zeros, 4096, PROT_READ);
}

static long mremap_flags(void)
{
	return syscall(SYS_mremap, zeros, 4096, 8192, MREMAP_FIXED, zeros + 16384);
}

static long limit_files(void)
{
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0x7fffffff, 0x7fffffff });
}

static long sched_priority(void)
{
	return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 200 });
}

static long nice_denied(void)
{
	MUST(setuid(NOBODY));
	return setpriority(PRIO_PROCESS, 0, -5);
}

static long sleep_too_fine(void)
{
	return nanosleep(&(struct timespec){ .tv_nsec = 2000000000 }, NULL);
}

static long futex_unaligned(void)
{
	return syscall(SYS_futex, zeros + 1, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static long shm_empty(void)
{
	MUST(unshare(CLONE_NEWIPC));
	return shmget(IPC_PRIVATE, 0, 0600);
}

static long sysctl_range(void)
{
	MUST(unshare(CLONE_NEWNET));
	return write(MUST(open("/proc/sys/net/ipv4/tcp_adv_win_scale", O_WRONLY)), "99", 2);
}

static long module_junk(void)
{
	return syscall(SYS_init_module, zeros, 4096, "");
}

static long bpf_key(void)
{
	union bpf_attr map = { .map_type = BPF_MAP_TYPE_ARRAY, 3, 8, 1 };

	return syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
}

static long udp_too_long(void)
{
	return sendto(own_socket(AF_INET, SOCK_DGRAM), zeros, sizeof(zeros), 0, nowhere(),
	              sizeof(struct sockaddr_in));
}

static long listen_udp(void)
{
	return listen(own_socket(AF_INET, SOCK_DGRAM), 1);
}

static long unix_refused(void)
{
	struct sockaddr_un address = { AF_UNIX, "socket" };

	MUST(bind(own_socket(AF_UNIX, SOCK_STREAM), (struct sockaddr *)&address, sizeof(address)));
	return connect(MUST(socket(AF_UNIX, SOCK_STREAM, 0)), (struct sockaddr *)&address,
	               sizeof(address));
}

/* As `ip link delete lo`. */
static long netlink_delete(void)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = { { sizeof(request), RTM_DELLINK, .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK },
		      { .ifi_index = 1 } };
	int route = own_socket(AF_NETLINK, SOCK_RAW);

	MUST(send(route, &request, sizeof(request), 0));
	MUST(recv(route, zeros, sizeof(zeros), 0));
	memcpy(&errno, NLMSG_DATA(zeros), sizeof(errno));
	errno = -errno;
	return errno ? -1 : 0;
}

// clang-format off
#define CASE(name) { #name, name }
static const struct {
	const char *name;
	long (*provoke)(void);
} cases[] = {
	CASE(rmdir_full), CASE(mkdir_twice), CASE(link_folder), CASE(open_link),
	CASE(open_missing), CASE(open_denied), CASE(open_too_many), CASE(chown_denied),
	CASE(mkdir_read_only), CASE(truncate_device), CASE(fallocate_mode), CASE(seek_before),
	CASE(flock_held), CASE(xattr_on_link), CASE(epoll_file), CASE(pipe_broken),
	CASE(umount_busy), CASE(mount_type), CASE(mount_empty), CASE(swap_empty),
	CASE(loop_unbound), CASE(mprotect_hole), CASE(mremap_flags), CASE(limit_files),
	CASE(sched_priority), CASE(nice_denied), CASE(sleep_too_fine), CASE(futex_unaligned),
	CASE(shm_empty), CASE(sysctl_range), CASE(module_junk), CASE(bpf_key),
	CASE(udp_too_long), CASE(listen_udp), CASE(unix_refused), CASE(netlink_delete),
};
// clang-format on

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(*cases); i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		MUST(unshare(CLONE_NEWNS));
		MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
		MUST(mount("none", "/mnt", "tmpfs", 0, NULL));
		MUST(chdir("/mnt"));
		MUST(mkdir("folder", 0755));
		if (cases[i].provoke() != -1)
			return 0;
		fprintf(stderr, "%s: %s\n", argv[1], strerror(errno));
		return 1;
	}
	fprintf(stderr, "usage: errors NAME, with a name from origins.tsv\n");
	return 2;
}
