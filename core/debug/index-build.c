/* SPDX-License-Identifier: MIT */
/* Scans all units, on several threads, and lays out the index. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "debug/index-format.h"
#include "debug/scan.h"
#include "debug/unit-headers.h"
#include "object/target.h"

enum {
	MAX_WORKERS = 8,
	BYTES_PER_WORKER = 4 << 20,
	NAMES_PER_BUCKET = 32,
	/* Most kernel headers are in thousands of units; listing those would save no search. */
	MAX_UNITS_OF_FILE = 64,
};

struct posting {
	Dwarf_Off unit;
	uint64_t variant; /* tells a type's definitions apart; else the unit again */
};

struct name {
	const char *text;
	size_t length;
	uint64_t hash;
	enum index_kind kind;
	LIST_OF(struct posting) postings;
};

struct job {
	LIST_OF(Dwarf_Off) units;
	atomic_size_t next;
	atomic_size_t missing_parts;
	atomic_bool met_corruption;
	bool was_interrupted;
	struct object *object;
};

struct worker {
	struct job *job;
	Dwarf *dwarf;
	pthread_t thread;
	bool is_main;
	Dwarf_Off unit;
	struct arena arena;
	struct map names;   /* by hash and kind */
	struct map spelled; /* the same, by the text's address: that saves reading it */
	struct map imported;
};

static struct name *name_for(struct worker *worker, enum index_kind kind, const char *text,
                             size_t length)
{
	uint64_t hash = hash_bytes(text, length);

	for (uint64_t subkey = kind;; subkey += 256) {
		struct name *name = map_get(&worker->names, hash, subkey);

		if (name && (name->length != length || memcmp(name->text, text, length) != 0))
			continue;
		if (!name) {
			name = ARENA_NEW(&worker->arena, struct name);
			*name = (struct name){ text, length, hash, kind, { 0 } };
			map_put(&worker->names, hash, subkey, name);
		}
		return name;
	}
}

static void post(struct worker *worker, enum index_kind kind, const char *text, uint64_t variant)
{
	struct name *name = text ? map_get(&worker->spelled, (uintptr_t)text, kind) : NULL;

	if (!text)
		return;
	if (!name) {
		const char *key = kind == INDEX_FILE ? path_last_component(text) : text;

		name = name_for(worker, kind, key,
		                kind == INDEX_FILE ? strlen(key) : index_name_length(key));
		map_put(&worker->spelled, (uintptr_t)text, kind, name);
	}
	size_t count = name->postings.count;
	size_t oldest = kind == INDEX_TYPE || kind == INDEX_DECLARATION ? 0 : count - 1;

	for (size_t i = count; i > oldest; i--)
		if (name->postings.items[i - 1].variant == variant)
			return;
	if (kind != INDEX_FILE || count <= MAX_UNITS_OF_FILE)
		LIST_ADD(&worker->arena, &name->postings, { worker->unit, variant });
}

struct type_facts {
	const char *name;
	uint64_t variant;
};

/* One pass over the attributes: a kernel has millions of these entries. */
static int note_type_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct type_facts *facts = context;
	Dwarf_Word number;

	if (attribute->code == DW_AT_name)
		facts->name = dwarf_formstring(attribute);
	else if ((attribute->code == DW_AT_byte_size || attribute->code == DW_AT_decl_line) &&
	         dwarf_formudata(attribute, &number) == 0)
		facts->variant |= attribute->code == DW_AT_byte_size ? number << 32 : number;
	return DWARF_CB_OK;
}

static void post_entry(void *context, const struct scanned *found)
{
	struct worker *worker = context;
	struct type_facts facts = { 0 };

	if (found->subject == SCAN_TYPES) {
		dwarf_getattrs(found->die, note_type_attribute, &facts, 0);
		post(worker, INDEX_TYPE, facts.name, facts.variant);
	} else if (found->subject != SCAN_VARIABLES) {
		post(worker, INDEX_FUNCTION, die_string(found->die, DW_AT_name), worker->unit);
	} else if (dwarf_hasattr(found->die, DW_AT_location) ||
	           dwarf_hasattr(found->die, DW_AT_const_value)) {
		post(worker, INDEX_VARIABLE, die_string(found->die, DW_AT_name), worker->unit);
	} else {
		post(worker, INDEX_DECLARATION, die_string(found->die, DW_AT_name), 0);
	}
}

