/* SPDX-License-Identifier: MIT */
/* Hard use of the module, on a machine with two CPUs: stress SCENARIO [ARGUMENT...] */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "client.h"

#define CPUS 2
#define BURST 100

struct storm {
	struct gust {
		struct storm *storm;
		pthread_t thread;
		int cpu;
	} gusts[CPUS];
	bool over;
	unsigned long reads;
};

static void *blow(void *argument)
{
	struct gust *gust = argument;
	cpu_set_t only;

	while (!__atomic_load_n(&gust->storm->over, __ATOMIC_RELAXED)) {
		CPU_ZERO(&only);
		CPU_SET(gust->cpu, &only);
		sched_setaffinity(0, sizeof(only), &only); /* fails while the CPU is offline */
		make_reads(BURST);
		__atomic_add_fetch(&gust->storm->reads, BURST, __ATOMIC_RELAXED);
	}
	return NULL;
}

static void storm_begin(struct storm *storm)
{
	*storm = (struct storm){ 0 };
	for (int cpu = 0; cpu < CPUS; cpu++) {
		storm->gusts[cpu] = (struct gust){ .storm = storm, .cpu = cpu };
		CHECK(!pthread_create(&storm->gusts[cpu].thread, NULL, blow, &storm->gusts[cpu]));
	}
}

static void storm_end(struct storm *storm)
{
	__atomic_store_n(&storm->over, true, __ATOMIC_RELAXED);
	for (int cpu = 0; cpu < CPUS; cpu++)
		pthread_join(storm->gusts[cpu].thread, NULL);
}

/* Each read is then two hits. */
static void start_tracing_reads(struct client *client)
{
	client_open(client, own_configuration());
	CHECK(!client_arm(client, client_site(client, "vfs_read", KMOD_SITE_RETURN)).refusal);
	CHECK(!client_arm(client, client_site(client, "vfs_read", KMOD_SITE_STACK)).refusal);
	client_call(client, KMOD_START);
}

/* With no timeout: a wake-up that never comes hangs the test. */
static void keep_from(struct client *client, int cpu, uint64_t count)
{
	struct pollfd wanted = { .fd = client->device, .events = POLLIN };

	for (count += client->kept[cpu]; client->kept[cpu] < count; client_drain(client, true))
		CHECK(poll(&wanted, 1, -1) == 1);
}

static void wait_for_losses(const struct client *client)
{
	for (int cpu = 0; cpu < CPUS; cpu++)
		while (*(volatile __u64 *)&client->control->rings[cpu].lost == 0)
			usleep(1000);
}

static void finish_with_all_counted(struct client *client, unsigned long reads)
{
	struct kmod_misses misses;

	client_call(client, KMOD_STOP);
	client_drain(client, true);
	CHECK(ioctl(client->device, KMOD_COUNT_MISSES, &misses) == 0);
	CHECK(misses.returns == 0 && misses.hits == 0);
	CHECK(client_kept(client) + client_lost(client) == 2 * (uint64_t)reads);
	client_close(client);
}

static void storm_on_both_cpus(char **arguments)
{
	struct client client;
	struct storm storm;

	(void)arguments;
	start_tracing_reads(&client);
	storm_begin(&storm);
	wait_for_losses(&client);
	for (int cpu = 0; cpu < CPUS; cpu++)
		keep_from(&client, cpu, 5000);
	storm_end(&storm);
	finish_with_all_counted(&client, storm.reads);
}

static void set_second_cpu_online(bool online)
{
	int file = open("/sys/devices/system/cpu/cpu1/online", O_WRONLY);

	CHECK(write(file, online ? "1" : "0", 1) == 1);
	close(file);
}

/* The second trace begins while the CPU is offline, and must see it once it is back. */
static void cpu_goes_offline(char **arguments)
{
	struct client before, during;
	struct storm storm;

	(void)arguments;
	start_tracing_reads(&before);
	storm_begin(&storm);
	keep_from(&before, 1, 200);
	set_second_cpu_online(false);
	start_tracing_reads(&during);
	keep_from(&before, 0, 200);
	set_second_cpu_online(true);
	keep_from(&during, 1, 200);
	keep_from(&before, 1, 1000);
	client_close(&during);
	storm_end(&storm);
	finish_with_all_counted(&before, storm.reads);
}

static bool no_probe_is_registered(void)
{
	int list = open("/sys/kernel/debug/kprobes/list", O_RDONLY);
	char byte;
	bool empty = read(list, &byte, 1) == 0;

	CHECK(list >= 0);
	close(list);
	return empty;
}

/* The storm is this process's, so it rages on while the tracer dies. */
static void killed_in_mid_storm(char **arguments)
{
	struct kmod_configuration parents = own_configuration();
	struct storm storm;
	int status;

	(void)arguments;
	storm_begin(&storm);
	for (int round = 0; round < 3; round++) {
		pid_t tracer = fork();

		if (tracer == 0) {
			struct client client;

			client_open(&client, parents);
			client_arm(&client, client_site(&client, "vfs_read", KMOD_SITE_RETURN));
			client_arm(&client, client_site(&client, "vfs_read", KMOD_SITE_STACK));
			client_call(&client, KMOD_START);
			wait_for_losses(&client);
			CHECK(!no_probe_is_registered());
			raise(SIGKILL);
		}
		CHECK(waitpid(tracer, &status, 0) == tracer && WTERMSIG(status) == SIGKILL);
		CHECK(no_probe_is_registered());
	}
	storm_end(&storm);
}

