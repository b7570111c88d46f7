/* SPDX-License-Identifier: MIT */
#include "object/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

unsigned image_word_size(const struct image *image)
{
	return image->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

bool image_is_big_endian(const struct image *image)
{
	return image->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

static bool holds(const struct image *image, uint64_t offset, uint64_t size)
{
	return size == 0 || (offset <= image->size && size <= image->size - offset);
}

static int damaged(const struct image *image, const char *what, struct tapline_error *error)
{
	tapline_error_set(error, ENOEXEC, "%s is truncated or corrupt: %s", image->path, what);
	return tapline_fail_hint(error, "install, copy or build the file again");
}

static int read_sections(struct image *image, struct tapline_error *error)
{
	const GElf_Ehdr *header = &image->header;
	size_t count;
	size_t names;

	if (header->e_shoff == 0)
		return 0;
	if (!holds(image, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize))
		return damaged(image, "its table of sections lies past its end", error);
	if (elf_getshdrnum(image->elf, &count) != 0 || elf_getshdrstrndx(image->elf, &names) != 0)
		return damaged(image, elf_errmsg(-1), error);
	for (size_t i = 0; i < count; i++) {
		GElf_Shdr raw;

		if (!gelf_getshdr(elf_getscn(image->elf, i), &raw))
			return damaged(image, elf_errmsg(-1), error);
		const char *name = elf_strptr(image->elf, names, raw.sh_name);

		if (!name)
			return damaged(image, "the names of its sections cannot be read", error);
		if (raw.sh_type != SHT_NOBITS && !holds(image, raw.sh_offset, raw.sh_size))
			return damaged(image, "a section lies past its end", error);
		LIST_ADD(&image->arena, &image->sections,
		         (struct section){ name, raw.sh_type, raw.sh_link, raw.sh_info,
		                           raw.sh_flags, raw.sh_addr, raw.sh_size, raw.sh_offset,
		                           raw.sh_addralign });
	}
	return 0;
}

/* Stands in for the sections of a file whose table of them was stripped. */
static struct section section_of_segment(const GElf_Phdr *segment)
{
	bool loaded = segment->p_type == PT_LOAD;

	return (struct section){
		.name = "",
		.type = loaded ? SHT_PROGBITS : SHT_NOTE,
		.flags = (loaded ? SHF_ALLOC : 0) | (segment->p_flags & PF_X ? SHF_EXECINSTR : 0),
		.address = segment->p_vaddr,
		.size = segment->p_filesz,
		.offset = segment->p_offset,
	};
}

static int read_segments(struct image *image, struct tapline_error *error)
{
	bool has_sections = image->sections.count > 0;

	for (int i = 0; i < image->header.e_phnum; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(image->elf, i, &segment))
			return damaged(image, "its table of segments cannot be read", error);
		if (segment.p_type == PT_LOAD)
			LIST_ADD(&image->arena, &image->segments, segment);
		if (has_sections || (segment.p_type != PT_LOAD && segment.p_type != PT_NOTE))
			continue;
		if (!holds(image, segment.p_offset, segment.p_filesz))
			return damaged(image, "a segment lies past its end", error);
		LIST_ADD(&image->arena, &image->sections, section_of_segment(&segment));
	}
	return 0;
}

static int check_magic(const struct image *image, struct tapline_error *error)
{
	char magic[SELFMAG] = { 0 };

	if (pread(image->fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
		return 0;
	tapline_error_set(error, ENOEXEC, "%s is not an ELF file", image->path);
	if (memcmp(magic, "#!", 2) == 0)
		tapline_error_hint(error, "it is a script: name the program that it runs");
	else if (text_starts_with(path_last_component(image->path), "vmlinuz"))
		tapline_error_hint(error, "a boot image has no symbols: name the vmlinux file");
	return -1;
}

/*
 * A mapping shows what is written to its file later, and faults if the file is cut. Package
 * managers replace a file, but `cp` rewrites it, so a copy takes the place of the mapping of a
 * user's program.
 */
static void freeze(const struct image *image)
{
	enum { LARGEST_FROZEN = 32 << 20 };
	bool is_packaged = (text_starts_with(image->path, "/usr/") &&
	                    !text_starts_with(image->path, "/usr/local/")) ||
	                   text_starts_with(image->path, "/lib");

	if (is_packaged || image->size > LARGEST_FROZEN || image->header.e_type == ET_REL)
		return;
	int copy = file_in_memory(image->bytes, image->size);

	if (copy < 0)
		return;
	/* If libelf could not map the file, it has a copy already, and the address is refused. */
	(void)!mmap((void *)image->bytes, image->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, copy, 0);
	close(copy);
}

static int read_elf(struct image *image, struct tapline_error *error)
{
	elf_version(EV_CURRENT);
	image->elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
	if (!image->elf || !gelf_getehdr(image->elf, &image->header))
		return damaged(image, "its header cannot be read", error);
	image->bytes = (const unsigned char *)elf_rawfile(image->elf, &image->size);
	if (!image->bytes)
		return tapline_fail(error, EIO, "cannot read %s: %s", image->path, elf_errmsg(-1));
	freeze(image);
	if (read_sections(image, error) != 0 || read_segments(image, error) != 0)
		return -1;
	LIST_EACH (section, &image->sections)
		if (section->type == SHT_NOTE && image->build_id.length == 0)
			image->build_id = build_id_in_notes(image_read_section(image, section));
	/* It tells this build from one that is written over it, frozen or not. */
	if (image->build_id.length > 0)
		image->build_id.bytes =
			arena_copy(&image->arena, image->build_id.bytes, image->build_id.length);
	return 0;
}

static int read_image(struct image *image, struct tapline_error *error)
{
	if (fstat(image->fd, &image->status) != 0 || !S_ISREG(image->status.st_mode))
		return tapline_fail(error, EINVAL, "%s is not a regular file", image->path);
	if (image_unpack_file(image, error) != 0 || check_magic(image, error) != 0 ||
	    read_elf(image, error) != 0)
		return -1;
	if (!image_has_zstd_sections(image))
		return 0;
	if (image_unpack_sections(image, error) != 0)
		return -1;
	elf_end(image->elf);
	image->sections.count = image->segments.count = image->build_id.length = 0;
	return read_elf(image, error);
}

struct image *image_of_descriptor(int fd, const char *path, struct tapline_error *error)
{
	if (fd < 0) {
		tapline_error_set(error, errno, "cannot open %s: %s", path, strerror(errno));
		return NULL;
	}
	struct image *image = heap_alloc(1, sizeof(*image));

	image->fd = fd;
	image->path = arena_string(&image->arena, path);
	if (read_image(image, error) == 0)
		return image;
	image_close(image);
	return NULL;
}

struct image *image_open(const char *path, struct tapline_error *error)
{
	/* Without O_NONBLOCK a pipe by that name would hang us. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return image_of_descriptor(fd, path, error);
}

void image_close(struct image *image)
{
	if (!image)
		return;
	dwfl_end(image->relocator);
	elf_end(image->elf);
	close(image->fd);
	arena_release(&image->arena);
	free(image);
}

const struct section *image_section_named(const struct image *image, const char *name)
{
	for (size_t i = 0; image && i < image->sections.count; i++)
		if (strcmp(image->sections.items[i].name, name) == 0)
			return &image->sections.items[i];
	return NULL;
}

const struct section *image_section_of_type(const struct image *image, uint32_t type)
{
	for (size_t i = 0; image && i < image->sections.count; i++)
		if (image->sections.items[i].type == type)
			return &image->sections.items[i];
	return NULL;
}

const struct section *image_section_at(const struct image *image, uint64_t address)
{
	for (size_t i = 0; image && i < image->sections.count; i++) {
		const struct section *section = &image->sections.items[i];

		/* .tbss takes no addresses: it overlaps what follows it. */
		if ((section->flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC &&
		    address >= section->address && address - section->address < section->size)
			return section;
	}
	return NULL;
}

bool image_has_dwarf(const struct image *image)
{
	const struct section *units = image_section_named(image, ".debug_info");

	if (!units)
		units = image_section_named(image, ".zdebug_info");
	return units && units->type != SHT_NOBITS && units->size > 0;
}

struct tapline_cursor image_read_section(const struct image *image, const struct section *section)
{
	if (!section || section->type == SHT_NOBITS || section->size == 0)
		return tapline_cursor_over(NULL, 0, false);
	return tapline_cursor_over(image->bytes + section->offset, (size_t)section->size,
	                           image_is_big_endian(image));
}

Elf_Data *image_table(const struct image *image, const struct section *section)
{
	if (!section || section->type == SHT_NOBITS)
		return NULL;
	Elf_Data *data = elf_getdata(
		elf_getscn(image->elf, (size_t)(section - image->sections.items)), NULL);

	return data && data->d_buf ? data : NULL;
}

bool image_table_relocation(Elf_Data *table, uint32_t type, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (type == SHT_RELA)
		return gelf_getrela(table, index, relocation) != NULL;
	if (!gelf_getrel(table, index, &plain))
		return false;
	*relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

bool image_file_offset(const struct image *image, uint64_t address, uint64_t *offset)
{
	LIST_EACH (segment, &image->segments) {
		if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	}
	return false;
}
