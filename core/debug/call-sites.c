/* SPDX-License-Identifier: MIT */
#include "debug/call-sites.h"

static bool address_of(Dwarf_Die *die, unsigned name, uint64_t *address)
{
	Dwarf_Attribute attribute;

	return dwarf_formaddr(dwarf_attr(die, name, &attribute), address) == 0;
}

static void describe_callee(struct arena *arena, Dwarf_Die *die, struct call_site *site)
{
	Dwarf_Die callee;

	if (!die_follow(die, DW_AT_call_origin, &callee) &&
	    !die_follow(die, DW_AT_abstract_origin, &callee))
		return;
	/* clang names the variable that an indirect call goes through. */
	if (dwarf_tag(&callee) != DW_TAG_subprogram)
		return;
	range_list ranges = die_ranges(arena, &callee);

	if (ranges.count > 0)
		site->callee_address = ranges.items->start;
	site->callee = callee;
	site->callee_symbol = die_string(&callee, DW_AT_linkage_name);
	if (!site->callee_symbol)
		site->callee_symbol = die_string(&callee, DW_AT_name);
}

static void add_site(struct arena *arena, Dwarf_Die *die, call_site_list *sites)
{
	struct call_site site = {
		.is_tail_call =
			die_flag(die, DW_AT_call_tail_call) || die_flag(die, DW_AT_GNU_tail_call),
	};

	site.address_is_after = address_of(die, DW_AT_call_return_pc, &site.address) ||
	                        address_of(die, DW_AT_low_pc, &site.address);
	if (site.address_is_after || address_of(die, DW_AT_call_pc, &site.address))
		describe_callee(arena, die, &site);
	LIST_ADD(arena, sites, site);
}

static void add_sites(struct arena *arena, Dwarf_Die *scope, unsigned depth, call_site_list *sites)
{
	DIE_EACH_CHILD (child, scope) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			add_site(arena, child, sites);
		else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		         depth < DIE_MAX_DEPTH)
			add_sites(arena, child, depth + 1, sites);
	}
}

bool function_call_sites(struct function *function, struct arena *arena, call_site_list *sites)
{
	static const unsigned promises[] = { DW_AT_call_all_calls, DW_AT_call_all_tail_calls,
		                             DW_AT_GNU_all_call_sites,
		                             DW_AT_GNU_all_tail_call_sites };

	add_sites(arena, &function->die, 0, sites);
	for (size_t i = 0; i < COUNT_OF(promises); i++)
		if (dwarf_hasattr(&function->die, promises[i]))
			return true;
	return false;
}