static void closed_but_still_mapped(char **arguments)
{
	struct client client;

	(void)arguments;
	start_tracing_reads(&client);
	CHECK(!no_probe_is_registered());
	close(client.device);
	CHECK(no_probe_is_registered());
}

static void several_traces(char **arguments)
{
	struct client clients[4];

	(void)arguments;
	for (size_t i = 0; i < COUNT(clients); i++)
		start_tracing_reads(&clients[i]);
	for (size_t i = 0; i < COUNT(clients); i++) {
		make_reads(20);
		finish_with_all_counted(&clients[i], 20 * (i + 1));
	}
}

static void *sleep_in_read(void *pipe_end)
{
	char byte;

	CHECK(read(*(int *)pipe_end, &byte, 1) == 1);
	return NULL;
}

/* A sleeper has entered once its entry is in the ring. The site has 16 slots for returns. */
static void more_sleepers_than_slots(char **arguments)
{
	static const char bytes[50];
	pthread_t sleepers[COUNT(bytes)];
	struct kmod_misses misses;
	struct client client;
	int ends[2];

	(void)arguments;
	CHECK(pipe(ends) == 0);
	client_open(&client, own_configuration());
	client_arm(&client, client_site(&client, "vfs_read", 0));
	client_arm(&client, client_site(&client, "vfs_read", KMOD_SITE_RETURN));
	client_call(&client, KMOD_START);
	for (size_t i = 0; i < COUNT(sleepers); i++)
		CHECK(pthread_create(&sleepers[i], NULL, sleep_in_read, &ends[0]) == 0);
	for (; client_kept(&client) < COUNT(sleepers); client_drain(&client, true))
		usleep(1000);
	CHECK(write(ends[1], bytes, sizeof(bytes)) == sizeof(bytes));
	for (size_t i = 0; i < COUNT(sleepers); i++)
		pthread_join(sleepers[i], NULL);
	client_drain(&client, true);
	CHECK(ioctl(client.device, KMOD_COUNT_MISSES, &misses) == 0);
	CHECK(client_kept(&client) == 50 + 16 && misses.returns == 50 - 16);
}

/* Prints those of the functions that could be armed. */
static void probes_on(char **functions)
{
	struct kmod_configuration everything = own_configuration();
	struct kmod_misses misses;
	struct client client;
	struct storm storm;

	everything.scope = KMOD_SCOPE_ALL;
	everything.pid_count = 0;
	client_open(&client, everything);
	for (; *functions; functions++) {
		uint32_t flags = KMOD_SITE_RETURN | KMOD_SITE_STACK;

		if (client_arm(&client, client_site(&client, *functions, KMOD_SITE_STACK)).refusal)
			continue;
		client_arm(&client, client_site(&client, *functions, flags));
		printf("%s\n", *functions);
	}
	client_call(&client, KMOD_START);
	storm_begin(&storm);
	for (int cpu = 0; cpu < CPUS; cpu++)
		for (; client.kept[cpu] < 1000; client_drain(&client, false))
			usleep(1000);
	client_call(&client, KMOD_STOP);
	storm_end(&storm);
	CHECK(ioctl(client.device, KMOD_COUNT_MISSES, &misses) == 0);
	CHECK(misses.hits > 0);
}

/* One sleeper's return is still redirected when the module goes. */
static void rounds_of_loading(char **arguments)
{
	int module = open(arguments[0], O_RDONLY);

	for (int round = 0; round < atoi(arguments[1]); round++) {
		struct kmod_configuration everything = own_configuration();
		uint32_t flags = round % 10 == 0 ? KMOD_SITE_RETURN : KMOD_SITE_STACK;
		struct client client;
		pthread_t sleeper;
		int ends[2];

		CHECK(pipe(ends) == 0);
		CHECK(syscall(SYS_finit_module, module, "", 0) == 0);
		everything.scope = KMOD_SCOPE_ALL;
		everything.pid_count = 0;
		client_open(&client, everything);
		CHECK(!client_arm(&client, client_site(&client, "vfs_read", flags)).refusal);
		client_call(&client, KMOD_START);
		CHECK(pthread_create(&sleeper, NULL, sleep_in_read, &ends[0]) == 0);
		make_reads(5);
		client_drain(&client, false);
		CHECK(client_kept(&client) >= 5);
		FAILS_WITH(EWOULDBLOCK, syscall(SYS_delete_module, "tapline", O_NONBLOCK));
		client_close(&client);
		CHECK(syscall(SYS_delete_module, "tapline", O_NONBLOCK) == 0);
		CHECK(write(ends[1], "", 1) == 1);
		pthread_join(sleeper, NULL);
		close(ends[0]);
		close(ends[1]);
	}
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(char **arguments);
	} scenarios[] = {
		{ "storm", storm_on_both_cpus }, { "offline", cpu_goes_offline },
		{ "kill", killed_in_mid_storm }, { "close", closed_but_still_mapped },
		{ "several", several_traces },   { "sleepers", more_sleepers_than_slots },
		{ "probe", probes_on },          { "rounds", rounds_of_loading },
	};

	for (size_t i = 0; count > 1 && i < COUNT(scenarios); i++) {
		if (strcmp(arguments[1], scenarios[i].name) == 0) {
			scenarios[i].run(arguments + 2);
			return 0;
		}
	}
	return 2;
}
