/* SPDX-License-Identifier: MIT */
#include "debug/convention.h"

#include "debug/code.h"
#include "debug/floats.h"

/* A value with more is described by a few of them, since no convention puts it in registers. */
enum { MAX_SCALARS = 64 };

typedef LIST_OF(struct tapline_scalar) passed_scalars;

static bool is_aggregate(const struct type *type)
{
	return !type_is_integer(type) && type->kind != TYPE_POINTER && type->kind != TYPE_VOID &&
	       type->kind != TYPE_FLOAT;
}

static bool is_empty(const struct type *type, int depth)
{
	const struct type_body *body = type_body(type);

	LIST_EACH (member, &body->members)
		if (!member->is_base || depth >= DIE_MAX_DEPTH ||
		    !is_empty(member->type, depth + 1))
			return false;
	return !body->is_nontrivial && !body->problem;
}

struct flattening {
	struct arena *arena;
	passed_scalars scalars;
	bool is_in_doubt, is_by_reference, is_realigned;
};

static enum tapline_scalar_kind kind_of(const struct type *type)
{
	if (type->kind != TYPE_FLOAT)
		return type->is_vector ? TAPLINE_SCALAR_VECTOR : TAPLINE_SCALAR_INTEGER;
	return type->is_long_double ? TAPLINE_SCALAR_LONG_DOUBLE : TAPLINE_SCALAR_FLOAT;
}

static void add_scalar(struct flattening *flat, struct tapline_scalar scalar)
{
	if (flat->scalars.count < MAX_SCALARS)
		LIST_ADD(flat->arena, &flat->scalars, scalar);
	else if (scalar.width > flat->scalars.items[MAX_SCALARS - 1].width)
		flat->scalars.items[MAX_SCALARS - 1] = scalar;
}

static void flatten(struct flattening *flat, const struct type *type, uint64_t offset, int depth);

static void flatten_members(struct flattening *flat, const struct type *type, uint64_t offset,
                            int depth)
{
	const struct type_body *body = type_body(type);

	flat->is_by_reference |= body->is_by_reference;
	flat->is_in_doubt |= body->is_nontrivial || body->problem || body->variants.count > 0;
	flat->is_realigned |= !body->has_plain_alignment;
	LIST_EACH (member, &body->members) {
		uint64_t first = offset + member->bit_offset / 8;
		uint64_t last = offset + (member->bit_offset + member->bit_size - 1) / 8;

		flat->is_by_reference |= member->is_virtual;
		if (member->is_base && is_empty(member->type, depth))
			continue;
		if (!member->bit_size) {
			flatten(flat, member->type, first, depth + 1);
			continue;
		}
		/* Its bytes count, wherever they are; but its type may add to the alignment. */
		flat->is_realigned |= type_size(member->type) > 4;
		add_scalar(flat,
		           (struct tapline_scalar){ (uint32_t)first, 1, TAPLINE_SCALAR_INTEGER });
		add_scalar(flat,
		           (struct tapline_scalar){ (uint32_t)last, 1, TAPLINE_SCALAR_INTEGER });
	}
}

static void flatten(struct flattening *flat, const struct type *type, uint64_t offset, int depth)
{
	uint64_t size = type_size(type);

	if (depth == DIE_MAX_DEPTH || size == 0 || type->kind == TYPE_OTHER)
		flat->is_in_doubt = true;
	else if (type->kind == TYPE_STRUCT)
		flatten_members(flat, type, offset, depth);
	else if (type->kind != TYPE_ARRAY || type->is_vector)
		add_scalar(flat, (struct tapline_scalar){ (uint32_t)offset, (uint32_t)size,
		                                          kind_of(type) });
	else
		for (uint64_t i = 0;
		     i < type->count && (i == 0 || flat->scalars.count < MAX_SCALARS) &&
		     i < MAX_SCALARS;
		     i++)
			flatten(flat, type->target, offset + i * type_size(type->target),
			        depth + 1);
}

static bool is_in_c(const struct position *pos)
{
	Dwarf_Die *unit = pos->instance ? &pos->instance->function->unit->die : NULL;

	return object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM ||
	       (unit && (die_is_in_c(unit) || die_is_in_cxx(unit)));
}

