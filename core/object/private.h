/* SPDX-License-Identifier: MIT */
/* What the files of this folder share. */
#ifndef OBJECT_PRIVATE_H
#define OBJECT_PRIVATE_H

#include "base/files.h"
#include "base/map.h"
#include "base/text.h"
#include "object/image.h"
#include "object/target.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

typedef LIST_OF(struct kernel_symbol) kernel_symbol_list;

struct target {
	struct arena arena;
	struct target_options options;
	const struct system *system;
	struct tapline_system machine;
	LIST_OF(struct object *) objects;
	struct object *kernel;
	bool knows_shadow_stacks, has_shadow_stacks;
	bool has_read_kallsyms;
	kernel_symbol_list kallsyms;
	struct debuginfod *debuginfod;
};

struct ordered_symbol {
	struct symbol symbol;
	uint64_t reach; /* the furthest end of this symbol and those before it */
};

typedef LIST_OF(struct ordered_symbol) ordered_symbols;

/* A few lookups scan the file's own table. These are built once that no longer pays. */
struct symbol_index {
	unsigned address_lookups, name_lookups;
	ordered_symbols by_address;
	struct map by_district; /* its first address -> ordered_symbols */
	struct map by_name;     /* the hash of a name -> struct namesake */
	symbol_list mangled;
	struct map plain_names; /* without their versions, by the address of the whole name */
};

/* One function's entry of .debug_frame, as a table of its own. */
struct frame_excerpt {
	uint64_t start, length;
	Dwarf *dwarf;
};

struct mapping_symbol {
	uint64_t address;
	const char *name;
};

struct object {
	struct arena arena;
	struct target *target;
	struct tapline_object description;
	const char *root;   /* "", or where the root of its mount namespace is */
	struct image *code; /* NULL: it is known only by kallsyms */

	struct image *debug;          /* may be `code` */
	struct image *packed_symbols; /* from .gnu_debugdata */
	bool has_sought_debug, has_sought_packed_symbols;
	string_list debug_candidates; /* where its kind keeps debuginfo */
	const char *debug_refusal;    /* why a file that was found is of no use */
	const char *debug_hint;

	Dwarf *dwarf;
	struct tapline_error *dwarf_failure;
	struct image *supplement; /* the dwz file */
	Dwarf *supplement_dwarf;
	struct dwp *dwp; /* NULL until it has been sought */
	Dwarf_CFI *exception_frames;
	bool has_sought_exception_frames;
	LIST_OF(struct frame_excerpt) frame_excerpts;
	unsigned debug_frame_lookups;

	struct map references; /* of a module, by address */
	bool has_read_references;

	struct symbol_index symbols;
	LIST_OF(struct mapping_symbol) mapping_symbols;
	symbol_list kallsyms;
	bool has_read_mapping_symbols;
	bool addresses_hidden; /* kallsyms shows us none, so ours are made up */

	bool is_running;                 /* the running kernel, or a loaded module */
	bool fits_kernel;                /* a module, once that has been checked */
	uint64_t anchor, anchor_now;     /* the kernel's _stext, as linked and at run time */
	uint64_t *section_addresses_now; /* of a loaded module */
};

/* object.c. The object takes the image, which may be NULL, even if it fails. */
struct object *object_create(struct target *target, enum tapline_object_kind kind, const char *name,
                             struct image *code, struct tapline_error *error);
void object_destroy(struct object *object);
struct build_id object_build_id(const struct object *object);
void object_set_build_id(struct object *object, struct build_id id);

/* target.c */
struct object *target_adopt(struct target *target, struct object *object);
struct object *target_object_of_file(struct target *target, enum tapline_object_kind kind,
                                     const char *path);

/* debuginfo.c. The first searches only once. */
struct image *object_debug_image(struct object *object);
struct image *target_find_debug_image(struct target *target, struct build_id id, const char *name);
struct image *object_find_supplement(struct object *object, const char *path, struct build_id id);
/* The configured folders, then the system's. */
string_list target_debug_folders(struct target *target, struct arena *arena);

/* debuginfod.c. Returns the path of a downloaded file, or NULL. */
const char *debuginfod_fetch(struct target *target, struct build_id id, const char *name);
void debuginfod_release(struct debuginfod *debuginfod);

/* dwp.c */
bool object_has_dwp(struct object *object);
void dwp_release(struct dwp *dwp);

/* packages.c: what to do about missing debuginfo. */
const char *object_debuginfo_hint(struct object *object);
const char *kernel_debuginfo_advice(struct arena *arena, const char *release);

/* running.c */
struct build_id running_build_id(const struct target *target, struct arena *arena,
                                 const char *module);
bool running_has_module(const struct target *target, struct arena *arena, const char *name);
/* Reads no further than the symbol. 0 if it is missing or hidden. */
uint64_t running_address_of(const struct target *target, const char *name);
const kernel_symbol_list *running_symbols(struct target *target);
const symbol_list *object_kallsyms(struct object *object);

/* symbols.c */
typedef bool symbol_visitor(void *context, const struct symbol *symbol);

/* Lets a scan pass over most entries without decoding them. Zero lets all through. */
struct sieve {
	const char *name; /* those that start like it, and C++ names */
	bool by_address;  /* those that lie at least partly from `first` to `last` */
	uint64_t first, last;
};

/* The visitor may narrow the sieve as it goes, and may be shown more than it asked for. */
void object_sift_symbols(struct object *object, const struct sieve *sieve, symbol_visitor *visit,
                         void *context);
/* Whether the name is of a function's padding, type hash or jump-table slot, and no function. */
bool symbol_is_scaffolding(const char *name);
bool object_has_own_symbols(const struct object *object);
/* Whether local symbols are known too. */
bool object_has_all_symbols(struct object *object);
bool object_imports(struct object *object, const char *name);
void object_each_exported_symbol(struct object *object, symbol_visitor *visit, void *context);

#endif
