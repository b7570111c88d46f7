/* SPDX-License-Identifier: MIT */
/*
 * Runs a DWARF expression on terms instead of numbers. The stack holds trees, so a register or a
 * load is not read but recorded, and the result says how to compute the value at any hit. A branch
 * on an unknown condition runs both ways, and becomes a choice between their results.
 */
#include <tapline/cursor.h>

#include "debug/floats.h"
#include "debug/position.h"
#include "debug/thread-local.h"
#include "debug/type-dwarf.h"

enum { MAX_STACK = 32, MAX_STEPS = 4096 };

enum slot_type { SLOT_GENERIC, SLOT_SIGNED, SLOT_UNSIGNED, SLOT_FLOAT };

/* Bits above `size` bytes are junk until an operation that cares extends them. */
struct slot {
	const struct term *term;
	unsigned size;
	enum slot_type type;
};

struct stack {
	struct slot slots[MAX_STACK];
	size_t count;
};

struct machine {
	const struct position *pos;
	struct arena *arena;
	Dwarf_Attribute *attribute;
	const Dwarf_Op *ops;
	size_t end;          /* of the piece being run */
	uint64_t piece_size; /* 0 if it is the whole */
	int depth;
	int steps;
	unsigned word_size;
};

static struct slot generic(const struct machine *machine, const struct term *term)
{
	return (struct slot){ term, machine->word_size, SLOT_GENERIC };
}

static struct slot refusal(const struct machine *machine, const char *reason)
{
	return generic(machine, term_unavailable(machine->arena, reason));
}

static struct slot malformed(const struct machine *machine)
{
	return refusal(machine, "its DWARF expression is malformed");
}

static struct slot peek(const struct machine *machine, const struct stack *stack, uint64_t depth)
{
	return depth < stack->count ? stack->slots[stack->count - 1 - depth] : malformed(machine);
}

static struct slot pop(const struct machine *machine, struct stack *stack)
{
	return stack->count ? stack->slots[--stack->count] : malformed(machine);
}

static void push(const struct machine *machine, struct stack *stack, struct slot slot)
{
	if (stack->count == MAX_STACK)
		stack->slots[stack->count - 1] = malformed(machine);
	else
		stack->slots[stack->count++] = slot;
}

static const struct term *extended(const struct machine *machine, struct slot slot, bool is_signed)
{
	if (slot.type == SLOT_FLOAT && slot.term->kind != TERM_MISSING)
		return term_unavailable(machine->arena, "it takes a float for an integer");
	return term_extend(machine->arena, slot.term, 8 * slot.size, is_signed);
}

static enum number_format format_of(struct slot slot)
{
	if (slot.type == SLOT_FLOAT)
		return slot.size == 4 ? NUMBER_FLOAT : NUMBER_DOUBLE;
	return slot.type == SLOT_SIGNED ? NUMBER_SIGNED : NUMBER_UNSIGNED;
}

/* A float's result, rounded from a double's, is what the operation on floats gives. */
static const struct term *on_doubles(const struct machine *machine, enum term_kind kind,
                                     struct slot a, struct slot b)
{
	if (a.type != b.type || a.size != b.size)
		return a.term->kind == TERM_MISSING   ? a.term
		       : b.term->kind == TERM_MISSING ? b.term
		                                      : malformed(machine).term;
	return term_binary(machine->arena, kind,
	                   term_convert(machine->arena, a.term, format_of(a), NUMBER_DOUBLE),
	                   term_convert(machine->arena, b.term, format_of(b), NUMBER_DOUBLE));
}

/* A slot of the type that an operation names. */
static struct slot typed(const struct machine *machine, const Dwarf_Op *op, const struct term *term)
{
	Dwarf_Die base;

	if (!machine->attribute || dwarf_getlocation_die(machine->attribute, op, &base) != 0)
		return malformed(machine);
	uint64_t encoding = die_number(&base, DW_AT_encoding, 0);
	uint64_t size = die_number(&base, DW_AT_byte_size, 0);
	bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;