static void post_file(void *context, const char *name)
{
	struct worker *worker = context;

	post(worker, INDEX_FILE, name, worker->unit);
}

static void index_unit(struct worker *worker, const struct file_scanner *files)
{
	Dwarf_Die die;
	Dwarf_Die split;

	if (!dwarf_offdie(worker->dwarf, worker->unit, &die) || dwarf_tag(&die) <= 0) {
		worker->job->met_corruption = true;
		return;
	}
	if (dwarf_tag(&die) == DW_TAG_partial_unit)
		return;
	if (object_split_unit(worker->job->object, die.cu, &split) && !split.cu)
		worker->job->missing_parts++;
	if (!scan_unit(split.cu ? &split : &die,
	               SCAN_CODE | SCAN_INLINED | SCAN_VARIABLES | SCAN_TYPES, &worker->imported,
	               post_entry, worker))
		worker->job->met_corruption = true;
	scan_files(files, &die, post_file, worker);
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct job *job = worker->job;
	struct file_scanner files = file_scanner_for(worker->dwarf);
	Dwarf_Off shed_at = 0;

	for (size_t i; (i = job->next++) < job->units.count;) {
		worker->unit = job->units.items[i];
		index_unit(worker, &files);
		object_shed_dwarf(job->object, worker->dwarf, worker->unit, &shed_at);
		if (!worker->is_main)
			continue;
		const struct reporter *reporter = object_reporter(job->object);

		report_progress(reporter, "indexing debuginfo", i, job->units.count);
		if (report_interrupted(reporter)) {
			job->was_interrupted = true;
			job->next = job->units.count;
		}
	}
	return NULL;
}

static int compare_postings(const void *a, const void *b)
{
	const struct posting *left = a;
	const struct posting *right = b;

	return left->variant != right->variant ? COMPARE(left->variant, right->variant)
	                                       : COMPARE(left->unit, right->unit);
}

/* The file must not depend on which thread met which unit. */
static void settle(struct name *name)
{
	size_t kept = 0;

	LIST_SORT(&name->postings, compare_postings);
	LIST_EACH (posting, &name->postings)
		if (kept == 0 || name->postings.items[kept - 1].variant != posting->variant)
			name->postings.items[kept++] = *posting;
	name->postings.count = name->kind == INDEX_FILE && kept > MAX_UNITS_OF_FILE ? 0 : kept;
}

static void merge(struct worker *into, const struct worker *from)
{
	MAP_EACH (entry, &from->names) {
		const struct name *other = entry->value;
		struct name *name = name_for(into, other->kind, other->text, other->length);

		LIST_EACH (posting, &other->postings)
			LIST_ADD(&into->arena, &name->postings, *posting);
	}
}

static unsigned char *put(unsigned char *at, uint64_t value, size_t width)
{
	for (size_t i = 0; i < width; i++)
		*at++ = (unsigned char)(value >> (8 * i));
	return at;
}

static unsigned char *put_name(unsigned char *at, const struct name *name)
{
	at = mempcpy(put(at, name->kind, 1), name->text, name->length);
	at = put(put(at, 0, 1), name->postings.count, 4);
	LIST_EACH (posting, &name->postings)
		at = put(at, posting->unit, INDEX_UNIT_SIZE);
	return at;
}

static int compare_names(const void *a, const void *b)
{
	const struct name *left = *(struct name *const *)a;
	const struct name *right = *(struct name *const *)b;

	return left->hash != right->hash ? COMPARE(left->hash, right->hash)
	                                 : COMPARE(left->kind, right->kind);
}

