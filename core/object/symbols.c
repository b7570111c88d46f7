/* SPDX-License-Identifier: MIT */
/* Reading symbol tables where they lie: a kernel's is too large to copy for one lookup. */
#include "object/demangle.h"
#include "object/private.h"

enum { VERSION_NUMBER_MASK = 0x7fff };

struct symtab {
	const struct image *image;
	const struct tapline_arch *arch;
	const void *entries;
	size_t count;
	struct tapline_cursor names;
	Elf_Data *versions, *definitions, *wide_sections;
};

static bool open_table(struct symtab *table, const struct image *image, uint32_t type)
{
	if (!image)
		return false;
	const struct section *section = image_section_of_type(image, type);
	Elf_Data *data = image_table(image, section);

	if (!data || section->link >= image->sections.count)
		return false;
	table->image = image;
	table->entries = data->d_buf;
	table->count = data->d_size /
	               (image_word_size(image) == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	table->names = image_read_section(image, &image->sections.items[section->link]);
	if (type == SHT_DYNSYM) {
		table->versions = image_table(image, image_section_of_type(image, SHT_GNU_versym));
		table->definitions =
			image_table(image, image_section_of_type(image, SHT_GNU_verdef));
	} else {
		table->wide_sections =
			image_table(image, image_section_of_type(image, SHT_SYMTAB_SHNDX));
	}
	/* With a NUL at the end, any offset inside is a string. */
	return table->names.left > 0 && table->names.at[table->names.left - 1] == '\0';
}

static const char *name_at(const struct symtab *table, size_t offset)
{
	return offset < table->names.left ? (const char *)table->names.at + offset : "";
}

static inline GElf_Sym entry_at(const struct symtab *table, size_t index)
{
	GElf_Sym wide;
	Elf32_Sym narrow;

	if (table->image->header.e_ident[EI_CLASS] == ELFCLASS64) {
		memcpy(&wide, (const char *)table->entries + index * sizeof(wide), sizeof(wide));
		return wide;
	}
	memcpy(&narrow, (const char *)table->entries + index * sizeof(narrow), sizeof(narrow));
	return (GElf_Sym){ .st_name = narrow.st_name,
		           .st_info = narrow.st_info,
		           .st_shndx = narrow.st_shndx,
		           .st_value = narrow.st_value,
		           .st_size = narrow.st_size };
}

static const struct section *section_of(const struct symtab *table, size_t index, uint32_t number)
{
	if (number == SHN_XINDEX && table->wide_sections &&
	    index < table->wide_sections->d_size / sizeof(number))
		memcpy(&number, (const char *)table->wide_sections->d_buf + index * sizeof(number),
		       sizeof(number));
	else if (number >= SHN_LORESERVE)
		return NULL;
	if (number == SHN_UNDEF || number >= table->image->sections.count)
		return NULL;
	return &table->image->sections.items[number];
}

static const char *version_of(const struct symtab *table, size_t index)
{
	GElf_Versym number;
	GElf_Verdef definition;
	GElf_Verdaux name;

	if (!gelf_getversym(table->versions, (int)index, &number))
		return NULL;
	for (size_t at = 0;
	     at <= INT32_MAX && gelf_getverdef(table->definitions, (int)at, &definition);
	     at += definition.vd_next) {
		if (definition.vd_ndx == (number & VERSION_NUMBER_MASK) &&
		    !(definition.vd_flags & VER_FLG_BASE) &&
		    gelf_getverdaux(table->definitions, (int)(at + definition.vd_aux), &name))
			return name_at(table, name.vda_name);
		if (definition.vd_next == 0 || definition.vd_next > table->definitions->d_size)
			break;
	}
	return NULL;
}

/* Assemblers mark kinds of code with names such as $t, and may keep their own .L labels. */
static bool is_assembler_mark(const char *name)
{
	return name[0] == '$' || (name[0] == '.' && name[1] == 'L');
}

bool symbol_is_scaffolding(const char *name)
{
	if (name[0] == '_' &&
	    (text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_")))
		return true;
	return text_ends_with(name, ".cfi_jt");
}

static bool read_symbol(const struct symtab *table, size_t index, struct symbol *symbol)
{
	GElf_Sym entry = entry_at(table, index);
	const struct section *section = section_of(table, index, entry.st_shndx);
	unsigned type = GELF_ST_TYPE(entry.st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;

	if (!section || !(section->flags & SHF_ALLOC) || entry.st_name == 0 ||
	    (!is_function && type != STT_OBJECT && type != STT_NOTYPE))
		return false;
	symbol->name = name_at(table, entry.st_name);
	if (type == STT_NOTYPE && is_assembler_mark(symbol->name))
		return false;
	bool is_code = is_function || (type == STT_NOTYPE && section->flags & SHF_EXECINSTR);

	if (type == STT_GNU_IFUNC)
		symbol->kind = SYMBOL_IFUNC;
	else if (is_code && !symbol_is_scaffolding(symbol->name))
		symbol->kind = SYMBOL_FUNCTION;
	else
		symbol->kind = SYMBOL_DATA;
	symbol->is_label = type == STT_NOTYPE;
	symbol->global = GELF_ST_BIND(entry.st_info) != STB_LOCAL;
	symbol->value =
		entry.st_value + (table->image->header.e_type == ET_REL ? section->address : 0);
	symbol->address = is_function && table->arch->code_address
	                          ? table->arch->code_address(symbol->value)
	                          : symbol->value;
	symbol->size = entry.st_size;
	symbol->version = table->definitions ? version_of(table, index) : NULL;
	return true;
}

static bool may_pass(const struct symtab *table, size_t index, const struct sieve *sieve)
{
	GElf_Sym entry = entry_at(table, index);

	if (sieve->name) {
		const char *name = name_at(table, entry.st_name);

		return name[0] && ((name[0] == sieve->name[0] &&
		                    (name[1] == sieve->name[1] || name[1] == '@')) ||
		                   symbol_is_mangled(name));
	}
	if (!sieve->by_address || table->image->header.e_type == ET_REL)
		return true;
	/* A value may exceed its address by a mode bit. */
	return (entry.st_value & ~UINT64_C(1)) <= sieve->last &&
	       entry.st_value + entry.st_size >= sieve->first;
}

/* Returns false if the visitor stopped it. */
static bool visit_table(struct object *object, const struct image *image, uint32_t type,
                        const struct sieve *sieve, symbol_visitor *visit, void *context)
{
	struct symtab table = { .arch = object->description.arch };
	struct symbol symbol;

	if (!open_table(&table, image, type))
		return true;
	for (size_t i = 1; i < table.count; i++)
		if (may_pass(&table, i, sieve) && read_symbol(&table, i, &symbol) &&
		    !visit(context, &symbol))
			return false;
	return true;
}

bool object_has_own_symbols(const struct object *object)
{
	return image_section_of_type(object->code, SHT_SYMTAB) != NULL;
}

/* The image with the full table; NULL if only exported symbols are known. */
static const struct image *image_with_symbols(struct object *object)
{
	/* Stripping may leave a table that lacks the local symbols; a debuglink hints at that. */
	if (object_has_own_symbols(object) &&
	    (object->description.kind != TAPLINE_OBJECT_PROGRAM ||
	     !image_section_named(object->code, ".gnu_debuglink")))
		return object->code;
	if (image_section_of_type(object_debug_image(object), SHT_SYMTAB))
		return object->debug;
	return object_has_own_symbols(object) ? object->code : NULL;
}

/* Some distributions keep the functions that are not exported in a packed file within the file. */
static const struct image *packed_symbols(struct object *object)
{
	const struct image *code = object->code;
	struct tapline_error error;

	if (object->has_sought_packed_symbols)
		return object->packed_symbols;
	object->has_sought_packed_symbols = true;
	struct tapline_cursor packed =
		image_read_section(code, image_section_named(code, ".gnu_debugdata"));

	if (packed.left == 0)
		return NULL;
	const char *name = arena_format(&object->arena, ".gnu_debugdata in %s", code->path);

	object->packed_symbols =
		image_of_descriptor(file_in_memory(packed.at, packed.left), name, &error);
	if (!object->packed_symbols)
		report_warning(object->target->options.reporter, "%s", error.message);
	return object->packed_symbols;
}

bool object_has_all_symbols(struct object *object)
{
	return !object->code || image_with_symbols(object);
}

bool object_imports(struct object *object, const char *name)
{
	bool is_program = object->description.kind == TAPLINE_OBJECT_PROGRAM;
	struct symtab table = { 0 };

	if (!open_table(&table, object->code, is_program ? SHT_DYNSYM : SHT_SYMTAB))
		return false;
	for (size_t i = 1; i < table.count; i++) {
		GElf_Sym entry = entry_at(&table, i);

		if (entry.st_shndx == SHN_UNDEF &&
		    strcmp(name_at(&table, entry.st_name), name) == 0)
			return true;
	}
	return false;
}

void object_each_exported_symbol(struct object *object, symbol_visitor *visit, void *context)
{
	visit_table(object, object->code, SHT_DYNSYM, &(struct sieve){ 0 }, visit, context);
}

void object_sift_symbols(struct object *object, const struct sieve *sieve, symbol_visitor *visit,
                         void *context)
{
	if (!object->code) {
		const symbol_list *symbols = object_kallsyms(object);

		LIST_EACH (symbol, symbols)
			if (!visit(context, symbol))
				break;
		return;
	}
	const struct image *image = image_with_symbols(object);

	if (image)
		visit_table(object, image, SHT_SYMTAB, sieve, visit, context);
	else if (visit_table(object, object->code, SHT_DYNSYM, sieve, visit, context))
		visit_table(object, packed_symbols(object), SHT_SYMTAB, sieve, visit, context);
}

void object_each_symbol(struct object *object, symbol_visitor *visit, void *context)
{
	object_sift_symbols(object, &(struct sieve){ 0 }, visit, context);
}

static int compare_mapping_symbols(const void *first, const void *second)
{
	const struct mapping_symbol *a = first, *b = second;

	/* Of two at one address, the one that marks data must win: it sorts last. */
	return a->address != b->address ? COMPARE(a->address, b->address)
	                                : COMPARE(a->name[1] == 'd', b->name[1] == 'd');
}

/* Once, since every site asks, and most of a kernel's symbols are something else. */
static void read_mapping_symbols(struct object *object, const struct image *image)
{
	struct symtab table = { 0 };

	if (object->has_read_mapping_symbols || !open_table(&table, image, SHT_SYMTAB))
		return;
	object->has_read_mapping_symbols = true;
	for (size_t i = 1; i < table.count; i++) {
		GElf_Sym entry = entry_at(&table, i);
		const char *name = name_at(&table, entry.st_name);
		const struct section *section =
			name[0] == '$' ? section_of(&table, i, entry.st_shndx) : NULL;

		if (!section || !(section->flags & SHF_EXECINSTR))
			continue;
		entry.st_value += image->header.e_type == ET_REL ? section->address : 0;
		LIST_ADD(&object->arena, &object->mapping_symbols,
		         (struct mapping_symbol){ entry.st_value, name });
	}
	LIST_SORT(&object->mapping_symbols, compare_mapping_symbols);
}

const char *object_mapping_symbol_at(struct object *object, uint64_t address)
{
	const struct image *image = object->code ? image_with_symbols(object) : NULL;
	const struct section *section = image_section_at(image, address);

	if (!section)
		return "";
	read_mapping_symbols(object, image);
	const struct mapping_symbol *marks = object->mapping_symbols.items;
	size_t before = BISECT(object->mapping_symbols.count, i, marks[i].address <= address);

	return before && marks[before - 1].address >= section->address ? marks[before - 1].name
	                                                               : "";
}

bool object_is_data_among_code(struct object *object, uint64_t address)
{
	return (object_describe(object)->arch->flags & TAPLINE_ARCH_MAPPING_SYMBOLS) &&
	       text_starts_with(object_mapping_symbol_at(object, address), "$d");
}