	if (size == 0 || size > 8)
		return refusal(machine, "it takes arithmetic on more than 64 bits");
	if (encoding == DW_ATE_float && size < 4)
		return refusal(machine, "it takes arithmetic on half a float");
	if (encoding == DW_ATE_float)
		return (struct slot){ term, (unsigned)size, SLOT_FLOAT };
	return (struct slot){ term, (unsigned)size, is_signed ? SLOT_SIGNED : SLOT_UNSIGNED };
}

static struct slot convert(const struct machine *machine, const Dwarf_Op *op, struct slot from)
{
	bool keeps_bits = op->atom == DW_OP_reinterpret || op->atom == DW_OP_GNU_reinterpret;
	struct slot to = op->number ? typed(machine, op, from.term) : generic(machine, from.term);

	if (keeps_bits || to.term->kind == TERM_MISSING)
		return to;
	if (from.type != SLOT_FLOAT)
		to.term = extended(machine, from, from.type == SLOT_SIGNED);
	if (from.type == SLOT_FLOAT || to.type == SLOT_FLOAT)
		to.term = term_convert(machine->arena, to.term, format_of(from), format_of(to));
	return to;
}

static bool attribute_of(const struct machine *machine, const Dwarf_Op *op, Dwarf_Attribute *result)
{
	return machine->attribute && dwarf_getlocation_attr(machine->attribute, op, result) == 0;
}

static struct slot typed_constant(const struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute value;
	Dwarf_Block block;

	if (!attribute_of(machine, op, &value) || dwarf_formblock(&value, &block) != 0)
		return malformed(machine);
	struct tapline_cursor bytes = tapline_cursor_over(block.data, (size_t)block.length,
	                                                  position_arch(machine->pos)->big_endian);

	return typed(machine, op,
	             term_constant(machine->arena, tapline_take_unsigned(&bytes, bytes.left)));
}

static struct slot indexed_address(const struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute value;
	Dwarf_Addr address;

	if (!attribute_of(machine, op, &value) || dwarf_formaddr(&value, &address) != 0)
		return malformed(machine);
	return generic(machine,
	               position_static_address(machine->pos, machine->pos->object, address));
}

static struct slot indexed_constant(const struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute value;
	Dwarf_Word number;

	if (!attribute_of(machine, op, &value) || dwarf_formudata(&value, &number) != 0)
		return malformed(machine);
	return generic(machine, term_constant(machine->arena, number));
}

static struct slot entry_value(const struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute inner;
	Dwarf_Op *ops;
	size_t count;

	if (!attribute_of(machine, op, &inner) || dwarf_getlocation(&inner, &ops, &count) != 0 ||
	    count == 0 || machine->depth > 8)
		return malformed(machine);
	/* Not `inner`: libdw gives one from a list a made-up unit, in which no type is found. */
	const struct piece *piece =
		position_evaluate(machine->pos, machine->attribute, ops, count, machine->depth + 1)
			->pieces.items;

	if (!piece->term)
		return malformed(machine);
	const struct term *term = position_entry_value(machine->pos, piece->term);

	if (count == 1 && (ops->atom == DW_OP_regval_type || ops->atom == DW_OP_GNU_regval_type))
		return typed(machine, ops, term);
	return generic(machine, term);
}

static struct slot register_plus(const struct machine *machine, uint64_t number, uint64_t offset)
{
	return generic(machine, term_with(machine->arena, TERM_ADD,
	                                  position_dwarf_register(machine->pos, number), offset));
}

/* A register as the place of a value that has `size` bytes, or of any size if that is 0. */
static struct piece in_register(const struct machine *machine, uint64_t number, uint64_t size)
{
	uint32_t offset;
	const struct tapline_float_bank *bank =
		float_bank_of_dwarf(position_arch(machine->pos), number, &offset);

	if (bank)
		return float_register_piece(machine->arena, position_arch(machine->pos), offset,
		                            size);
	return (struct piece){ PIECE_NUMBER, .term = position_dwarf_register(machine->pos, number),
		               .length = machine->word_size };
}

static uint64_t size_of_piece(const struct machine *machine)
{
	const struct position *pos = machine->pos;

	if (machine->piece_size || !pos->variable || machine->depth > 0)
		return machine->piece_size;
	return type_size(debug_type_of(pos->debug, pos->variable));
}