static struct index_image lay_out(struct worker *worker, uint64_t identity)
{
	typedef LIST_OF(struct name *) name_list;
	uint32_t count = (uint32_t)(worker->names.count / NAMES_PER_BUCKET + 1);
	name_list *buckets = ARENA_ARRAY(&worker->arena, name_list, count + 1);
	size_t table_end = INDEX_HEADER_SIZE + ((size_t)count + 1) * INDEX_BUCKET_SIZE;
	struct tapline_cursor headers =
		unit_headers_copy(&worker->arena, worker->job->object, worker->dwarf);
	struct index_image image = { .size = table_end + headers.left };

	MAP_EACH (entry, &worker->names) {
		struct name *name = entry->value;

		settle(name);
		LIST_ADD(&worker->arena, &buckets[index_bucket_of(name->hash, count)], name);
		image.size += 1 + name->length + 1 + 4 + name->postings.count * INDEX_UNIT_SIZE;
	}
	image.bytes = heap_alloc(image.size, 1);
	unsigned char *table = mempcpy(image.bytes, INDEX_MAGIC, sizeof(INDEX_MAGIC));
	unsigned char *at = image.bytes + table_end;

	table = put(put(table, image.size, 8), count, 4);
	for (uint32_t i = 0; i <= count; i++) {
		const unsigned char *start = at;

		LIST_SORT(&buckets[i], compare_names);
		LIST_EACH (name, &buckets[i])
			at = put_name(at, *name);
		if (i == count && headers.left > 0)
			at = mempcpy(at, headers.at, headers.left);
		size_t length = (size_t)(at - start);

		table = put(put(table, (uint64_t)(start - image.bytes), 4), length, 4);
		table = put(table, index_checksum(identity, i, count, start, length), 8);
	}
	return image;
}

/* Returns how many workers there are, the calling thread counted. */
static size_t start_workers(struct debug *debug, struct worker *workers, uint64_t dwarf_size)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	/* Each maps the whole file, which a 32-bit address space has little room for. */
	uint64_t wanted = MIN(dwarf_size / BYTES_PER_WORKER, sizeof(long) < 8 ? 2U : MAX_WORKERS);
	size_t count = 1;

	for (; count < wanted && (long)count < cpus; count++) {
		struct worker *worker = &workers[count];

		worker->job = workers[0].job;
		worker->dwarf = object_open_dwarf_again(debug->object);
		if (!worker->dwarf)
			break;
		if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
			object_close_dwarf(debug->object, worker->dwarf);
			break;
		}
	}
	return count;
}

struct index_image index_build(struct debug *debug, uint64_t identity)
{
	struct job job = { .object = debug->object };
	struct worker workers[MAX_WORKERS] = {
		{ .job = &job, .dwarf = debug->dwarf, .is_main = true }
	};
	Dwarf_Off offset = 0;
	Dwarf_Off next;
	Dwarf_Off shed_at = 0;
	size_t header_size;
	size_t section_size;

	for (; dwarf_nextcu(debug->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
	     offset = next) {
		LIST_ADD(&workers[0].arena, &job.units, offset + header_size);
		object_shed_dwarf(debug->object, debug->dwarf, offset, &shed_at);
	}
	dwarf_section_bytes(debug->dwarf, "info", &section_size);
	job.met_corruption = offset != section_size;
	size_t count = start_workers(debug, workers, offset);

	work(&workers[0]);
	for (size_t i = 1; i < count; i++) {
		pthread_join(workers[i].thread, NULL);
		merge(&workers[0], &workers[i]);
	}
	report_progress(object_reporter(debug->object), "indexing debuginfo", job.units.count,
	                job.units.count);
	struct index_image image = lay_out(&workers[0], identity);

	image.was_interrupted = job.was_interrupted;
	image.met_corruption = job.met_corruption;
	image.missing_parts = job.missing_parts;
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			object_close_dwarf(debug->object, workers[i].dwarf);
		map_release(&workers[i].names);
		map_release(&workers[i].spelled);
		map_release(&workers[i].imported);
		arena_release(&workers[i].arena);
	}
	return image;
}
