/* SPDX-License-Identifier: MIT */
/* A function's rows of the line table, and the instance that each belongs to. */
#include "base/text.h"
#include "debug/function.h"

static uint64_t address_of_row(Dwarf_Lines *lines, size_t index)
{
	Dwarf_Addr address = UINT64_MAX;

	dwarf_lineaddr(dwarf_onesrcline(lines, index), &address);
	return address;
}

static size_t first_row_from(Dwarf_Lines *lines, size_t count, uint64_t address)
{
	return BISECT(count, i, address_of_row(lines, i) < address);
}

static bool read_row(struct unit *unit, Dwarf_Line *line, struct row *row)
{
	bool ends_sequence = true;
	int number = 0;
	int column = 0;

	dwarf_lineendsequence(line, &ends_sequence);
	dwarf_lineaddr(line, &row->address);
	dwarf_lineno(line, &number);
	dwarf_linecol(line, &column);
	dwarf_linebeginstatement(line, &row->is_statement);
	dwarf_lineprologueend(line, &row->ends_prologue);
	row->at = (struct source_point){ unit_path(unit, dwarf_linesrc(line, NULL, NULL)),
		                         (uint32_t)number, (uint32_t)column };
	return !ends_sequence;
}

/* The function before may end with rows that have no code, and so share our first address. */
static size_t skip_foreign_rows(struct function *function, Dwarf_Lines *lines, size_t count,
                                size_t first)
{
	const struct source_point *declared = &function->instances.items[0]->declared;
	uint32_t nearest = UINT32_MAX;
	size_t own = first;

	for (size_t i = first; i < count && address_of_row(lines, i) == function->entry; i++) {
		struct row row = { 0 };

		if (read_row(function->unit, dwarf_onesrcline(lines, i), &row) &&
		    row.at.file == declared->file && row.at.line >= declared->line &&
		    row.at.line < nearest) {
			nearest = row.at.line;
			own = i;
		}
	}
	return own;
}

static void load_rows(struct function *function, const struct range *range, Dwarf_Lines *lines,
                      size_t count)
{
	size_t first = function->rows.count;
	size_t index = first_row_from(lines, count, range->start);

	if (range->start == function->entry)
		index = skip_foreign_rows(function, lines, count, index);
	for (; index < count && address_of_row(lines, index) < range->end; index++) {
		struct row row = { .end = range->end };

		if (!read_row(function->unit, dwarf_onesrcline(lines, index), &row))
			continue;
		if (function->rows.count > first) {
			struct row *previous = &function->rows.items[function->rows.count - 1];

			previous->end = row.address;
			row.view = previous->address == row.address ? previous->view + 1 : 0;
		}
		function->marks_statements |= !row.is_statement;
		LIST_ADD(&function->unit->debug->arena, &function->rows, row);
	}
}

void function_read_rows(struct function *function)
{
	Dwarf_Lines *lines;
	size_t count;

	if (dwarf_getsrclines(&function->unit->skeleton, &lines, &count) == 0)
		LIST_EACH (range, &function->ranges)
			load_rows(function, range, lines, count);
}

struct row *function_row_at(struct function *function, uint64_t address)
{
	struct row *rows = function->rows.items;
	size_t before = BISECT(function->rows.count, i, rows[i].address <= address);

	return before && address < rows[before - 1].end ? &rows[before - 1] : NULL;
}

uint64_t function_prologue_end(struct function *function)
{
	const struct row *first = NULL;

	LIST_EACH (row, &function->rows)
		if (row->ends_prologue && row->address >= function->entry)
			return row->address;
	/* gcc sets no flag, but starts a new row. The first may follow room for patching. */
	LIST_EACH (row, &function->rows) {
		if (first && row->address > first->address)
			return row->address;
		if (!first && row->address >= function->entry)
			first = row;
	}
	return function->entry;
}

struct row *row_next_at_address(struct function *function, struct row *row)
{
	return row->end == row->address && row + 1 < function->rows.items + function->rows.count
	               ? row + 1
	               : NULL;
}

/* How well an instance of the right source function fits a row: the more, the better. */
static int fit_of(const struct instance *instance, const struct row *row)
{
	bool has_code = row->end > row->address;

	if (instance->marks_entry && instance->entry == row->address &&
	    instance->entry_view != LAST_VIEW)
		return row->view >= instance->entry_view ? 5 : 1;
	if (ranges_contain(&instance->ranges, row->address))
		return has_code ? 6 : 3;
	LIST_EACH (range, &instance->ranges)
		if (range->start == row->address)
			return 4;
	return ranges_touch(&instance->ranges, row->address) ? 2 : 0;
}

static uint64_t distance_to(const struct instance *instance, uint64_t address)
{
	uint64_t least = instance->entry <= address ? address - instance->entry : UINT64_MAX / 2;

	LIST_EACH (range, &instance->ranges) {
		uint64_t gap =
			range->start > address ? range->start - address : address - range->end;

		least = MIN(least, gap);
	}
	return least;
}

static bool is_better_owner(const struct instance *instance, const struct instance *best,
                            const struct row *row)
{
	if (instance->declared.line != best->declared.line)
		return instance->declared.line > best->declared.line;
	int fit = fit_of(instance, row);
	int best_fit = fit_of(best, row);

	if (fit != best_fit)
		return fit > best_fit;
	if (fit == 0)
		return distance_to(instance, row->address) < distance_to(best, row->address);
	return fit == 5 ? instance->entry_view >= best->entry_view
	                : instance_is_within(instance, best);
}

/* Ranges cannot tell: a statement without code lies at an instruction of some other instance. */
struct instance *row_owner(struct function *function, struct row *row)
{
	struct instance *best = NULL;

	if (row->owner)
		return row->owner;
	struct instance *running = function_instance_at(function, row->address);

	if (!function->marks_statements && row->end > row->address)
		return row->owner = running;
	LIST_EACH (each, &function->instances) {
		struct instance *instance = *each;
		bool is_lambda = text_starts_with(instance->name, "operator()");

		if (instance->declared.file != row->at.file ||
		    instance->declared.line > row->at.line ||
		    (is_lambda && fit_of(instance, row) == 0))
			continue;
		if (!best || is_better_owner(instance, best, row))
			best = instance;
	}
	return row->owner = best ? best : running;
}

struct source_point row_point_in(struct row *row, const struct instance *instance)
{
	const struct instance *inner = row_owner(instance->function, row);
	struct source_point at = row->at;

	for (; inner && inner != instance; inner = inner->caller)
		at = inner->called;
	return inner && at.file == instance->declared.file ? at : (struct source_point){ 0 };
}

uint32_t instance_line_at(const struct instance *instance, uint64_t address)
{
	struct row *row = function_row_at(instance->function, address);

	return row ? row_point_in(row, instance).line : 0;
}
