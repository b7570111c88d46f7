/* SPDX-License-Identifier: MIT */
/*
 * Converts DWARF's types to ours, each once. Typedefs and qualifiers are folded away. The inside of
 * a structure is read only when it is wanted, since most types lead to thousands of others; one
 * that is only declared is then looked for in the other units.
 */
#include "debug/type-dwarf.h"

#include <errno.h>
#include <string.h>
#include <tapline/cursor.h>

#include "debug/index.h"
#include "debug/scan.h"
#include "debug/variable.h"

enum { MAX_TYPE_DEPTH = 64, MAX_DIMENSIONS = 16 };

struct dwarf_body {
	struct type_body body;
	struct debug *debug;
	Dwarf_Die die;
};

static const struct type void_type = { .kind = TYPE_VOID, .name = "void" };
static const struct type unknown_type = { .kind = TYPE_OTHER };

static const struct type *convert(struct debug *debug, Dwarf_Die *die, int depth);

static const struct type *convert_target(struct debug *debug, Dwarf_Die *die, int depth)
{
	Dwarf_Die target;

	if (die_follow(die, DW_AT_type, &target))
		return convert(debug, &target, depth + 1);
	return dwarf_hasattr_integrate(die, DW_AT_type) ? &unknown_type : &void_type;
}

const struct type *debug_type_of(struct debug *debug, Dwarf_Die *die)
{
	return convert_target(debug, die, 0);
}

static const char *keyword_of(int tag)
{
	switch (tag) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
		return "struct ";
	case DW_TAG_union_type:
		return "union ";
	case DW_TAG_enumeration_type:
		return "enum ";
	default:
		return "";
	}
}

struct type_search {
	struct debug *debug;
	const char *keyword; /* NULL: any */
	const char *name;    /* with C++ scopes */
	const char *last_part;
	size_t count;
	Dwarf_Die found;
};

static void consider_type(void *context, const struct scanned *scanned)
{
	struct type_search *search = context;
	Dwarf_Die *die = scanned->die;

	if (!text_equal(dwarf_diename(die), search->last_part) ||
	    (search->keyword && strcmp(keyword_of(dwarf_tag(die)), search->keyword) != 0) ||
	    !text_equal(die_qualified_name(&search->debug->arena, die), search->name))
		return;
	if (search->count == 0 || dwarf_bytesize(die) != dwarf_bytesize(&search->found) ||
	    die_number(die, DW_AT_decl_line, 0) != die_number(&search->found, DW_AT_decl_line, 0))
		search->count++;
	search->found = *die;
}

static void search_everywhere(struct type_search *search)
{
	unit_list units =
		index_find(search->debug, INDEX_TYPE, search->last_part, &search->debug->arena);

	LIST_EACH (unit, &units)
		scan_unit(&(*unit)->die, SCAN_TYPES, NULL, consider_type, search);
}

static bool offset_of_member(Dwarf_Die *die, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Op *ops;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
		return true;
	if (dwarf_formblock(&attribute, &block) != 0)
		return attribute_constant(&attribute, offset);
	if (dwarf_getlocation(&attribute, &ops, &count) != 0 || count != 1 ||
	    ops[0].atom != DW_OP_plus_uconst)
		return false;
	*offset = ops[0].number;
	return true;
}

/* Every compiler reads the vtable's address, goes back from there, and adds what it finds. */
static int64_t vtable_offset_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(die, DW_AT_data_member_location, &attribute), &ops,
	                      &count) != 0 ||
	    count != 6 || ops[0].atom != DW_OP_dup || ops[1].atom != DW_OP_deref ||
	    ops[3].atom != DW_OP_minus || ops[4].atom != DW_OP_deref || ops[5].atom != DW_OP_plus)
		return 0;
	if (ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31)
		return DW_OP_lit0 - ops[2].atom;
	return ops[2].atom >= DW_OP_const1u && ops[2].atom <= DW_OP_consts ? -(int64_t)ops[2].number
	                                                                   : 0;
}

static struct member convert_member(struct debug *debug, Dwarf_Die *die)
{
	uint64_t offset;
	struct member member = {
		.name = dwarf_diename(die),
		.type = debug_type_of(debug, die),
		.bit_size = (uint32_t)die_number(die, DW_AT_bit_size, 0),
		.is_base = dwarf_tag(die) == DW_TAG_inheritance,
		.is_virtual = !offset_of_member(die, &offset),
	};

