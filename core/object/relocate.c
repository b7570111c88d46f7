/* SPDX-License-Identifier: MIT */
/* A module has no addresses until it is loaded. We choose some, and libdwfl applies them. */
#include <fcntl.h>

#include "object/image.h"

/* Not 0, which in DWARF marks code that the linker dropped. */
enum { FIRST_ADDRESS = 0x10000, SECTION_ALIGNMENT = 0x1000 };

/* Names can repeat, so the twin is the one with as many namesakes before it. */
static const struct section *twin_in(const struct image *model, const struct image *image,
                                     const struct section *section)
{
	size_t namesakes = 0;

	for (const struct section *other = image->sections.items; other < section; other++)
		namesakes += strcmp(other->name, section->name) == 0;
	LIST_EACH (other, &model->sections)
		if (strcmp(other->name, section->name) == 0 && namesakes-- == 0)
			return other;
	return NULL;
}

static uint64_t end_of_layout(const struct image *image)
{
	uint64_t end = FIRST_ADDRESS;

	LIST_EACH (section, &image->sections)
		if (section->flags & SHF_ALLOC)
			end = MAX(end, section->address + section->size);
	return end;
}

void image_lay_out(struct image *image, const struct image *model)
{
	uint64_t end = model ? end_of_layout(model) : FIRST_ADDRESS;

	LIST_EACH (section, &image->sections) {
		if (!(section->flags & SHF_ALLOC))
			continue;
		const struct section *twin = model ? twin_in(model, image, section) : NULL;

		if (twin) {
			section->address = twin->address;
			continue;
		}
		/* With a gap, so that the end of one section is not the start of the next. */
		section->address = (end + SECTION_ALIGNMENT) & ~(uint64_t)(SECTION_ALIGNMENT - 1);
		end = section->address + section->size;
	}
}

/*
 * libdwfl believes any address that a section states, and newer kernels' linker scripts leave some.
 */
static int give_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                     char **path, Elf **elf)
{
	const struct image *image = *context;
	int fd = fcntl(image->fd, F_DUPFD_CLOEXEC, 0);
	GElf_Shdr header;

	(void)module, (void)name, (void)base, (void)path;
	*elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(*elf, section));) {
		if (gelf_getshdr(section, &header)) {
			header.sh_addr = 0;
			gelf_update_shdr(section, &header);
		}
	}
	return fd;
}

static int give_no_debuginfo(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                             const char *path, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)context, (void)name, (void)base;
	(void)path, (void)link, (void)crc, (void)found;
	return -1;
}

static int give_address(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                        const char *section_name, GElf_Word number, const GElf_Shdr *header,
                        Dwarf_Addr *address)
{
	const struct image *image = *context;

	(void)module, (void)name, (void)base, (void)section_name, (void)header;
	if (number >= image->sections.count)
		return -1;
	*address = image->sections.items[number].address;
	return 0;
}

static Dwfl_Module *relocated(struct image *image)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = give_file,
		.find_debuginfo = give_no_debuginfo,
		.section_address = give_address,
	};
	void **context;

	if (image->relocator)
		return image->relocated;
	image->relocator = dwfl_begin(&callbacks);
	if (!image->relocator)
		return NULL;
	image->relocated =
		dwfl_report_module(image->relocator, image->path, 0, end_of_layout(image));
	dwfl_report_end(image->relocator, NULL, NULL);
	if (dwfl_module_info(image->relocated, &context, NULL, NULL, NULL, NULL, NULL, NULL))
		*context = image;
	return image->relocated;
}

Dwarf *image_relocated_dwarf(struct image *image)
{
	Dwarf_Addr bias;

	return dwfl_module_getdwarf(relocated(image), &bias);
}

const unsigned char *image_relocated_section(struct image *image, const struct section *section)
{
	GElf_Addr bias;
	Elf *elf = dwfl_module_getelf(relocated(image), &bias);
	Elf_Data *data =
		elf_rawdata(elf_getscn(elf, (size_t)(section - image->sections.items)), NULL);

	return data && data->d_size == section->size ? data->d_buf : NULL;
}
