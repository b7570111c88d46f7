/* SPDX-License-Identifier: MIT */
#include "debug/die.h"

#include <gelf.h>
#include <string.h>

#include "base/text.h"

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_attr_integrate(die, attribute, &found) ? dwarf_formstring(&found) : NULL;
}

bool attribute_constant(Dwarf_Attribute *attribute, uint64_t *value)
{
	unsigned form = dwarf_whatform(attribute);
	Dwarf_Sword signed_value;

	if (form != DW_FORM_sdata && form != DW_FORM_implicit_const)
		return dwarf_formudata(attribute, value) == 0;
	if (dwarf_formsdata(attribute, &signed_value) != 0)
		return false;
	*value = (uint64_t)signed_value;
	return true;
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
	Dwarf_Attribute found;
	uint64_t value;

	if (dwarf_attr_integrate(die, attribute, &found) && attribute_constant(&found, &value))
		return value;
	return otherwise;
}

bool die_flag(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	bool value = false;

	return dwarf_attr_integrate(die, attribute, &found) &&
	       dwarf_formflag(&found, &value) == 0 && value;
}

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result)
{
	Dwarf_Attribute found;

	return dwarf_attr_integrate(die, attribute, &found) && dwarf_formref_die(&found, result);
}

static Dwarf_Die follow_all(Dwarf_Die die, unsigned attribute)
{
	Dwarf_Attribute link;
	Dwarf_Die next;

	for (int hops = 0; hops < 16; hops++) {
		if (!dwarf_attr(&die, attribute, &link) || !dwarf_formref_die(&link, &next))
			break;
		die = next;
	}
	return die;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
	return follow_all(*die, DW_AT_abstract_origin);
}

bool die_has_code(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges) ||
	       dwarf_hasattr(die, DW_AT_entry_pc);
}

range_list die_ranges(struct arena *arena, Dwarf_Die *die)
{
	range_list ranges = { 0 };
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start <= end)
			LIST_ADD(arena, &ranges, { start, end });
	return ranges;
}

bool die_is_in_c(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

bool die_is_in_cxx(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* The child whose subtree holds the entry: the last that starts at or before it. */
static bool child_around(Dwarf_Die *parent, const Dwarf_Die *wanted, Dwarf_Die *result)
{
	bool found = false;

	DIE_EACH_CHILD (child, parent) {
		if (child->addr > wanted->addr)
			break;
		*result = *child;
		found = true;
	}
	return found;
}

static const char *name_in_scopes(struct arena *arena, Dwarf_Die *die, bool with_inline)
{
	Dwarf_Die declaration = follow_all(die_origin(die), DW_AT_specification);
	const char *name = die_string(die, DW_AT_name);
	string_list parts = { 0 };
	Dwarf_Die scope;
	Dwarf_Die inner;

	if (!name || !dwarf_diecu(&declaration, &scope, NULL, NULL) || die_is_in_c(&scope))
		return name;
	while (child_around(&scope, &declaration, &inner) && inner.addr != declaration.addr) {
		const char *part = die_string(&inner, DW_AT_name);

		if (part && dwarf_tag(&inner) != DW_TAG_subprogram &&
		    (with_inline || !die_flag(&inner, DW_AT_export_symbols)))
			LIST_ADD(arena, &parts, part);
		scope = inner;
	}
	LIST_ADD(arena, &parts, name);
	return text_join(arena, &parts, "::");
}

const char *die_qualified_name(struct arena *arena, Dwarf_Die *die)
{
	return name_in_scopes(arena, die, true);
}

const char *die_written_name(struct arena *arena, Dwarf_Die *die)
{
	return name_in_scopes(arena, die, false);
}

bool ranges_contain(const range_list *ranges, uint64_t address)
{
	LIST_EACH (range, ranges)
		if (range->start <= address && address < range->end)
			return true;
	return false;
}

bool ranges_touch(const range_list *ranges, uint64_t address)
{
	LIST_EACH (range, ranges)
		if (range->start <= address && address <= range->end)
			return true;
	return false;
}

static bool names_debug_section(const char *section, const char *name)
{
	const char *rest = section ? strchr(section, '_') : NULL;

	if (!rest ||
	    !(text_starts_with(section, ".debug_") || text_starts_with(section, ".zdebug_")))
		return false;
	if (!text_starts_with(rest + 1, name))
		return false;
	rest += 1 + strlen(name);
	return !*rest || strcmp(rest, ".dwo") == 0;
}

const unsigned char *dwarf_section_bytes(Dwarf *dwarf, const char *name, size_t *length)
{
	Elf *elf = dwarf_getelf(dwarf);
	size_t names;

	*length = 0;
	if (!elf || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	/* libdw has already inflated, and libdwfl relocated, the data of these sections. */
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) ||
		    !names_debug_section(elf_strptr(elf, names, header.sh_name), name))
			continue;
		Elf_Data *data = elf_getdata(section, NULL);

		if (data && data->d_buf) {
			*length = data->d_size;
			return data->d_buf;
		}
	}
	return NULL;
}

bool dwarf_is_big_endian(Dwarf *dwarf)
{
	const char *identity = elf_getident(dwarf_getelf(dwarf), NULL);

	return identity && identity[EI_DATA] == ELFDATA2MSB;
}