	member.vtable_offset = member.is_virtual ? vtable_offset_of(die) : 0;
	member.bit_offset = offset * 8 + die_number(die, DW_AT_data_bit_offset, 0);
	if (dwarf_hasattr(die, DW_AT_bit_offset)) {
		/* Before DWARF 5 it counts from the top of a container, and may be negative. */
		uint64_t from_top = die_number(die, DW_AT_bit_offset, 0);
		uint64_t container = 8 * die_number(die, DW_AT_byte_size, type_size(member.type));

		member.bit_offset += dwarf_is_big_endian(debug->dwarf)
		                             ? from_top
		                             : container - from_top - member.bit_size;
	}
	return member;
}

static int language_of(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;
}

static void load_variants(struct debug *debug, Dwarf_Die *part, struct type_body *body)
{
	Dwarf_Die member;

	if (language_of(part) != DW_LANG_Rust) {
		body->problem = "it has variants, which cannot be told apart";
		return;
	}
	if (die_follow(part, DW_AT_discr, &member))
		body->discriminant = convert_member(debug, &member);
	DIE_EACH_CHILD (child, part)
		if (dwarf_tag(child) == DW_TAG_variant && dwarf_child(child, &member) == 0)
			LIST_ADD(&debug->arena, &body->variants,
			         { convert_member(debug, &member),
			           die_number(child, DW_AT_discr_value, 0),
			           !dwarf_hasattr(child, DW_AT_discr_value) });
	uint64_t bits = body->discriminant.type ? 8 * type_size(body->discriminant.type) : 64;

	if (bits > 64)
		body->problem = "its variants are told apart by more than 64 bits";
	LIST_EACH (variant, &body->variants)
		variant->tag = tapline_low_bits(variant->tag, (unsigned)MIN(bits, 64U));
}

static const char *scoped_name_of(struct arena *arena, Dwarf_Die *die)
{
	enum { GO_KIND = 0x2900, GO_KIND_SLICE = 23, GO_KIND_STRING = 24 };
	uint64_t kind = die_number(die, GO_KIND, 0);
	Dwarf_Die unit;

	if (language_of(die) == DW_LANG_Go)
		return kind == GO_KIND_SLICE ? GO_SLICE : kind == GO_KIND_STRING ? GO_STRING : NULL;
	if (!dwarf_diecu(die, &unit, NULL, NULL) || die_is_in_c(&unit))
		return NULL;
	return die_qualified_name(arena, die);
}

/* A destructor, or a constructor from the class itself, unless the compiler writes it. */
static bool makes_nontrivial(Dwarf_Die *method, Dwarf_Die *owner)
{
	const char *name = dwarf_diename(method);
	const char *own = dwarf_diename(owner);
	Dwarf_Die type;

	if (dwarf_hasattr(method, DW_AT_virtuality))
		return true;
	if (!name || die_flag(method, DW_AT_artificial) ||
	    die_number(method, DW_AT_defaulted, DW_DEFAULTED_no) == DW_DEFAULTED_in_class)
		return false;
	if (*name == '~')
		return true;
	if (!own || strncmp(name, own, strcspn(own, "<")) != 0 || name[strcspn(own, "<")] != '\0')
		return false;
	DIE_EACH_CHILD (parameter, method)
		if (!die_flag(parameter, DW_AT_artificial))
			return die_follow(parameter, DW_AT_type, &type) &&
			       dwarf_peel_type(&type, &type) == 0 &&
			       dwarf_tag(&type) != DW_TAG_pointer_type &&
			       dwarf_tag(&type) != DW_TAG_enumeration_type &&
			       die_follow(&type, DW_AT_type, &type) &&
			       dwarf_peel_type(&type, &type) == 0 &&
			       text_equal(dwarf_diename(&type), own);
	return false;
}

/* A constructor that is deleted, or takes more than the object, may leave the class trivial. */
static void note_nontrivial(struct type_body *body, Dwarf_Die *method)
{
	size_t count = 0;

	DIE_EACH_CHILD (parameter, method)
		count += !die_flag(parameter, DW_AT_artificial);
	body->is_nontrivial = true;
	body->is_by_reference |= dwarf_hasattr(method, DW_AT_virtuality) ||
	                         (count <= 1 && !die_flag(method, DW_AT_deleted));
}

