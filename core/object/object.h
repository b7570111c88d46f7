/* SPDX-License-Identifier: MIT */
/*
 * One kernel, module or program, with its debuginfo. All addresses here are those of its DWARF; a
 * module's sections are laid out one after another. What is returned lives as long as the object.
 */
#ifndef OBJECT_OBJECT_H
#define OBJECT_OBJECT_H

#include <elfutils/libdw.h>
#include <tapline/site.h>

#include "base/memory.h"

struct object;
struct target;

enum symbol_kind {
	SYMBOL_FUNCTION, /* labels in code too */
	SYMBOL_IFUNC,    /* the address is its resolver's */
	SYMBOL_DATA,
};

struct symbol {
	const char *name;
	enum symbol_kind kind;
	bool global;
	bool is_label; /* it has no type, and so no mode bits */
	uint64_t address;
	uint64_t value;      /* the address with any mode bits */
	uint64_t size;       /* 0 if unknown */
	const char *version; /* of an exported symbol; may be NULL */
};

typedef LIST_OF(struct symbol) symbol_list;

/* A statically defined marker (SDT). */
struct marker {
	const char *provider, *name;
	const char *arguments; /* in the assembler's syntax, such as "-4@%edi 8@16(%rsp)" */
	uint64_t address;
	uint64_t semaphore_offset; /* in the file; 0 if there is none */
};

typedef LIST_OF(struct marker) marker_list;

const struct tapline_object *object_describe(const struct object *object);
/* Those of its ELF header; 0 if it has none. */
uint32_t object_elf_flags(const struct object *object);
struct target *object_target(const struct object *object);
/* What to put before an absolute path to reach it in the object's mount namespace; mostly "". */
const char *object_root(const struct object *object);

/*
 * Finds the debuginfo on first use, checks its build-id, and sets up any dwz file. With none, the
 * error's code is ENOENT and its hint names the package to install. Finding that out takes time, so
 * pass NULL for an error that would not be shown.
 */
Dwarf *object_dwarf(struct object *object, struct tapline_error *error);
/*
 * False unless the unit is a skeleton. Else gives its other half, from a .dwo file or a .dwp
 * package, or leaves `split->cu` NULL.
 */
bool object_split_unit(struct object *object, Dwarf_CU *unit, Dwarf_Die *split);
/* Another handle on the same debuginfo, for another thread; NULL where that is not cheap. */
Dwarf *object_open_dwarf_again(struct object *object);
void object_close_dwarf(struct object *object, Dwarf *dwarf);
/*
 * For a pass over all units, now at `offset`: every so often, gives back the file's pages that it
 * has read. `shed_at` starts at 0.
 */
void object_shed_dwarf(const struct object *object, Dwarf *dwarf, Dwarf_Off offset,
                       Dwarf_Off *shed_at);
/* The file that holds the DWARF; NULL if there is none. */
const char *object_debug_path(struct object *object);
/* A file with the BTF of a kernel or a module, raw or in ELF; NULL if there is none. */
const char *object_btf_path(struct object *object);
/* Text that names the compiler of a kernel or a module; may be empty. */
const char *object_compiler(struct object *object);
/* The rules of .eh_frame or .debug_frame at an address, or NULL. Release them with free(). */
Dwarf_Frame *object_frame_at(struct object *object, uint64_t address);

/* The file's bytes from this address to the end of its section; NULL if it has none there. */
const unsigned char *object_bytes_at(struct object *object, uint64_t address, size_t *length);
/* A section's bytes, with a module's absolute relocations applied; NULL if there is none. */
const unsigned char *object_section(struct object *object, const char *name, uint64_t *address,
                                    size_t *length);
/* What the kernel will patch into a module's instruction, taken as relative to the instruction. */
struct reference {
	const char *import; /* the symbol, if it is not the module's own; else NULL */
	int64_t distance;   /* else what to add to the target of the branch as it is in the file */
};

bool object_reference_in(struct object *object, uint64_t address, size_t length,
                         struct reference *reference);
/* The name of the section around an address; may be NULL. */
const char *object_section_at(struct object *object, uint64_t address);
bool object_is_code(struct object *object, uint64_t address);
/* Whether it is the traced system's running kernel, or one of its loaded modules. */
bool object_is_running(const struct object *object);
/* Whether the kernel frees this code once the object has started. */
bool object_is_init_code(struct object *object, uint64_t address);

/* Visits every symbol, from the debuginfo and the object both, or from kallsyms. False stops. */
void object_each_symbol(struct object *object,
                        bool (*visit)(void *context, const struct symbol *symbol), void *context);
/*
 * Adds the symbols of a name or glob, each address once. NAME finds NAME@VERSION too, and a C++
 * name as written in the source finds its mangled forms.
 */
void object_find_symbols(struct object *object, const char *name, bool is_glob, struct arena *arena,
                         symbol_list *found);
/* Sets the hint, and returns true, if the object only calls it or has it with other parameters. */
bool object_hint_unknown_function(struct object *object, const char *name,
                                  struct tapline_error *error);
/* The symbol that covers an address. Its name has no version. */
bool object_symbol_at(struct object *object, uint64_t address, struct symbol *symbol);
/* The last mark such as $t, by which assemblers tell kinds of code, up to an address; or "". */
const char *object_mapping_symbol_at(struct object *object, uint64_t address);
/* Constants and jump tables lie among ARM code, and can look like any instruction. */
bool object_is_data_among_code(struct object *object, uint64_t address);
/* The implementation that an IFUNC's resolver picks on this machine. */
int object_resolve_ifunc(struct object *object, const struct symbol *symbol, uint64_t *address,
                         struct tapline_error *error);
void object_markers(struct object *object, struct arena *arena, marker_list *markers);
/* Where the dynamic linker leaves the address of a variable that another object may define. */
bool object_import_slot(struct object *object, const char *name, uint64_t *slot);

/* Tells an address of code or data as backends need it. */
int object_place(struct object *object, uint64_t address, struct tapline_place *place,
                 struct tapline_error *error);
/* Moves a kernel place's anchor to the symbol around it, if no other has that name. */
void object_anchor_at_symbol(struct object *object, struct tapline_place *place);
bool object_address_of_file_offset(struct object *object, uint64_t offset, uint64_t *address);
/*
 * A file of debuginfo alone has lost its offsets, but a mapping of all its code tells by its size.
 */
bool object_start_of_code_mapping(struct object *object, uint64_t length, uint64_t *address);
/* For the running kernel and its loaded modules. */
bool object_address_of_run_time(struct object *object, uint64_t run_time_address,
                                uint64_t *address);

/* A C++ or Rust name as in the source, without its parameters unless asked; others unchanged. */
const char *symbol_demangle(struct arena *arena, const char *name, bool with_parameters);

#endif