static const struct tapline_parameter *classify(const struct position *pos, const struct type *type)
{
	struct tapline_parameter *parameter = ARENA_NEW(pos->arena, struct tapline_parameter);
	struct flattening flat = { .arena = pos->arena };

	flatten(&flat, type, 0, 0);
	*parameter = (struct tapline_parameter){
		.parameter_class = type->kind == TYPE_FLOAT ? TAPLINE_PARAMETER_FLOAT
		                   : is_aggregate(type)     ? TAPLINE_PARAMETER_AGGREGATE
		                                            : TAPLINE_PARAMETER_INTEGER,
		.width = (uint32_t)type_size(type),
		.follows_c = !flat.is_in_doubt && !flat.is_by_reference && flat.scalars.count > 0 &&
		             (!is_aggregate(type) || is_in_c(pos)),
		.is_by_reference = flat.is_by_reference && is_in_c(pos),
		.is_complex = type->is_complex,
		.is_naturally_aligned = !flat.is_realigned,
		.scalars = flat.scalars.items,
		.scalar_count = (uint32_t)flat.scalars.count,
	};
	LIST_EACH (scalar, &flat.scalars)
		parameter->is_naturally_aligned &= scalar->offset % scalar->width == 0 &&
		                                   parameter->width % scalar->width == 0;
	return parameter;
}

/* For a plugin that looks at no scalars. A word of nothing but padding may take no register. */
static bool is_plain(const struct tapline_parameter *value)
{
	uint32_t end = 0;

	if (value->parameter_class != TAPLINE_PARAMETER_AGGREGATE)
		return true;
	for (const struct tapline_scalar *at = value->scalars;
	     at < value->scalars + value->scalar_count; at++) {
		if (at->kind != TAPLINE_SCALAR_INTEGER || at->width > 8 ||
		    at->offset % at->width != 0)
			return false;
		end = MAX(end, at->offset + at->width);
	}
	return value->follows_c && end + 8 > value->width;
}

/* clang may give such a function a convention of its own, and drop its hidden pointer. */
static bool is_private(const struct position *pos)
{
	struct function *function = pos->instance ? pos->instance->function : NULL;

	return function && function->is_optimized && !unit_is_by_gcc(function->unit) &&
	       !(is_in_c(pos) && die_flag(&function->die, DW_AT_external));
}

static struct tapline_signature describe(const struct position *pos,
                                         const struct signature *signature, size_t count)
{
	const struct tapline_parameter **parameters = ARENA_ARRAY(
		pos->arena, const struct tapline_parameter *, signature->parameters.count);
	struct tapline_signature described = {
		.size = sizeof(described),
		.in_kernel = object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM,
		.variadic = signature->is_variadic,
		.result = classify(pos, signature->result),
		.parameters = parameters,
		.parameter_count = (uint32_t)signature->parameters.count,
		.elf_flags = object_elf_flags(pos->object),
		.is_private = is_private(pos),
	};

	described.plain_aggregates = is_plain(described.result);
	for (size_t i = 0; i < signature->parameters.count; i++) {
		parameters[i] = classify(pos, signature->parameters.items[i]);
		described.plain_aggregates &= i >= count || is_plain(parameters[i]);
	}
	return described;
}

/*
 * Memory cannot be read at an address that only the entry has seen. But a register may have it
 * still, and if not, it is mostly in the caller's frame.
 */
static const struct term *address_from_entry(const struct position *pos, const struct term *own)
{
	struct arena *arena = pos->arena;
	const struct term *entered =
		term_make(arena, (struct term){ TERM_ENTRY, .is_frame = true, .a = own });
	const struct term *result =
		term_of_role(arena, position_arch(pos), TAPLINE_REGISTER_RESULT);
	const struct term *rest =
		term_select(arena, term_binary(arena, TERM_EQUAL, own, entered), own, entered);

	return term_equal(own, result)
	               ? rest
	               : term_select(arena, term_binary(arena, TERM_EQUAL, result, entered), result,
	                             rest);
}

static const struct storage *storage_of_place(const struct position *pos,
                                              struct tapline_argument_place *place, uint64_t size)
{
	const struct tapline_arch *arch = position_arch(pos);
	struct storage *storage = ARENA_NEW(pos->arena, struct storage);
	uint64_t covered = 0;