static bool states_alignments(Dwarf_Die *die)
{
	Dwarf_Half version = 0;

	dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
	return version >= 5;
}

static void load_body(struct type_body *body)
{
	struct dwarf_body *own = CONTAINER_OF(body, struct dwarf_body, body);
	struct arena *arena = &own->debug->arena;

	if (dwarf_hasattr(&own->die, DW_AT_declaration)) {
		struct type_search search = { own->debug, keyword_of(dwarf_tag(&own->die)),
			                      die_qualified_name(arena, &own->die),
			                      .last_part = dwarf_diename(&own->die) };

		if (search.name && search.last_part)
			search_everywhere(&search);
		if (search.count != 1) {
			body->problem = search.count
			                        ? "it is only declared here, and several units "
			                          "define it differently"
			                        : "it is declared, but defined nowhere";
			return;
		}
		own->die = search.found;
	}
	body->size = die_number(&own->die, DW_AT_byte_size, 0);
	body->scoped_name = scoped_name_of(arena, &own->die);
	uint64_t convention = die_number(&own->die, DW_AT_calling_convention, 0);

	body->has_plain_alignment =
		states_alignments(&own->die) && !dwarf_hasattr(&own->die, DW_AT_alignment);
	body->is_nontrivial = body->is_by_reference = convention == DW_CC_pass_by_reference;
	DIE_EACH_CHILD (child, &own->die) {
		int tag = dwarf_tag(child);

		body->has_plain_alignment &= !dwarf_hasattr(child, DW_AT_alignment);
		if (tag == DW_TAG_variant_part)
			load_variants(own->debug, child, body);
		else if (tag == DW_TAG_subprogram && convention == 0 &&
		         makes_nontrivial(child, &own->die))
			note_nontrivial(body, child);
		else if (tag == DW_TAG_template_type_parameter && !body->parameter)
			body->parameter = debug_type_of(own->debug, child);
		else if (tag == DW_TAG_enumerator && dwarf_diename(child))
			LIST_ADD(arena, &body->enumerators,
			         { dwarf_diename(child), die_number(child, DW_AT_const_value, 0) });
		else if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
		         !dwarf_hasattr(child, DW_AT_declaration))
			LIST_ADD(arena, &body->members, convert_member(own->debug, child));
	}
}

static void convert_compound(struct debug *debug, Dwarf_Die *die, struct type *type, int depth)
{
	struct dwarf_body *body = ARENA_NEW(&debug->arena, struct dwarf_body);
	int tag = dwarf_tag(die);

	*body = (struct dwarf_body){ { .load = load_body }, debug, *die };
	type->kind = tag == DW_TAG_enumeration_type ? TYPE_ENUM : TYPE_STRUCT;
	type->body = &body->body;
	type->name =
		arena_format(&debug->arena, "%s%s", tag == DW_TAG_class_type ? "" : keyword_of(tag),
	                     type->name ? type->name : "{...}");
	if (type->kind != TYPE_ENUM)
		return;
	const struct type *underlying = convert_target(debug, die, depth);

	type->size = type->size ? type->size : underlying->size;
	type->is_signed = underlying->is_signed;
	if (underlying->kind == TYPE_VOID)
		LIST_EACH (enumerator, &type_body(type)->enumerators)
			type->is_signed |= (int64_t)enumerator->value < 0;
}

static void convert_complex(struct arena *arena, struct type *type)
{
	struct type *part = ARENA_NEW(arena, struct type);

	*part = (struct type){ TYPE_FLOAT, "float", type->size / 2,
		               .is_long_double = type->is_long_double };
	type->kind = TYPE_STRUCT;
	type->body = ARENA_NEW(arena, struct type_body);
	type->body->size = type->size;
	type->body->has_plain_alignment = true;
	type->is_complex = true;
	LIST_ADD(arena, &type->body->members, { "real", part, .bit_offset = 0 });
	LIST_ADD(arena, &type->body->members, { "imag", part, .bit_offset = 8 * part->size });
}