static struct slot typed_register(const struct machine *machine, const Dwarf_Op *op)
{
	struct slot slot = typed(machine, op, term_constant(machine->arena, 0));

	if (slot.term->kind != TERM_MISSING)
		slot.term = in_register(machine, op->number, slot.size).term;
	if (slot.term->kind == TERM_REGISTER && slot.size > machine->word_size)
		return refusal(machine, "the debuginfo names only one register of its pair");
	return slot;
}

/* Operations that take nothing from the stack. */
static struct slot produce(const struct machine *machine, const Dwarf_Op *op)
{
	const struct position *pos = machine->pos;
	struct arena *arena = machine->arena;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return generic(machine, term_constant(arena, op->atom - DW_OP_lit0));
	case DW_OP_const1u ... DW_OP_consts:
		return generic(machine, term_constant(arena, op->number));
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		return typed_constant(machine, op);
	case DW_OP_addr:
		return generic(machine, position_static_address(pos, pos->object, op->number));
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return indexed_address(machine, op);
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return indexed_constant(machine, op);
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus(machine, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return register_plus(machine, op->number, op->number2);
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		return typed_register(machine, op);
	case DW_OP_fbreg:
		return generic(machine,
		               term_with(arena, TERM_ADD,
		                         position_frame_base(pos, machine->depth + 1), op->number));
	case DW_OP_call_frame_cfa:
		return machine->attribute ? generic(machine, position_frame_address(pos))
		                          : malformed(machine);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return entry_value(machine, op);
	case DW_OP_GNU_parameter_ref:
		return generic(machine,
		               term_missing(arena, TAPLINE_OPTIMIZED_OUT,
		                            "the compiler stopped passing it to this copy"));
	default:
		return refusal(machine, arena_format(arena,
		                                     "it takes DWARF operation %#x, which "
		                                     "tapline cannot run",
		                                     op->atom));
	}
}

static struct slot load(const struct machine *machine, struct slot address, uint64_t size)
{
	if (size == 0 || size > 8)
		return malformed(machine);
	const struct storage *memory = storage_in_memory(
		machine->arena, position_arch(machine->pos)->big_endian, address.term, false);

	return generic(machine, storage_read(machine->arena, memory, 0, 8 * (unsigned)size));
}

/* No test is the opposite of another, since a NaN fails them all. */
static const struct term *compare_floats(const struct machine *machine, unsigned atom,
                                         struct slot a, struct slot b)
{
	const struct term *equal = on_doubles(machine, TERM_FLOAT_EQUAL, a, b);
	const struct term *ordered = atom == DW_OP_gt || atom == DW_OP_ge
	                                     ? on_doubles(machine, TERM_FLOAT_LESS, b, a)
	                                     : on_doubles(machine, TERM_FLOAT_LESS, a, b);

	if (atom == DW_OP_eq || atom == DW_OP_ne)
		return term_with(machine->arena, TERM_XOR, equal, atom == DW_OP_ne);
	return atom == DW_OP_lt || atom == DW_OP_gt
	               ? ordered
	               : term_binary(machine->arena, TERM_OR, ordered, equal);
}

static struct slot compare(const struct machine *machine, unsigned atom, struct slot a,
                           struct slot b)
{
	if (a.type == SLOT_FLOAT)
		return generic(machine, compare_floats(machine, atom, a, b));
	bool is_signed = a.type != SLOT_UNSIGNED;
	bool is_swapped = atom == DW_OP_gt || atom == DW_OP_le;
	bool is_negated = atom == DW_OP_ge || atom == DW_OP_le || atom == DW_OP_ne;
	enum term_kind order = is_signed ? TERM_LESS_SIGNED : TERM_LESS;
	const struct term *test = term_binary(
		machine->arena, atom == DW_OP_eq || atom == DW_OP_ne ? TERM_EQUAL : order,
		extended(machine, is_swapped ? b : a, is_signed),
		extended(machine, is_swapped ? a : b, is_signed));

	return generic(machine, term_with(machine->arena, TERM_XOR, test, is_negated));
}

