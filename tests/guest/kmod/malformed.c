/* SPDX-License-Identifier: MIT */
/* Gives the module what the plugin never would. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "client.h"

#define PUSH                                                                                       \
	{                                                                                          \
		KMOD_OP_IMMEDIATE, 0, 0, 0                                                         \
	}
#define STORE                                                                                      \
	{                                                                                          \
		KMOD_OP_STORE_NUMBER, 0, 0, 0                                                      \
	}

static void set_sys_admin(bool held)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	CHECK(syscall(SYS_capget, &header, data) == 0);
	data[0].effective = data[0].permitted & ~(held ? 0 : 1U << CAP_SYS_ADMIN);
	CHECK(syscall(SYS_capset, &header, data) == 0);
}

static void needs_the_capability(void)
{
	struct client client;

	client_greet(&client);
	set_sys_admin(false);
	FAILS_WITH(EPERM, open("/dev/tapline", O_RDWR));
	FAILS_WITH(EPERM, ioctl(client.device, KMOD_STOP));
	set_sys_admin(true);
	close(client.device);
}

static void refuses_another_version(void)
{
	struct kmod_greeting greeting = { .version = KMOD_VERSION + 1 };
	struct kmod_configuration configuration = own_configuration();
	int device = open("/dev/tapline", O_RDWR);

	FAILS_WITH(EPROTO, ioctl(device, KMOD_GREET, &greeting));
	CHECK(greeting.version == KMOD_VERSION);
	FAILS_WITH(EBADFD, ioctl(device, KMOD_CONFIGURE, &configuration));
	close(device);
}

#define REFUSES_CONFIGURATION(code, change)                                                        \
	do {                                                                                       \
		struct kmod_configuration bad = own_configuration();                               \
		bad.change;                                                                        \
		FAILS_WITH(code, ioctl(client.device, KMOD_CONFIGURE, &bad));                      \
	} while (0)

static void refuses_bad_configurations(void)
{
	static const int32_t nobody = INT32_MAX;
	struct kmod_misses misses;
	struct client client;

	client_greet(&client);
	REFUSES_CONFIGURATION(EINVAL, ring_size = 0);
	REFUSES_CONFIGURATION(EINVAL, ring_size = 65537);
	REFUSES_CONFIGURATION(EINVAL, ring_size = 1U << 31);
	REFUSES_CONFIGURATION(ENOMEM, ring_size = KMOD_MAX_RING);
	REFUSES_CONFIGURATION(EINVAL, scope = 3);
	REFUSES_CONFIGURATION(EINVAL, pid_count = 0);
	REFUSES_CONFIGURATION(EINVAL, excluded_count = UINT32_MAX);
	REFUSES_CONFIGURATION(EINVAL, site_count = UINT32_MAX);
	REFUSES_CONFIGURATION(EINVAL, stack_depth = KMOD_MAX_CHAIN + 1);
	REFUSES_CONFIGURATION(EINVAL, user_stack_size = 12);
	REFUSES_CONFIGURATION(EFAULT, pids = 8);
	REFUSES_CONFIGURATION(ESRCH, pids = (uintptr_t)&nobody);
	FAILS_WITH(EFAULT, ioctl(client.device, KMOD_CONFIGURE, NULL));
	FAILS_WITH(EBADFD, ioctl(client.device, KMOD_START));
	FAILS_WITH(EBADFD, ioctl(client.device, KMOD_COUNT_MISSES, &misses));
	FAILS_WITH(ENOTTY, ioctl(client.device, _IO(KMOD_IOCTL, 0)));
	CHECK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, client.device, 0) == MAP_FAILED);
	close(client.device);
}

static void refuses_bad_programs(struct client *client)
{
	static const struct {
		uint32_t count;
		struct kmod_op ops[4];
	} programs[] = {
		{ 1, { { 0, 0, 0, 0 } } },
		{ 2, { PUSH, { KMOD_OP_STORE_STRING + 1, 0, 0, 0 } } },
		{ 1, { STORE } },
		{ 1, { PUSH } },
		{ 3, { PUSH, { KMOD_OP_ADD, 0, 0, 0 }, STORE } },
		{ 2, { { KMOD_OP_REGISTER, 0, 4, 1024 }, STORE } },
		{ 2, { { KMOD_OP_REGISTER, 0, 8, (__u64)-8 }, STORE } },
		{ 2, { { KMOD_OP_PLACE, 0, 1, 0 }, STORE } },
		{ 2, { { KMOD_OP_COMM, 0, 0, 2 }, STORE } },
		{ 3, { PUSH, { KMOD_OP_LOAD, 0, 16, 0 }, STORE } },
		{ 3, { PUSH, { KMOD_OP_LOAD, 2, 4, 0 }, STORE } },
		{ 2, { PUSH, { KMOD_OP_STORE_BYTES, 0, UINT32_MAX, 0 } } },
		{ 2, { PUSH, { KMOD_OP_STORE_STRING, 0, 0, 0 } } },
	};

	for (size_t i = 0; i < COUNT(programs); i++) {
		struct kmod_site site = client_site(client, "vfs_read", 0);

		site.ops = (uintptr_t)programs[i].ops;
		site.capture_count = programs[i].count;
		FAILS_WITH(EINVAL, ioctl(client->device, KMOD_ADD_SITE, &site));
	}
}

#define REFUSES_SITE(code, change)                                                                 \
	do {                                                                                       \
		struct kmod_site bad = client_site(client, "vfs_read", KMOD_SITE_RETURN);          \
		bad.change;                                                                        \
		FAILS_WITH(code, ioctl(client->device, KMOD_ADD_SITE, &bad));                      \
	} while (0)

static void refuses_bad_sites(struct client *client)
{
	struct kmod_outcome unknown = { .site = UINT32_MAX };
	struct kmod_site site = client_site(client, "vfs_read", 0);

	REFUSES_SITE(EINVAL, outcome.site = UINT32_MAX);
	REFUSES_SITE(EINVAL, flags = KMOD_SITE_FLAGS + 1);
	REFUSES_SITE(EINVAL, place_count = 0);
	REFUSES_SITE(EINVAL, place_count = UINT32_MAX);
	REFUSES_SITE(EINVAL, capture_count = UINT32_MAX);
	REFUSES_SITE(EINVAL, filter_count = UINT32_MAX);
	REFUSES_SITE(EINVAL, max_active = 0);
	REFUSES_SITE(EINVAL, max_active = UINT32_MAX);
	REFUSES_SITE(EINVAL, build_id_size = KMOD_BUILD_ID_SIZE + 1);
	REFUSES_SITE(EFAULT, ops = 8);
	REFUSES_SITE(EFAULT, places = 8);
	FAILS_WITH(EINVAL, ioctl(client->device, KMOD_ENABLE_SITE, &unknown));
	memset(site.module, 'x', sizeof(site.module));
	FAILS_WITH(EINVAL, ioctl(client->device, KMOD_ADD_SITE, &site));
	CHECK(client_arm(client, client_site(client, "no_such_function", 0)).refusal);
	CHECK(client_arm(client, client_site(client, "", 0)).refusal);

	site = client_site(client, "", 0);
	((struct kmod_place *)(uintptr_t)site.places)->address = 4096;
	CHECK(client_arm(client, site).refusal == KMOD_REFUSED_NO_SYMBOL);
	CHECK(mmap(NULL, 1 << 24, PROT_READ, MAP_SHARED, client->device, KMOD_RING_OFFSET(0)) ==
	      MAP_FAILED);
	CHECK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, client->device, KMOD_RING_OFFSET(999)) ==
	      MAP_FAILED);
}

static void refuses_itself(struct client *client)
{
	struct kmod_site site = client_site(client, "hit_instruction", 0);

	strcpy(site.module, "tapline");
	CHECK(client_arm(client, site).refusal == KMOD_REFUSED_OWN_CODE);
	site = client_site(client, "program_capture", KMOD_SITE_RETURN);
	CHECK(client_arm(client, site).refusal == KMOD_REFUSED_OWN_CODE);
}

/* Reads go to user memory only: on a 32-bit kernel, a random address may be a device's register. */
static struct kmod_op random_op(uint32_t depth, unsigned *seed)
{
	struct kmod_op op = { .code = 1 + rand_r(seed) % (depth == 0   ? KMOD_OP_UNKNOWN
		                                          : depth == 1 ? KMOD_OP_STORE_STRING
		                                                       : KMOD_OP_BELOW) };