static void convert_base(struct debug *debug, Dwarf_Die *die, struct type *type)
{
	uint64_t encoding = die_number(die, DW_AT_encoding, 0);

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_reversed = die_number(die, DW_AT_endianity, DW_END_default) ==
	                    (dwarf_is_big_endian(debug->dwarf) ? DW_END_little : DW_END_big);
	/* clang calls every complex type just that. */
	type->is_long_double =
		type->size > (encoding == DW_ATE_complex_float ? 16 : 8) && type->name &&
		text_matches_any("*long double|*64x|*80|complex|real(kind=10)", type->name);
	type->is_char = text_equal(type->name, "char");
	if (encoding == DW_ATE_boolean)
		type->kind = TYPE_BOOL;
	else if (encoding == DW_ATE_complex_float && type->name)
		convert_complex(&debug->arena, type);
	else if (encoding == DW_ATE_float)
		type->kind = TYPE_FLOAT;
	else if (type->is_signed || encoding == DW_ATE_unsigned ||
	         encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF ||
	         encoding == DW_ATE_address)
		type->kind = TYPE_INTEGER;
	type->is_wide_char = type_is_named_wide_char(type);
}

/* A bound that is no constant belongs to an array of variable length. */
static bool count_of_dimension(Dwarf_Die *subrange, uint64_t *count)
{
	Dwarf_Attribute attribute;
	bool is_count = dwarf_attr(subrange, DW_AT_count, &attribute) != NULL;

	*count = 0;
	if ((!is_count && !dwarf_attr(subrange, DW_AT_upper_bound, &attribute)) ||
	    !attribute_constant(&attribute, count))
		return false;
	*count += !is_count;
	return *count > 0;
}

/* Fortran's and Ada's arrays may count from elsewhere, run the other way, or have descriptors. */
static bool is_laid_out_as_in_c(Dwarf_Die *array)
{
	Dwarf_Sword lower_bound = 0;
	Dwarf_Die unit;

	if (dwarf_diecu(array, &unit, NULL, NULL))
		dwarf_default_lower_bound(dwarf_srclang(&unit), &lower_bound);
	DIE_EACH_CHILD (child, array)
		if (die_number(child, DW_AT_lower_bound, 0) != 0)
			return false;
	return lower_bound == 0 && !dwarf_hasattr(array, DW_AT_data_location);
}

static void convert_array(struct debug *debug, Dwarf_Die *die, struct type *type, int depth)
{
	struct type *innermost = NULL;
	int dimensions = 0;

	*type = (struct type){ TYPE_ARRAY, .is_vector = die_flag(die, DW_AT_GNU_vector) };
	DIE_EACH_CHILD (child, die) {
		if (dwarf_tag(child) != DW_TAG_subrange_type || dimensions++ == MAX_DIMENSIONS)
			continue;
		struct type *dimension = innermost ? ARENA_NEW(&debug->arena, struct type) : type;

		dimension->kind = TYPE_ARRAY;
		dimension->has_count = count_of_dimension(child, &dimension->count);
		if (!dimension->has_count)
			dimension->bounds = arena_copy(&debug->arena, child, sizeof(*child));
		if (innermost)
			innermost->target = dimension;
		innermost = dimension;
	}
	(innermost ? innermost : type)->target = convert_target(debug, die, depth);
}

static void fill(struct debug *debug, Dwarf_Die *die, struct type *type, int depth)
{
	int tag = dwarf_tag(die);

	switch (tag) {
	case DW_TAG_base_type:
		convert_base(debug, die, type);
		break;
	case DW_TAG_typedef:
		*type = *type_named(&debug->arena, convert_target(debug, die, depth), type->name);
		break;
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		*type = *convert_target(debug, die, depth);
		type->is_const |= tag == DW_TAG_const_type;
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		*type = *type_pointer_to(&debug->arena, convert_target(debug, die, depth),
		                         object_describe(debug->object)->arch->word_size);
		type->is_reference = tag != DW_TAG_pointer_type;
		type->is_borrow = language_of(die) == DW_LANG_Go ||
		                  (language_of(die) == DW_LANG_Rust && dwarf_diename(die) &&
		                   *dwarf_diename(die) != '*');
		break;
	case DW_TAG_array_type:
		if (is_laid_out_as_in_c(die))
			convert_array(debug, die, type, depth);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		convert_compound(debug, die, type, depth);
		break;
	case DW_TAG_subroutine_type:
		type->kind = TYPE_FUNCTION;
		type->target = convert_target(debug, die, depth);
		break;
	default:
		break;
	}
}

