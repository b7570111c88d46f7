/* SPDX-License-Identifier: MIT */
#include "debug/convention.h"

static bool is_aggregate(const struct type *type)
{
	return !type_is_integer(type) && type->kind != TYPE_POINTER && type->kind != TYPE_VOID &&
	       type->kind != TYPE_FLOAT;
}

static const struct tapline_parameter *classify(struct arena *arena, const struct type *type)
{
	struct tapline_parameter *parameter = ARENA_NEW(arena, struct tapline_parameter);

	parameter->width = (uint32_t)type_size(type);
	if (type->kind == TYPE_FLOAT)
		parameter->parameter_class = TAPLINE_PARAMETER_FLOAT;
	else if (is_aggregate(type))
		parameter->parameter_class = TAPLINE_PARAMETER_AGGREGATE;
	return parameter;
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

static bool is_plain(const struct type *type, int depth)
{
	if (type->kind == TYPE_ARRAY)
		return depth < DIE_MAX_DEPTH && is_plain(type->target, depth + 1);
	if (type->kind != TYPE_STRUCT)
		return (type_is_integer(type) || type->kind == TYPE_POINTER) &&
		       type_size(type) <= 8;
	uint64_t end = 0;

	LIST_EACH (member, &type_body(type)->members) {
		uint64_t unit = 8 * MIN(type_size(member->type), 8U);

		if (member->is_base && !member->is_virtual && is_empty(member->type, depth + 1))
			continue;
		/* A member that packing has put out of line sends the whole to memory. */
		if (depth == DIE_MAX_DEPTH || !is_plain(member->type, depth + 1) ||
		    (!member->bit_size && unit && member->bit_offset % (unit & -unit) != 0))
			return false;
		end = MAX(end, member->bit_offset + 8 * type_size(member->type));
	}
	/* A word of nothing but padding may take no register. */
	return end > 0 && end + 64 > 8 * type_size(type) && !type_body(type)->is_nontrivial;
}

static bool is_plain_aggregate(const struct position *pos, const struct type *type)
{
	Dwarf_Die *unit = pos->instance ? &pos->instance->function->unit->die : NULL;

	if (object_describe(pos->object)->kind == TAPLINE_OBJECT_PROGRAM &&
	    !(unit && (die_is_in_c(unit) || die_is_in_cxx(unit))))
		return false;
	return type->kind == TYPE_STRUCT && is_plain(type, 0);
}

static bool is_plain_or_scalar(const struct position *pos, const struct type *type)
{
	return !is_aggregate(type) || is_plain_aggregate(pos, type);
}

static const struct storage *in_registers(const struct position *pos, const uint32_t *registers,
                                          uint32_t count)
{
	const struct tapline_arch *arch = position_arch(pos);
	const struct term *value = term_register(pos->arena, registers[0]);

	if (count == 1)
		return storage_of_number(pos->arena, arch->big_endian, value, arch->word_size);
	struct storage *storage = ARENA_NEW(pos->arena, struct storage);

	storage->big_endian = arch->big_endian;
	for (uint32_t i = 0; i < count; i++) {
		value = term_register(pos->arena, registers[arch->big_endian ? count - 1 - i : i]);
		LIST_ADD(pos->arena, &storage->pieces,
		         { PIECE_NUMBER, 8 * (uint64_t)arch->word_size, .term = value,
		           .length = arch->word_size });
	}
	return storage;
}

const struct storage *convention_argument(const struct position *pos,
                                          const struct signature *signature, size_t index)
{
	const struct tapline_arch *arch = position_arch(pos);
	size_t count = signature->parameters.count;
	const struct tapline_parameter **parameters =
		ARENA_ARRAY(pos->arena, const struct tapline_parameter *, count);
	struct tapline_argument_place place = { .size = sizeof(place) };
	int stack_pointer = tapline_register_with_role(arch, TAPLINE_REGISTER_SP);
	bool are_plain = is_plain_or_scalar(pos, signature->result);

	for (size_t i = 0; i < count; i++) {
		parameters[i] = classify(pos->arena, signature->parameters.items[i]);
		are_plain &= i > index || is_plain_or_scalar(pos, signature->parameters.items[i]);
	}
	struct tapline_signature described = {
		.size = sizeof(described),
		.in_kernel = object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM,
		.variadic = signature->is_variadic,
		.plain_aggregates = are_plain,
		.result = classify(pos->arena, signature->result),
		.parameters = parameters,
		.parameter_count = (uint32_t)count,
	};

	if (!arch->locate_argument || stack_pointer == TAPLINE_NONE ||
	    !arch->locate_argument(&described, (uint32_t)index, &place) ||
	    place.register_count > COUNT_OF(place.registers))
		return NULL;
	if (place.register_count > 0)
		return in_registers(pos, place.registers, place.register_count);
	const struct term *address =
		term_with(pos->arena, TERM_ADD, term_register(pos->arena, (uint32_t)stack_pointer),
	                  (uint64_t)place.stack_offset);

	return storage_in_memory(pos->arena, arch->big_endian, address, false);
}

/* A vector of floats can fill a wide register, and clang drops a static function's hidden pointer.
 */
static bool leaves_result_address(const struct position *pos, const struct type *type)
{
	struct function *function = pos->instance ? pos->instance->function : NULL;
	const struct type *inner = type;

	for (int depth = 0; inner->kind == TYPE_STRUCT && type_body(inner)->members.count == 1 &&
	                    depth < DIE_MAX_DEPTH;
	     depth++)
		inner = type_body(inner)->members.items->type;
	return position_arch(pos)->returns_result_address && type->kind == TYPE_STRUCT &&
	       type_size(type) > 16 &&
	       !(inner->kind == TYPE_ARRAY && (type_size(type) == 32 || type_size(type) == 64)) &&
	       function &&
	       (!function->is_optimized || unit_is_by_gcc(function->unit) ||
	        ((die_is_in_c(&function->unit->die) || die_is_in_cxx(&function->unit->die)) &&
	         die_flag(&function->die, DW_AT_external)));
}

const struct storage *convention_result(const struct position *pos, const struct type *type)
{
	const struct tapline_arch *arch = position_arch(pos);
	int low = tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT);
	int high = tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT_HIGH);
	bool is_pair = type_size(type) > arch->word_size;
	const char *problem = NULL;

	if (low != TAPLINE_NONE && leaves_result_address(pos, type))
		return storage_in_memory(pos->arena, arch->big_endian,
		                         term_register(pos->arena, (uint32_t)low), false);
	if (type->kind == TYPE_FLOAT)
		problem = "it is in a floating-point register, which probes cannot read";
	else if (type->kind == TYPE_VOID || !is_plain_or_scalar(pos, type) ||
	         (is_aggregate(type) && type_size(type) > arch->largest_aggregate_result))
		problem = "the debuginfo does not say where a structure is returned";
	else if (low == TAPLINE_NONE || (is_pair && high == TAPLINE_NONE))
		problem = "the architecture names no register for it";
	if (problem)
		return position_missing(pos, term_unavailable(pos->arena, problem));
	return in_registers(pos, (uint32_t[]){ (uint32_t)low, (uint32_t)high }, is_pair ? 2 : 1);
}