	if (depth == 1 && op.code >= KMOD_OP_ADD && op.code <= KMOD_OP_BELOW)
		op.code = KMOD_OP_STORE_NUMBER + op.code % 3;
	if (op.code == KMOD_OP_REGISTER || op.code == KMOD_OP_LOAD)
		op.size = 1U << rand_r(seed) % 4;
	if (op.code > KMOD_OP_STORE_NUMBER)
		op.size = rand_r(seed) % 5000;
	if (op.code == KMOD_OP_LOAD || op.code > KMOD_OP_STORE_NUMBER)
		op.flags = KMOD_READ_USER;
	if (op.code <= KMOD_OP_PLACE)
		op.operand = rand_r(seed) % 64;
	if (op.code == KMOD_OP_IMMEDIATE && op.operand % 2)
		op.operand += (uintptr_t)seed;
	if (rand_r(seed) % 64 == 0)
		op.size ^= 1U << rand_r(seed) % 32;
	return op;
}

/* What is accepted then runs. Returns how many programs were. */
static unsigned add_random_programs(struct client *client, unsigned tries)
{
	unsigned seed = 1, accepted = 0;
	struct kmod_outcome outcomes[tries];

	for (unsigned i = 0; i < tries; i++) {
		struct kmod_site site = client_site(client, "vfs_read", 0);
		struct kmod_op ops[24];
		uint32_t depth = 0, count = 0;

		while (count < COUNT(ops) && (count < 8 || depth > 0)) {
			ops[count] = random_op(depth, &seed);
			depth +=
				(ops[count].code < KMOD_OP_LOAD) - (ops[count].code > KMOD_OP_LOAD);
			count++;
		}
		site.ops = (uintptr_t)ops;
		site.capture_count = count;
		if (ioctl(client->device, KMOD_ADD_SITE, &site) == 0)
			outcomes[accepted++] = site.outcome;
		else
			CHECK(errno == EINVAL);
	}
	/* Afterwards: an enabled probe holds up each later one for a grace period. */
	for (unsigned i = 0; i < accepted; i++)
		CHECK(ioctl(client->device, KMOD_ENABLE_SITE, &outcomes[i]) == 0);
	return accepted;
}

