/* SPDX-License-Identifier: MIT */
#include "client.h"

#include <fcntl.h>
#include <sys/mman.h>

#define ANSWER 0x1122334455667788ULL

static const char text[] = "in the tracer";

struct kmod_configuration own_configuration(void)
{
	static int32_t self;

	self = getpid();
	return (struct kmod_configuration){ .pids = (uintptr_t)&self,
		                            .pid_count = 1,
		                            .scope = KMOD_SCOPE_PROCESSES,
		                            .site_count = 1024,
		                            .ring_size = 65536,
		                            .stack_depth = 32,
		                            .user_stack_size = 256,
		                            .follow_user_frames = 1 };
}

void client_greet(struct client *client)
{
	struct kmod_greeting greeting = { .version = KMOD_VERSION };

	*client = (struct client){ .device = open("/dev/tapline", O_RDWR) };
	CHECK(client->device >= 0);
	CHECK(ioctl(client->device, KMOD_GREET, &greeting) == 0);
	CHECK(greeting.cpu_count <= MAX_CPUS);
	client->cpu_count = greeting.cpu_count;
}

static size_t control_size(const struct client *client)
{
	return sizeof(struct kmod_control) + client->cpu_count * sizeof(struct kmod_ring_state);
}

void client_open(struct client *client, struct kmod_configuration configuration)
{
	client_greet(client);
	CHECK(ioctl(client->device, KMOD_CONFIGURE, &configuration) == 0);
	client->control = mmap(NULL, control_size(client), PROT_READ | PROT_WRITE, MAP_SHARED,
	                       client->device, 0);
	CHECK(client->control != MAP_FAILED);
	for (uint32_t cpu = 0; cpu < client->cpu_count; cpu++) {
		client->rings[cpu] =
			mmap(NULL, configuration.ring_size + KMOD_MAX_RECORD, PROT_READ, MAP_SHARED,
		             client->device, (off_t)KMOD_RING_OFFSET(cpu));
		CHECK(client->rings[cpu] != MAP_FAILED);
	}
}

void client_close(struct client *client)
{
	for (uint32_t cpu = 0; cpu < client->cpu_count; cpu++)
		munmap((void *)client->rings[cpu],
		       client->control->rings[cpu].size + KMOD_MAX_RECORD);
	munmap(client->control, control_size(client));
	close(client->device);
}

struct kmod_site client_site(struct client *client, const char *symbol, uint32_t flags)
{
	static struct kmod_place place;
	static struct kmod_op ops[] = {
		{ KMOD_OP_IMMEDIATE, 0, 0, ANSWER },
		{ KMOD_OP_STORE_NUMBER, 0, 0, 0 },
		{ KMOD_OP_IMMEDIATE, 0, 0, 4096 },
		{ KMOD_OP_STORE_BYTES, 0, 4, 0 },
		{ KMOD_OP_IMMEDIATE, 0, 0, 0 },
		{ KMOD_OP_STORE_STRING, KMOD_READ_USER, 64, 0 },
		{ KMOD_OP_PLACE, 0, 0, 0 },
		{ KMOD_OP_STORE_BYTES, 0, 8, 0 },
	};

	/* The page must be in memory by the time of the hit. */
	CHECK(*(const volatile char *)text == 'i');
	ops[4].operand = (uintptr_t)text;
	place = (struct kmod_place){ 0 };
	snprintf(place.symbol, sizeof(place.symbol), "%s", symbol);
	return (struct kmod_site){ .outcome.site = client->site_count++,
		                   .places = (uintptr_t)&place,
		                   .ops = (uintptr_t)ops,
		                   .place_count = 1,
		                   .capture_count = COUNT(ops),
		                   .flags = flags | KMOD_SITE_FUNCTION_START,
		                   .max_active = 16 };
}

struct kmod_outcome client_arm(struct client *client, struct kmod_site site)
{
	CHECK(ioctl(client->device, KMOD_ADD_SITE, &site) == 0);
	if (!site.outcome.refusal)
		CHECK(ioctl(client->device, KMOD_ENABLE_SITE, &site.outcome) == 0);
	return site.outcome;
}

void client_call(const struct client *client, unsigned long command)
{
	CHECK(ioctl(client->device, command) == 0);
}

static const struct kmod_value *after(const struct kmod_value *value)
{
	return (const void *)((const char *)(value + 1) + KMOD_ALIGN(value->length));
}

static void check_known_values(const struct kmod_record *record)
{
	const struct kmod_value *number = (const void *)(record + 1);
	const struct kmod_value *wild = after(number), *string = after(wild), *code = after(string);

	CHECK(number->status == KMOD_OK && *(const uint64_t *)(number + 1) == ANSWER);
	CHECK(wild->status == KMOD_FAULT && wild->length == 0);
	CHECK(string->status == KMOD_OK && string->length == strlen(text));
	CHECK(memcmp(string + 1, text, string->length) == 0);
	CHECK(code->status == KMOD_OK && code->length == 8);
	CHECK((const char *)after(code) == (const char *)number + record->values_size);
	if (record->chain_length > 0) /* only entries ask for one */
		CHECK(((const uint64_t *)after(code))[1] == record->address);
}

void client_drain(struct client *client, bool check_values)
{
	for (uint32_t cpu = 0; cpu < client->cpu_count; cpu++) {
		struct kmod_ring_state *state = &client->control->rings[cpu];
		uint32_t head = __atomic_load_n(&state->head, __ATOMIC_ACQUIRE);

		while (state->tail != head) {
			const struct kmod_record *record =
				(const void *)(client->rings[cpu] + state->tail % state->size);

			CHECK(record->size == sizeof(*record) + record->values_size +
			                              record->chain_length * 8 +
			                              KMOD_ALIGN(record->user_registers_size) +
			                              KMOD_ALIGN(record->user_stack_size));
			CHECK(record->site < client->site_count);
			CHECK(record->time >= client->latest[cpu]);
			if (check_values)
				check_known_values(record);
			client->latest[cpu] = record->time;
			client->kept[cpu]++;
			__atomic_store_n(&state->tail, state->tail + record->size,
			                 __ATOMIC_RELEASE);
		}
	}
}

uint64_t client_kept(const struct client *client)
{
	uint64_t kept = 0;

	for (uint32_t cpu = 0; cpu < client->cpu_count; cpu++)
		kept += client->kept[cpu];
	return kept;
}

uint64_t client_lost(const struct client *client)
{
	uint64_t lost = 0;

	for (uint32_t cpu = 0; cpu < client->cpu_count; cpu++)
		lost += client->control->rings[cpu].lost;
	return lost;
}

void make_reads(unsigned long count)
{
	int zero = open("/dev/zero", O_RDONLY);
	char byte;

	for (unsigned long i = 0; i < count; i++)
		CHECK(read(zero, &byte, 1) == 1);
	close(zero);
}
