/* SPDX-License-Identifier: MIT */
#include "output-perfdata/features.h"

#include <time.h>

#include "output-perfdata/payload.h"
#include "output-perfdata/records.h"

/* perf 6.1 refuses a larger attribute, whatever the kernel's headers say. */
enum { ATTR_SIZE = 128, PAGE_SIZE_TOLD = 4096 };

static void put_attr(struct writer *out, const struct tapline_trace *trace, uint32_t index,
                     bool lacks_kernel)
{
	union {
		unsigned char bytes[ATTR_SIZE];
		struct perf_event_attr attr;
	} entry = { { 0 } };

	entry.attr.type = PERF_TYPE_TRACEPOINT;
	entry.attr.size = ATTR_SIZE;
	entry.attr.config = payload_format_id(trace->types[index]);
	entry.attr.sample_period = 1;
	entry.attr.sample_type =
		RECORDING_SAMPLE_TYPE | (trace->has_stacks ? PERF_SAMPLE_CALLCHAIN : 0);
	entry.attr.sample_id_all = 1;
	/* Else perf report warns that the kernel's addresses were hidden. */
	entry.attr.exclude_kernel = lacks_kernel;
	entry.attr.mmap = entry.attr.mmap2 = entry.attr.comm = entry.attr.task = index == 0;
	entry.attr.use_clockid = trace->system->has_wall_clock;
	entry.attr.clockid = CLOCK_MONOTONIC;
	writer_bytes(out, entry.bytes, ATTR_SIZE);
}

void features_put_front(struct features *features, struct writer *out,
                        const struct tapline_trace *trace)
{
	struct perf_file_header *header = &features->header;

	header->magic = PERF_FILE_MAGIC;
	header->size = sizeof(*header);
	header->attr_entry_size = ATTR_SIZE + sizeof(struct perf_section);
	header->attrs.offset = sizeof(*header) + trace->type_count * sizeof(uint64_t);
	header->attrs.size = trace->type_count * header->attr_entry_size;
	header->data.offset = header->attrs.offset + header->attrs.size;
	writer_bytes(out, header, sizeof(*header));
	for (uint32_t i = 0; i < trace->type_count; i++)
		put_u64(out, i + 1);
	for (uint32_t i = 0; i < trace->type_count; i++) {
		put_attr(out, trace, i, header->data.size > 0 && !features->has_kernel);
		put_u64(out, sizeof(*header) + i * sizeof(uint64_t));
		put_u64(out, sizeof(uint64_t));
	}
}

/* Sets the 64-bit size at `offset` to that of all after it. */
static void close_sized(struct writer *out, size_t offset)
{
	uint64_t size = out->length - offset - sizeof(size);

	patch(out, offset, &size, sizeof(size));
}

static void put_tracing_data(struct writer *out, const struct tapline_trace *trace)
{
	/* perf wants a page header, though only the function tracer has such pages. */
	static const char page[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				   "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				   "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				   "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

	writer_text(out, PERF_TRACING_MAGIC);
	put_string(out, "0.6");
	writer_char(out, TAPLINE_HOST_IS_BIG_ENDIAN);
	writer_char(out, sizeof(uint64_t));
	put_u32(out, PAGE_SIZE_TOLD);
	put_string(out, "header_page");
	put_u64(out, strlen(page));
	writer_text(out, page);
	put_string(out, "header_event");
	put_u64(out, 0);
	put_u32(out, 0); /* formats of the function tracer */
	put_u32(out, trace->type_count);
	for (uint32_t i = 0; i < trace->type_count; i++) {
		payload_put_identifier(out, payload_group(trace->types[i]));
		writer_char(out, '\0');
		put_u32(out, 1);

		size_t size_offset = out->length;

		put_u64(out, 0);
		payload_put_format(out, trace->types[i]);
		close_sized(out, size_offset);
	}
	put_u32(out, 0); /* kernel symbols */
	put_u32(out, 0); /* printk formats */
	put_u64(out, 0); /* names of tasks */
}

static void put_counted_string(struct writer *out, const char *text)
{
	size_t size_offset = out->length;

	put_u32(out, 0);
	put_string(out, text ? text : "unknown");
	put_padding(out, size_offset + 4);
	patch_u32(out, size_offset, (uint32_t)(out->length - size_offset - 4));
}

static void put_feature(const struct features *features, struct writer *out,
                        const struct tapline_trace *trace, unsigned feature)
{
	const struct tapline_system *system = trace->system;

	switch (feature) {
	case PERF_FEATURE_TRACING_DATA:
		put_tracing_data(out, trace);
		break;
	case PERF_FEATURE_BUILD_ID:
		writer_bytes(out, features->build_ids.entries.bytes,
		             features->build_ids.entries.length);
		break;
	case PERF_FEATURE_HOST_NAME:
		put_counted_string(out, system->host_name);
		break;
	case PERF_FEATURE_KERNEL_RELEASE:
		put_counted_string(out, system->kernel_release);
		break;
	case PERF_FEATURE_MACHINE_NAME:
		put_counted_string(out, system->machine_name);
		break;
	case PERF_FEATURE_CPU_COUNT:
		put_u32(out, system->cpu_count);
		put_u32(out, system->cpu_count);
		break;
	default:
		put_u32(out, 1); /* the section's version */
		put_u32(out, CLOCK_MONOTONIC);
		put_u64(out, (uint64_t)system->wall_clock_offset);
		put_u64(out, 0); /* what the records' clock showed then */
	}
}

void features_put_back(struct features *features, struct writer *out,
                       const struct tapline_trace *trace)
{
	uint32_t present = 1 << PERF_FEATURE_TRACING_DATA | 1 << PERF_FEATURE_BUILD_ID |
	                   1 << PERF_FEATURE_HOST_NAME | 1 << PERF_FEATURE_KERNEL_RELEASE |
	                   1 << PERF_FEATURE_MACHINE_NAME | 1 << PERF_FEATURE_CPU_COUNT |
	                   (uint32_t)trace->system->has_wall_clock << PERF_FEATURE_CLOCK;
	size_t entry = out->length;

	if (features->build_ids.entries.failure)
		out->failure = features->build_ids.entries.failure;
	features->header.data.size = out->flushed + out->length - features->header.data.offset;
	features->header.features[0] = present;
	writer_repeat(out, '\0', (size_t)__builtin_popcount(present) * sizeof(struct perf_section));
	for (; present; present &= present - 1, entry += sizeof(struct perf_section)) {
		size_t start = out->length;

		put_feature(features, out, trace, (unsigned)__builtin_ctz(present));

		struct perf_section section = { out->flushed + start, out->length - start };

		patch(out, entry, &section, sizeof(section));
	}
}