static const struct type *convert(struct debug *debug, Dwarf_Die *die, int depth)
{
	struct type *type = map_get(&debug->types, (uintptr_t)die->addr, 0);
	Dwarf_Die definition;

	if (type || depth > MAX_TYPE_DEPTH)
		return type ? type : &unknown_type;
	if (dwarf_hasattr(die, DW_AT_signature) && die_follow(die, DW_AT_signature, &definition))
		return convert(debug, &definition, depth + 1);
	type = ARENA_NEW(&debug->arena, struct type);
	*type = (struct type){ TYPE_OTHER, dwarf_diename(die),
		               .size = die_number(die, DW_AT_byte_size, 0) };
	fill(debug, die, type, depth);
	map_put(&debug->types, (uintptr_t)die->addr, 0, type);
	return type;
}

/* A bound is a variable of the compiler's own, or an expression for its value. */
const struct term *type_count_at(const struct position *pos, const struct type *array)
{
	if (!array->bounds)
		return term_constant(pos->arena, array->count);
	struct arena *arena = pos->arena;
	Dwarf_Die bounds = *(const Dwarf_Die *)array->bounds;
	unsigned name = dwarf_hasattr(&bounds, DW_AT_count) ? DW_AT_count : DW_AT_upper_bound;
	const struct term *bound =
		term_unavailable(arena, "the length of its rows is not known here");
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	struct variable variable = { "", .instance = pos->instance, .is_in_block = true };

	if (!pos->instance || pos->begins_call || !dwarf_attr(&bounds, name, &attribute))
		return bound;
	if (dwarf_formblock(&attribute, &block) == 0) {
		const struct storage *storage = position_locate_attribute(pos, &bounds, name, 0);

		if (storage->pieces.count == 1 && storage->pieces.items->kind == PIECE_MEMORY)
			bound = storage->pieces.items->term;
	} else if (die_follow(&bounds, name, &variable.die)) {
		uint64_t size = type_size(debug_type_of(pos->debug, &variable.die));

		if (size > 0 && size <= 8)
			bound = storage_read(arena, variable_storage(pos, &variable), 0,
			                     8 * (unsigned)size);
	}
	return term_with(arena, TERM_ADD, bound, name == DW_AT_upper_bound);
}

const struct term *type_size_at(const struct position *pos, const struct type *type)
{
	if (type->kind != TYPE_ARRAY || type_size(type) > 0)
		return term_constant(pos->arena, type_size(type));
	return term_binary(pos->arena, TERM_MULTIPLY, type_size_at(pos, type->target),
	                   type_count_at(pos, type));
}

const struct type *debug_find_type(struct debug *debug, struct unit *unit, const char *name,
                                   struct tapline_error *error)
{
	const char *space = strchr(name, ' ');
	const char *colon = strrchr(name, ':');
	struct type_search search = { .debug = debug, .name = space ? space + 1 : name };

	search.last_part = colon ? colon + 1 : search.name;
	if (space)
		search.keyword =
			text_starts_with(name, "class ")
				? "struct "
				: arena_substring(&debug->arena, name, (size_t)(space + 1 - name));
	else if (unit && die_is_in_c(&unit->die))
		search.keyword = "";
	if (unit)
		scan_unit(&unit->die, SCAN_TYPES, NULL, consider_type, &search);
	search.count = MIN(search.count, 1U);
	if (search.count == 0)
		search_everywhere(&search);
	if (search.count == 1)
		return convert(debug, &search.found, 0);
	if (search.count > 1) {
		tapline_error_set(error, EINVAL, "%s is defined differently in several units",
		                  name);
		tapline_error_hint(error,
		                   "probe where it is defined, or use a raw fetch: +8(%%di):u32");
		return NULL;
	}
	struct suggestions near = { .wanted = search.last_part };

	index_suggest(debug, INDEX_TYPE, &near);
	tapline_error_set(error, ENOENT, "there is no type %s", name);
	suggestions_hint(&near, error);
	return NULL;
}