	storage->big_endian = arch->big_endian;
	size = place->is_indirect ? arch->word_size : size;
	for (uint32_t i = 0; i < place->register_count; i++)
		tapline_place_add(
			place, arch->word_size, false,
			place->registers[arch->big_endian ? place->register_count - 1 - i : i]);
	for (uint32_t i = 0; i < place->part_count && covered < size; i++) {
		const struct tapline_part *part = &place->parts[i];
		struct piece piece = { PIECE_NUMBER,
			               .term = term_register(pos->arena, part->number),
			               .length = arch->word_size };

		if (part->is_float)
			piece = float_register_piece(pos->arena, arch, part->number, part->width);
		piece.bit_size = part->width >= size ? WHOLE_PIECE : 8 * (uint64_t)part->width;
		LIST_ADD(pos->arena, &storage->pieces, piece);
		covered += part->width;
	}
	if (covered < size || covered == 0)
		LIST_ADD(pos->arena, &storage->pieces,
		         { PIECE_MEMORY, covered ? 8 * (size - covered) : WHOLE_PIECE,
		           .term = stack_pointer_plus(pos->arena, arch, place->stack_offset) });
	if (!place->is_indirect)
		return storage;
	return storage_in_memory(
		pos->arena, arch->big_endian,
		place->is_at_entry ? address_from_entry(pos, storage->pieces.items->term)
				   : storage_read(pos->arena, storage, 0, 8 * arch->word_size),
		false);
}

const struct storage *convention_argument(const struct position *pos,
                                          const struct signature *signature, size_t index)
{
	const struct tapline_arch *arch = position_arch(pos);
	struct tapline_signature described = describe(pos, signature, index + 1);
	struct tapline_argument_place place = { .size = sizeof(place) };

	if (!arch->locate_argument || !arch->locate_argument(&described, (uint32_t)index, &place) ||
	    place.register_count > COUNT_OF(place.registers))
		return NULL;
	return storage_of_place(pos, &place, described.parameters[index]->width);
}

/* For a plugin without the hook, by the roles of its registers. */
static bool locate_plain_result(const struct tapline_arch *arch,
                                const struct tapline_signature *signature,
                                struct tapline_argument_place *place)
{
	const struct tapline_parameter *result = signature->result;
	int low = tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT);
	int high = tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT_HIGH);

	*place = (struct tapline_argument_place){ sizeof(*place),
		                                  result->width > arch->word_size ? 2 : 1,
		                                  .registers = { (uint32_t)low, (uint32_t)high } };
	if (result->parameter_class != TAPLINE_PARAMETER_INTEGER &&
	    (result->parameter_class == TAPLINE_PARAMETER_FLOAT || !signature->plain_aggregates ||
	     result->width > arch->largest_aggregate_result))
		return false;
	return low != TAPLINE_NONE && (place->register_count == 1 || high != TAPLINE_NONE) &&
	       result->width <= 2 * (uint32_t)arch->word_size;
}

static bool is_variadic(const struct position *pos)
{
	Dwarf_Die origin = die_origin(&pos->instance->function->die);

	DIE_EACH_CHILD (child, &origin)
		if (dwarf_tag(child) == DW_TAG_unspecified_parameters)
			return true;
	return false;
}

const struct storage *convention_result(const struct position *pos, const struct type *type)
{
	const struct tapline_arch *arch = position_arch(pos);
	struct signature signature = { type, .is_variadic = pos->instance && is_variadic(pos) };
	struct tapline_signature described = describe(pos, &signature, 0);
	struct tapline_argument_place place = { .size = sizeof(place) };

	if (type_size(type) > 0 &&
	    (arch->locate_result ? arch->locate_result(&described, &place)
	                         : locate_plain_result(arch, &described, &place)) &&
	    !(place.is_indirect &&
	      (!pos->instance || (described.is_private && !place.is_at_entry))))
		return storage_of_place(pos, &place, type_size(type));
	return position_missing(
		pos, term_unavailable(pos->arena,
	                              "the calling convention does not say where it is now"));
}