static enum term_kind kind_of_arithmetic(unsigned atom, enum slot_type type)
{
	switch (atom) {
	case DW_OP_plus:
		return TERM_ADD;
	case DW_OP_minus:
		return TERM_SUBTRACT;
	case DW_OP_mul:
		return TERM_MULTIPLY;
	case DW_OP_and:
		return TERM_AND;
	case DW_OP_or:
		return TERM_OR;
	case DW_OP_xor:
		return TERM_XOR;
	case DW_OP_shl:
		return TERM_SHIFT_LEFT;
	case DW_OP_shr:
		return TERM_SHIFT_RIGHT;
	case DW_OP_shra:
		return TERM_SHIFT_RIGHT_SIGNED;
	case DW_OP_div:
		return type == SLOT_UNSIGNED ? TERM_DIVIDE : TERM_DIVIDE_SIGNED;
	default: /* without a type, division is signed but the remainder is not */
		return type == SLOT_SIGNED ? TERM_REMAINDER_SIGNED : TERM_REMAINDER;
	}
}

/*
 * gcc and clang describe a signed shift, division or abs() of an int as one of the whole register,
 * whose upper half lacks the sign. They write some unsigned divisions in the same way.
 */
static bool may_lack_sign(const struct machine *machine, unsigned atom, struct slot operand)
{
	const struct position *pos = machine->pos;
	enum term_kind kind = operand.term->kind;
	bool is_signed = atom == DW_OP_shra || atom == DW_OP_abs;

	if (!pos->variable || operand.type != SLOT_GENERIC || machine->word_size != 8 ||
	    kind == TERM_CONSTANT || kind == TERM_SHIFT_RIGHT_SIGNED ||
	    (kind == TERM_SHIFT_LEFT && operand.term->b->number >= 32) ||
	    (!is_signed && atom != DW_OP_div && atom != DW_OP_mod))
		return false;
	const struct type *type = debug_type_of(pos->debug, pos->variable);

	return type_size(type) <= 4 && (is_signed || type->is_signed);
}

static struct slot arithmetic(const struct machine *machine, unsigned atom, struct slot a,
                              struct slot b)
{
	enum term_kind kind = kind_of_arithmetic(atom, a.type);
	bool is_signed = kind == TERM_SHIFT_RIGHT_SIGNED || kind == TERM_DIVIDE_SIGNED ||
	                 kind == TERM_REMAINDER_SIGNED;

	if (a.type == SLOT_FLOAT && (kind <= TERM_MULTIPLY || atom == DW_OP_div)) {
		kind = atom == DW_OP_div ? TERM_FLOAT_DIVIDE : TERM_FLOAT_ADD + (kind - TERM_ADD);
		a.term = term_convert(machine->arena, on_doubles(machine, kind, a, b),
		                      NUMBER_DOUBLE, format_of(a));
		return a;
	}
	if (may_lack_sign(machine, atom, a))
		a.term = term_with(machine->arena, TERM_SURE_OF_SIGN, a.term, 32);
	if (atom != DW_OP_shra && may_lack_sign(machine, atom, b))
		b.term = term_with(machine->arena, TERM_SURE_OF_SIGN, b.term, 32);
	/* Up to here in the list, no low bit of the result depends on a high one. */
	if (kind > TERM_XOR || a.type == SLOT_FLOAT || b.type == SLOT_FLOAT) {
		a.term = extended(machine, a, is_signed);
		b.term = extended(machine, b, is_signed);
	}
	a.term = term_binary(machine->arena, kind, a.term, b.term);
	return a;
}

static bool is_indexed(const Dwarf_Op *op)
{
	return op->atom == DW_OP_constx || op->atom == DW_OP_GNU_const_index;
}

static struct slot unary(const struct machine *machine, const Dwarf_Op *op, struct slot a)
{
	struct slot zero = { term_constant(machine->arena, 0), a.size, a.type };
	uint64_t sign = UINT64_C(1) << (8 * a.size - 1);

