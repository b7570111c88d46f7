/* SPDX-License-Identifier: MIT */
/*
 * Finds symbols by name and by address. Most runs ask for a handful, and a scan of the file's own
 * table is cheaper than sorting a kernel's. So the first lookups scan, and an index is built only
 * once it pays.
 */
#include <fnmatch.h>

#include "object/demangle.h"
#include "object/private.h"

/* Building an index costs about as much as this many scans. */
enum { SCANS_BEFORE_INDEX = 48 };
/* Addresses are looked up in clusters, so one scan keeps the symbols of this many bytes. */
#define DISTRICT_SIZE UINT64_C(0x10000)

struct name_search {
	const char *name; /* without a version */
	size_t length;
	const char *version;
	bool is_glob;
	struct arena *arena;
	symbol_list *found;
	struct map seen; /* addresses */
};

struct namesake {
	struct symbol symbol;
	struct namesake *next;
};

/* A full table spells a version into the name, as NAME@VERSION or NAME@@VERSION. */
static bool has_version(const struct symbol *symbol, const char *version)
{
	const char *at = strrchr(symbol->name, '@');

	return !version || text_equal(at ? at + 1 : symbol->version, version);
}

static bool matches_glob(const char *glob, const char *name)
{
	const char *at = strchr(name, '@');
	char plain[256];

	if (at && (size_t)(at - name) < sizeof(plain)) {
		snprintf(plain, sizeof(plain), "%.*s", (int)(at - name), name);
		name = plain;
	}
	return fnmatch(glob, name, 0) == 0;
}

static bool matches(const struct name_search *search, const char *name)
{
	if (search->is_glob ? matches_glob(search->name, name)
	                    : name[0] == search->name[0] &&
	                              strncmp(name, search->name, search->length) == 0 &&
	                              (!name[search->length] || name[search->length] == '@'))
		return true;
	return symbol_is_mangled(name) &&
	       symbol_matches_source_name(name, search->name, search->is_glob);
}

static bool collect(void *context, const struct symbol *symbol)
{
	struct name_search *search = context;

	if (!matches(search, symbol->name) || !has_version(symbol, search->version) ||
	    !map_first_sight(&search->seen, symbol->address, 0))
		return true;
	LIST_ADD(search->arena, search->found, *symbol);
	return true;
}

static bool index_name(void *context, const struct symbol *symbol)
{
	struct object *object = context;
	struct map *names = &object->symbols.by_name;
	uint64_t hash = hash_bytes(symbol->name, strcspn(symbol->name, "@"));
	struct namesake *entry = ARENA_NEW(&object->arena, struct namesake);

	*entry = (struct namesake){ *symbol, map_get(names, hash, 0) };
	map_put(names, hash, 0, entry);
	if (symbol_is_mangled(symbol->name))
		LIST_ADD(&object->arena, &object->symbols.mangled, *symbol);
	return true;
}

static void search_name_index(struct object *object, struct name_search *search)
{
	struct symbol_index *index = &object->symbols;

	if (index->by_name.count == 0)
		object_each_symbol(object, index_name, object);
	for (const struct namesake *entry =
	             map_get(&index->by_name, hash_bytes(search->name, search->length), 0);
	     entry; entry = entry->next)
		collect(search, &entry->symbol);
	if (!symbol_is_mangled(search->name))
		LIST_EACH (symbol, &index->mangled)
			collect(search, symbol);
}

void object_find_symbols(struct object *object, const char *name, bool is_glob, struct arena *arena,
                         symbol_list *found)
{
	const char *at = strrchr(name, '@');
	struct name_search search = {
		.name = at ? arena_substring(arena, name, strcspn(name, "@")) : name,
		.length = strcspn(name, "@"),
		.version = at ? at + 1 : NULL,
		.is_glob = is_glob,
		.arena = arena,
		.found = found,
	};

	if (is_glob || ++object->symbols.name_lookups <= SCANS_BEFORE_INDEX)
		object_sift_symbols(object, &(struct sieve){ .name = is_glob ? NULL : search.name },
		                    collect, &search);
	else
		search_name_index(object, &search);
	/* Only this table has the versions that a linker script gave. */
	if (search.version)
		object_each_exported_symbol(object, collect, &search);
	map_release(&search.seen);
}

struct address_search {
	uint64_t address;
	struct sieve sieve;
	struct symbol covering; /* by its size */
	struct symbol nearest;  /* at or before the address */
};

/* Of aliases, the one that people know: read, not __libc_read or read@GLIBC_2.2.5. */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
	int order = COMPARE(a->size > 0, b->size > 0);

	order = order ? order : COMPARE(a->kind != SYMBOL_DATA, b->kind != SYMBOL_DATA);
	order = order ? order : COMPARE(a->global, b->global);
	order = order ? order : COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));
	order = order ? order : COMPARE(!strchr(a->name, '@'), !strchr(b->name, '@'));
	order = order ? order : COMPARE(strlen(b->name), strlen(a->name));
	return order ? order : strcmp(b->name, a->name);
}

