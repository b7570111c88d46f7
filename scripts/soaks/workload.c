/* SPDX-License-Identifier: MIT */
/*
 * Takes a kernel through files, mounts, sockets, processes and modules, by ways that fail too.
 * It prints what each step gave, which is the same on every run. Its folder must hold dummy.ko,
 * and disk.img with an ext2 file system.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define SHOW(call) show(#call, (long)(call))
/* For a descriptor or an id, whose number may differ. */
#define OPEN(call) show_success(#call, (int)(call))

static char text[12000], copy[sizeof(text)];

static void show(const char *call, long result)
{
	printf("%s = %ld\n", call, result == -1 ? -errno : result);
}

static int show_success(const char *call, int result)
{
	show(call, result < 0 ? result : 0);
	return result;
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	if (!folder)
		return -1;
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void use_files(void)
{
	int watch = OPEN(inotify_init());
	struct stat status = { 0 };

	OPEN(inotify_add_watch(watch, ".", IN_CREATE));
	SHOW(mkdir("folder", 0755));
	SHOW(mkdir("folder", 0755));
	SHOW(read(watch, copy, sizeof(copy)));
	close(watch);
	int file = OPEN(open("folder/file", O_RDWR | O_CREAT, 0644));

	SHOW(write(file, text, sizeof(text)));
	SHOW(fsync(file));
	SHOW(pread(file, copy, sizeof(copy), 0));
	SHOW(memcmp(text, copy, sizeof(text)));
	SHOW(syscall(SYS_write, file, 8, 100));
	SHOW(flock(file, LOCK_EX));
	SHOW(lockf(file, F_LOCK, 10));
	SHOW(fchown(file, 1, 1));
	SHOW(fsetxattr(file, "trusted.a", "b", 1, 0));
	SHOW(fgetxattr(file, "trusted.a", copy, 8));
	char *mapped = mmap(NULL, sizeof(text), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	SHOW(mapped != MAP_FAILED && mapped[5000]++ == text[5000]);
	SHOW(munmap(mapped, sizeof(text)));
	SHOW(ftruncate(file, 100));
	SHOW(link("folder/file", "link"));
	SHOW(symlink("link", "symlink"));
	SHOW(stat("symlink", &status));
	SHOW(status.st_size + status.st_nlink);
	SHOW(rmdir("folder"));
	SHOW(rename("folder/file", "moved"));
	SHOW(count_entries("."));
	SHOW(open("moved/none", O_RDONLY));
	close(file);
	SHOW(unlink("symlink") | unlink("link") | unlink("moved") | rmdir("folder"));
}

static void use_mount(const char *source, const char *type)
{
	SHOW(mount(source, "mount", type, 0, "nonsense=1"));
	SHOW(mount(source, "mount", type, 0, NULL));
	SHOW(chdir("mount"));
	use_files();
	SHOW(umount("."));
	SHOW(chdir(".."));
	SHOW(mount(NULL, "mount", NULL, MS_REMOUNT | MS_RDONLY, NULL));
	SHOW(mkdir("mount/folder", 0755));
	SHOW(umount("mount"));
}

static void use_mounts(void)
{
	int image = OPEN(open("disk.img", O_RDWR)), loop = OPEN(open("/dev/loop0", O_RDWR));

	SHOW(mkdir("mount", 0755));
	use_mount("none", "tmpfs");
	SHOW(ioctl(loop, LOOP_SET_FD, image));
	use_mount("/dev/loop0", "ext4");
	SHOW(ioctl(loop, LOOP_CLR_FD));
	close(loop);
	close(image);
	SHOW(mount("none", "mount", "proc", 0, NULL));
	SHOW(count_entries("mount/self/ns"));
	int maps = OPEN(open("mount/self/maps", O_RDONLY));

	SHOW(read(maps, copy, sizeof(copy)) > 0);
	close(maps);
	SHOW(umount("mount"));
	SHOW(rmdir("mount"));
}

static void exchange(int sender, int receiver)
{
	struct epoll_event event = { .events = EPOLLIN };
	int waiter = OPEN(epoll_create1(0));

	SHOW(epoll_ctl(waiter, EPOLL_CTL_ADD, receiver, &event));
	SHOW(write(sender, text, 1000));
	SHOW(epoll_wait(waiter, &event, 1, -1));
	SHOW(poll(&(struct pollfd){ .fd = receiver, .events = POLLIN }, 1, -1));
	SHOW(read(receiver, copy, sizeof(copy)));
	SHOW(memcmp(text, copy, 1000));
	close(waiter);
	close(sender);
	close(receiver);
}

static void use_network(int family, int type)
{
	struct sockaddr_in old = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 new = { .sin6_family = AF_INET6, .sin6_addr = in6addr_loopback };
	struct sockaddr *address = family == AF_INET ? (void *)&old : (void *)&new;
	socklen_t size = family == AF_INET ? sizeof(old) : sizeof(new);
	int server = OPEN(socket(family, type, 0)), client = OPEN(socket(family, type, 0));

	SHOW(bind(server, address, size));
	SHOW(getsockname(server, address, &size));
	SHOW(bind(client, address, size));
	SHOW(listen(server, 1));
	SHOW(setsockopt(client, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int)));
	SHOW(connect(client, address, size));
	exchange(client, type == SOCK_STREAM ? accept(server, NULL, NULL) : dup(server));
	close(server);
}

static void use_sockets(void)
{
	int pair[2];

	use_network(AF_INET, SOCK_STREAM);
	use_network(AF_INET, SOCK_DGRAM);
	use_network(AF_INET6, SOCK_STREAM);
	SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	exchange(pair[0], pair[1]);
	SHOW(pipe(pair));
	exchange(pair[1], pair[0]);
}

static void *count_up(void *counter)
{
	SHOW(eventfd_write(*(int *)counter, 7));
	return NULL;
}

static void note_signal(int number)
{
	copy[0] = (char)number;
}

static int status_of(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

static void use_processes(void)
{
	int counter = OPEN(eventfd(0, 0)), timer = OPEN(timerfd_create(CLOCK_MONOTONIC, 0));
	int segment = OPEN(shmget(IPC_PRIVATE, 4096, 0600));
	char *memory =
		mmap(NULL, 16384, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;
	pid_t child = fork();

	if (child == 0)
		_exit(unshare(CLONE_NEWNS | CLONE_NEWUTS) || setuid(1) ||
		                      execl("/bin/false", "false", NULL)
		              ? 9
		              : 0);
	SHOW(status_of(child));
	child = fork();
	if (child == 0)
		_exit(pause());
	SHOW(kill(child, SIGKILL));
	SHOW(status_of(child));
	if (pthread_create(&thread, NULL, count_up, &counter) == 0)
		SHOW(pthread_join(thread, NULL));
	SHOW(read(counter, copy, 8));
	signal(SIGUSR1, note_signal);
	SHOW(raise(SIGUSR1));
	SHOW(copy[0]);
	SHOW(timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL));
	SHOW(read(timer, copy, 8));
	SHOW(shmdt(shmat(segment, NULL, 0)));
	SHOW(shmctl(segment, IPC_RMID, NULL));
	memset(memory, 1, 16384);
	SHOW(mprotect(memory + 4096, 4096, PROT_READ));
	SHOW(madvise(memory, 4096, MADV_DONTNEED));
	SHOW(memory[0] + memory[4096]);
	SHOW(mremap(memory + 8192, 8192, 65536, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void set_link(const char *name)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = { { .nlmsg_len = sizeof(request),
		        .nlmsg_type = RTM_SETLINK,
		        .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK },
		      { .ifi_index = (int)if_nametoindex(name),
		        .ifi_flags = IFF_PROMISC,
		        .ifi_change = IFF_PROMISC } };
	int route = OPEN(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
	struct nlmsgerr reply;

	SHOW(write(route, &request, sizeof(request)));
	SHOW(read(route, copy, sizeof(copy)));
	memcpy(&reply, copy + NLMSG_HDRLEN, sizeof(reply));
	SHOW(reply.error);
	close(route);
}

static void use_modules(void)
{
	int module = OPEN(open("dummy.ko", O_RDONLY));

	SHOW(syscall(SYS_init_module, text, sizeof(text), ""));
	SHOW(syscall(SYS_finit_module, module, "numdummies=1", 0));
	set_link("dummy0");
	SHOW(count_entries("/sys/class/net/dummy0/queues"));
	SHOW(syscall(SYS_delete_module, "dummy", 0));
	SHOW(syscall(SYS_delete_module, "dummy", 0));
	close(module);
}

int main(void)
{
	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = (char)(i * 7 + i / 256);
	use_mounts();
	use_sockets();
	use_processes();
	use_modules();
	puts("done");
	return 0;
}