	if (a.type == SLOT_FLOAT && (op->atom == DW_OP_neg || op->atom == DW_OP_abs)) {
		a.term = op->atom == DW_OP_neg
		                 ? term_with(machine->arena, TERM_XOR, a.term, sign)
		                 : term_with(machine->arena, TERM_AND, a.term, sign - 1);
		return a;
	}
	switch (op->atom) {
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return a.term->kind == TERM_CONSTANT
		               ? generic(machine, thread_local_at(machine->pos, a.term->number,
		                                                  is_indexed(machine->ops)))
		               : malformed(machine);
	case DW_OP_neg:
		return arithmetic(machine, DW_OP_minus, zero, a);
	case DW_OP_not:
		zero.term = term_constant(machine->arena, UINT64_MAX);
		return arithmetic(machine, DW_OP_xor, a, zero);
	case DW_OP_plus_uconst:
		zero.term = term_constant(machine->arena, op->number);
		return arithmetic(machine, DW_OP_plus, a, zero);
	case DW_OP_abs:
		if (may_lack_sign(machine, op->atom, a))
			a.term = term_with(machine->arena, TERM_SURE_OF_SIGN, a.term, 32);
		a.term = term_select(machine->arena, compare(machine, DW_OP_lt, a, zero).term,
		                     arithmetic(machine, DW_OP_minus, zero, a).term, a.term);
		return a;
	case DW_OP_deref:
		return load(machine, a, machine->word_size);
	case DW_OP_deref_size:
		return load(machine, a, op->number);
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		return typed(machine, op, load(machine, a, op->number).term);
	default:
		return convert(machine, op, a);
	}
}

/* Moves the top of the stack down, past `places` others. */
static void sink(const struct machine *machine, struct stack *stack, size_t places)
{
	if (stack->count <= places) {
		push(machine, stack, malformed(machine));
		return;
	}
	struct slot top = stack->slots[stack->count - 1];
	struct slot *bottom = &stack->slots[stack->count - 1 - places];

	memmove(bottom + 1, bottom, places * sizeof(*bottom));
	*bottom = top;
}

static void step(const struct machine *machine, struct stack *stack, const Dwarf_Op *op)
{
	struct slot b;

	switch (op->atom) {
	case DW_OP_nop:
		break;
	case DW_OP_drop:
		pop(machine, stack);
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(machine, stack, peek(machine, stack, op->atom == DW_OP_over));
		break;
	case DW_OP_pick:
		push(machine, stack, peek(machine, stack, op->number));
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink(machine, stack, op->atom == DW_OP_rot ? 2 : 1);
		break;
	case DW_OP_eq ... DW_OP_ne:
		b = pop(machine, stack);
		push(machine, stack, compare(machine, op->atom, pop(machine, stack), b));
		break;
	case DW_OP_and ... DW_OP_mul:
	case DW_OP_or:
	case DW_OP_plus:
	case DW_OP_shl ... DW_OP_xor:
		b = pop(machine, stack);
		push(machine, stack, arithmetic(machine, op->atom, pop(machine, stack), b));
		break;
	case DW_OP_abs:
	case DW_OP_neg:
	case DW_OP_not:
	case DW_OP_plus_uconst:
	case DW_OP_deref:
	case DW_OP_deref_size:
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
	case DW_OP_convert:
	case DW_OP_GNU_convert:
	case DW_OP_reinterpret:
	case DW_OP_GNU_reinterpret:
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		push(machine, stack, unary(machine, op, pop(machine, stack)));
		break;
	default:
		push(machine, stack, produce(machine, op));
	}
}

static struct piece number_piece(struct slot slot)
{
	/* clang gives 64-bit constants on 32-bit machines as if the stack were that wide. */
	return (struct piece){ PIECE_NUMBER, .term = slot.term,
		               .length =
		                       slot.term->kind == TERM_CONSTANT && slot.type == SLOT_GENERIC
		                               ? 8
		                               : slot.size };
}

static struct piece implicit_value(const struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Block block;

	if (!machine->attribute ||
	    dwarf_getlocation_implicit_value(machine->attribute, op, &block) != 0)
		return number_piece(malformed(machine));
	return (struct piece){ PIECE_BYTES, .bytes = block.data, .length = (size_t)block.length };
}

static struct piece implicit_pointer(const struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Die pointee;

	if (!machine->attribute || dwarf_getlocation_die(machine->attribute, op, &pointee) != 0)
		return number_piece(malformed(machine));
	return (struct piece){
		PIECE_POINTER,
		.pointee = position_locate_attribute(machine->pos, &pointee, DW_AT_location,
		                                     machine->depth + 1),
		.pointee_offset = (int64_t)op->number2,
	};
}