static void keep_better(struct symbol *best, const struct symbol *symbol)
{
	if (!best->name || symbol->address > best->address ||
	    (symbol->address == best->address && compare_aliases(symbol, best) > 0))
		*best = *symbol;
}

static bool consider(void *context, const struct symbol *symbol)
{
	struct address_search *search = context;

	if (symbol->address > search->address)
		return true;
	if (search->address - symbol->address < symbol->size)
		keep_better(&search->covering, symbol);
	keep_better(&search->nearest, symbol);
	search->sieve.first = search->nearest.address;
	return true;
}

struct district {
	struct arena *arena;
	struct sieve sieve;
	ordered_symbols *symbols;
};

static bool add_to_district(void *context, const struct symbol *symbol)
{
	struct district *district = context;

	if (symbol->address <= district->sieve.last &&
	    symbol->address + symbol->size >= district->sieve.first)
		LIST_ADD(district->arena, district->symbols, { .symbol = *symbol });
	return true;
}

static int compare_ordered(const void *a, const void *b)
{
	return COMPARE(((const struct ordered_symbol *)a)->symbol.address,
	               ((const struct ordered_symbol *)b)->symbol.address);
}

static void fill_district(struct object *object, struct district *district)
{
	uint64_t reach = 0;

	object_sift_symbols(object, &district->sieve, add_to_district, district);
	LIST_SORT(district->symbols, compare_ordered);
	LIST_EACH (entry, district->symbols)
		entry->reach = reach = MAX(reach, entry->symbol.address + entry->symbol.size);
}

static void search_ordered(const ordered_symbols *symbols, struct address_search *search)
{
	const struct ordered_symbol *entries = symbols->items;
	size_t low = BISECT(symbols->count, i, entries[i].symbol.address <= search->address);

	for (size_t i = low; i-- > 0;) {
		if (entries[i].symbol.address != entries[low - 1].symbol.address &&
		    (search->covering.name || entries[i].reach <= search->address))
			break;
		consider(search, &entries[i].symbol);
	}
}

/* False if the answer may lie before the district, or if scans no longer pay. */
static bool search_district(struct object *object, struct address_search *search)
{
	uint64_t start = search->address & -DISTRICT_SIZE;
	struct district district = {
		&object->arena,
		{ .by_address = true, .first = start, .last = start + DISTRICT_SIZE - 1 },
		map_get(&object->symbols.by_district, start, 0),
	};

	if (object->symbols.address_lookups > SCANS_BEFORE_INDEX)
		return false;
	if (!district.symbols) {
		object->symbols.address_lookups++;
		district.symbols = ARENA_NEW(&object->arena, ordered_symbols);
		map_put(&object->symbols.by_district, start, 0, district.symbols);
		fill_district(object, &district);
	}
	search_ordered(district.symbols, search);
	return search->covering.name || (search->nearest.name && search->nearest.address >= start);
}

static bool count_symbol(void *context, const struct symbol *symbol)
{
	(void)symbol;
	++*(size_t *)context;
	return true;
}

static void search_everywhere(struct object *object, struct address_search *search)
{
	ordered_symbols *all = &object->symbols.by_address;

	if (++object->symbols.address_lookups <= SCANS_BEFORE_INDEX) {
		object_sift_symbols(object, &search->sieve, consider, search);
		return;
	}
	if (!all->items) {
		all->capacity = 1;
		object_each_symbol(object, count_symbol, &all->capacity);
		all->items = ARENA_ARRAY(&object->arena, struct ordered_symbol, all->capacity);
		fill_district(object,
		              &(struct district){ &object->arena, { .last = UINT64_MAX }, all });
	}
	search_ordered(all, search);
}

/* A label with no size lasts until the next symbol, if we can be sure to know the next. */
static bool label_reaches(struct object *object, const struct symbol *label, uint64_t address)
{
	const struct section *section = image_section_at(object->code, address);

	if (!label->name || label->size > 0)
		return false;
	if (label->address == address)
		return true;
	return section && label->kind != SYMBOL_DATA && label->address >= section->address &&
	       object_has_all_symbols(object);
}

static void split_version(struct object *object, struct symbol *symbol)
{
	const char *at = symbol->name ? strrchr(symbol->name, '@') : NULL;

	if (!at)
		return;
	char *plain = map_get(&object->symbols.plain_names, (uintptr_t)symbol->name, 0);

	if (!plain) {
		plain = arena_substring(&object->arena, symbol->name, strcspn(symbol->name, "@"));
		map_put(&object->symbols.plain_names, (uintptr_t)symbol->name, 0, plain);
	}
	symbol->name = plain;
	symbol->version = at + 1;
}

bool object_symbol_at(struct object *object, uint64_t address, struct symbol *symbol)
{
	struct address_search search = { .address = address,
		                         .sieve = { .by_address = true, .last = address } };

	if (!search_district(object, &search))
		search_everywhere(object, &search);
	*symbol = search.covering.name ? search.covering : search.nearest;
	split_version(object, symbol);
	return search.covering.name || label_reaches(object, &search.nearest, address);
}