static void survives_a_scribbled_control_page(struct client *client)
{
	uint32_t size = client->control->rings[0].size;
	unsigned seed = 2;

	for (unsigned round = 0; round < 50; round++) {
		unsigned char *bytes = (unsigned char *)client->control->rings;

		for (size_t i = 0; i < client->cpu_count * sizeof(struct kmod_ring_state); i++)
			bytes[i] = round % 2 ? 0 : (unsigned char)rand_r(&seed);
		make_reads(1);
	}
	for (uint32_t cpu = 0; cpu < client->cpu_count; cpu++)
		client->control->rings[cpu].size = size;
}

int main(void)
{
	struct client client;

	needs_the_capability();
	refuses_another_version();
	refuses_bad_configurations();
	client_open(&client, own_configuration());
	refuses_bad_programs(&client);
	refuses_bad_sites(&client);
	refuses_itself(&client);

	unsigned tries = 80, accepted = add_random_programs(&client, tries);
	struct kmod_site late = client_site(&client, "vfs_read", 0);

	CHECK(accepted >= 20 && accepted < tries);
	client_call(&client, KMOD_START);
	FAILS_WITH(EBADFD, ioctl(client.device, KMOD_ADD_SITE, &late));
	make_reads(3);
	client_drain(&client, false);
	CHECK(client_kept(&client) + client_lost(&client) == 3 * accepted);
	survives_a_scribbled_control_page(&client);
	client_close(&client);
	return 0;
}