static size_t target_of_branch(const struct machine *machine, size_t index)
{
	const Dwarf_Op *op = &machine->ops[index];
	uint64_t offset = op->offset + 3 + (uint64_t)(int16_t)op->number;
	size_t target = 0;

	while (target < machine->end && machine->ops[target].offset < offset)
		target++;
	return target;
}

static struct piece run(struct machine *machine, struct stack stack, size_t index);

/* Runs both ways to their ends. */
static struct piece branch(struct machine *machine, struct stack *stack, size_t index)
{
	const struct term *test = extended(machine, pop(machine, stack), false);
	struct piece taken = run(machine, *stack, target_of_branch(machine, index));
	struct piece passed = run(machine, *stack, index + 1);

	if (!taken.term || !passed.term)
		return number_piece(malformed(machine));
	taken.term = term_select(machine->arena, test, taken.term, passed.term);
	taken.length = MIN(MIN(taken.length, passed.length), 8U);
	taken.high = NULL;
	return taken;
}

static struct piece run(struct machine *machine, struct stack stack, size_t index)
{
	for (; index < machine->end; index++) {
		const Dwarf_Op *op = &machine->ops[index];

		if (machine->steps++ > MAX_STEPS)
			return number_piece(refusal(machine, "its expression is too long"));
		switch (op->atom) {
		case DW_OP_reg0 ... DW_OP_reg31:
			return in_register(machine, op->atom - DW_OP_reg0, size_of_piece(machine));
		case DW_OP_regx:
			return in_register(machine, op->number, size_of_piece(machine));
		case DW_OP_stack_value:
			return number_piece(pop(machine, &stack));
		case DW_OP_implicit_value:
			return implicit_value(machine, op);
		case DW_OP_implicit_pointer:
		case DW_OP_GNU_implicit_pointer:
			return implicit_pointer(machine, op);
		case DW_OP_skip:
		case DW_OP_bra:
			if (target_of_branch(machine, index) <= index)
				return number_piece(refusal(machine, "its expression has a loop"));
			if (op->atom == DW_OP_bra)
				return branch(machine, &stack, index);
			index = target_of_branch(machine, index) - 1;
			break;
		default:
			step(machine, &stack, op);
		}
	}
	return (struct piece){ PIECE_MEMORY, .term = pop(machine, &stack).term };
}

static bool ends_piece(const Dwarf_Op *op)
{
	return op->atom == DW_OP_piece || op->atom == DW_OP_bit_piece;
}

const struct storage *position_evaluate(const struct position *pos, Dwarf_Attribute *attribute,
                                        const Dwarf_Op *ops, size_t count, int depth)
{
	struct machine machine = {
		pos, pos->arena,     attribute,
		ops, .depth = depth, .word_size = position_arch(pos)->word_size
	};
	struct storage *storage = ARENA_NEW(pos->arena, struct storage);
	size_t start = 0;

	storage->big_endian = position_arch(pos)->big_endian;
	do {
		for (machine.end = start; machine.end < count && !ends_piece(&ops[machine.end]);)
			machine.end++;
		machine.piece_size = machine.end < count && ops[machine.end].atom == DW_OP_piece
		                             ? ops[machine.end].number
		                             : 0;
		bool is_empty =
			machine.end == start || ops[machine.end - 1].atom == DW_OP_GNU_uninit;
		struct piece piece =
			is_empty ? number_piece(generic(&machine, term_optimized_out(pos->arena)))
				 : run(&machine, (struct stack){ .count = 0 }, start);

		piece.bit_size = WHOLE_PIECE;
		if (machine.end < count) {
			bool is_in_bits = ops[machine.end].atom == DW_OP_bit_piece;

			piece.bit_size = ops[machine.end].number * (is_in_bits ? 1 : 8);
			piece.bit_offset = is_in_bits ? ops[machine.end].number2 : 0;
		}
		LIST_ADD(pos->arena, &storage->pieces, piece);
		start = machine.end + 1;
	} while (start < count);
	return storage;
}
