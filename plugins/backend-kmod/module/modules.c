/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sites in other modules, which come and go during a trace. */
#include <linux/elf.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "trace.h"

/* Beyond one for each site: a reader that takes none must not use up the kernel's memory. */
#define SPARE_NOTICES 4096

#define MAX_BLOCKS 4

#define NOTE_BUILD_ID 3
#define NOTE_HEADER (sizeof(struct elf_note) + sizeof("GNU"))

struct notice {
	struct list_head link;
	struct kmod_notice content;
};

struct region {
	const u8 *start;
	unsigned int size;
};

/* Taken before any trace's own lock. */
static DEFINE_MUTEX(traces_lock);
static LIST_HEAD(traces);

static void find_regions(const struct module *module, struct region *code, struct region *constants)
{
#ifdef for_each_mod_mem_type /* from 6.4 on, and wherever that was backported */
	*code = (struct region){ module->mem[MOD_TEXT].base, module->mem[MOD_TEXT].size };
	*constants = (struct region){ module->mem[MOD_RODATA].base, module->mem[MOD_RODATA].size };
#else
	const struct module_layout *layout = &module->core_layout;

	*code = (struct region){ layout->base, layout->text_size };
	*constants = (struct region){ code->start + code->size, layout->ro_size - code->size };
#endif
}

/* What stays of a module after init is in a few blocks, each laid out alike at every load. */
static struct region block_of(const struct module *module, unsigned int index)
{
#ifdef for_each_mod_mem_type
	if (index < MOD_INIT_TEXT)
		return (struct region){ module->mem[index].base, module->mem[index].size };
#else
	if (index == 0)
		return (struct region){ module->core_layout.base, module->core_layout.size };
#endif
	return (struct region){ NULL, 0 };
}

/*
 * The loader keeps no pointer to the build-id, but its note is among the module's constants. So may
 * be those of ELF images that the module carries as data. Returns the first after `previous`.
 */
static const struct elf_note *next_build_id(const struct module *module,
                                            const struct elf_note *previous)
{
	struct region code, constants;
	const u8 *at, *end;

	find_regions(module, &code, &constants);
	at = previous ? (const u8 *)(previous + 1) : PTR_ALIGN(constants.start, 4);
	for (end = constants.start + constants.size; at + NOTE_HEADER < end; at += 4) {
		const struct elf_note *note = (const void *)at;

		if (note->n_type == NOTE_BUILD_ID && note->n_namesz == sizeof("GNU") &&
		    memcmp(note + 1, "GNU", sizeof("GNU")) == 0 &&
		    note->n_descsz <= min_t(size_t, KMOD_BUILD_ID_SIZE, end - at - NOTE_HEADER))
			return note;
	}
	return NULL;
}

static bool is_other_build(const struct module *module, const struct kmod_site *site)
{
	const struct elf_note *note = site->build_id_size ? next_build_id(module, NULL) : NULL;

	if (!note)
		return false;
	for (; note; note = next_build_id(module, note))
		if (note->n_descsz == site->build_id_size &&
		    memcmp((const u8 *)note + NOTE_HEADER, site->build_id, note->n_descsz) == 0)
			return false;
	return true;
}

static void describe(const struct module *module, struct kmod_notice *notice)
{
	const struct elf_note *note = next_build_id(module, NULL);
	struct region code, constants;

	find_regions(module, &code, &constants);
	*notice = (struct kmod_notice){ .time = ktime_get_mono_fast_ns(),
		                        .start = (unsigned long)code.start,
		                        .size = code.size };
	strscpy(notice->module, module->name, sizeof(notice->module));
	if (note && !next_build_id(module, note)) {
		notice->build_id_size = note->n_descsz;
		memcpy(notice->build_id, (const u8 *)note + NOTE_HEADER, note->n_descsz);
	}
}

/* 0 unless exactly one symbol has the name. While a module is coming, its data has symbols too. */
static unsigned long find_symbol_in(const struct module *module, const char *name)
{
	const struct mod_kallsyms *symbols;
	unsigned long address = 0;
	unsigned int matches = 0;

	rcu_read_lock();
	symbols = rcu_dereference(module->kallsyms);
	for (unsigned int i = 0; name[0] && i < symbols->num_symtab; i++) {
		const Elf_Sym *symbol = &symbols->symtab[i];

		if (symbol->st_shndx != SHN_UNDEF &&
		    strcmp(symbols->strtab + symbol->st_name, name) == 0) {
			address = symbol->st_value;
			matches++;
		}
	}
	rcu_read_unlock();
	return matches == 1 ? address : 0;
}

static unsigned long locate(const struct module *module, const struct kmod_place *place,
                            const struct block_offset *earlier)
{
	unsigned long symbol = find_symbol_in(module, place->symbol);
	struct region block = block_of(module, earlier->block);

	if (symbol)
		return symbol + place->offset;
	if (earlier->known && earlier->offset < block.size)
		return (unsigned long)block.start + earlier->offset;
	return within_module(place->address, module) ? place->address : 0;
}

/* For a later load of the same build: without CONFIG_KALLSYMS_ALL, a variable comes unnamed. */
static void note_offsets(struct site *site, const struct module *module)
{
	if (!site->definition.build_id_size || !next_build_id(module, NULL))
		return;
	for (unsigned int index = 0; index < MAX_BLOCKS; index++) {
		struct region block = block_of(module, index);

		for (u32 i = 0; i < site->definition.place_count; i++) {
			u64 offset = site->addresses[i] - (unsigned long)block.start;

			if (offset < block.size)
				site->earlier[i] = (struct block_offset){ true, index, offset };
		}
	}
}

static void register_in(struct site *site, struct module *module)
{
	struct kmod_outcome *outcome = &site->definition.outcome;

	outcome->refusal = KMOD_ACCEPTED;
	for (u32 i = 0; i < site->definition.place_count; i++)
		site->addresses[i] = locate(module, &site->places[i], &site->earlier[i]);
	if (module == THIS_MODULE)
		outcome->refusal = KMOD_REFUSED_OWN_CODE;
	else if (is_other_build(module, &site->definition))
		outcome->refusal = KMOD_REFUSED_OTHER_BUILD;
	else if (!within_module(site->addresses[0], module))
		outcome->refusal = KMOD_REFUSED_NO_SYMBOL;
	else
		site_register(site, module);
}

/* find_module() is not exported. The sysfs object keeps the module's memory, not the module. */
void modules_register_site(struct site *site)
{
	struct kobject *object =
		kset_find_obj(THIS_MODULE->mkobj.kobj.kset, site->definition.module);
	struct module *module =
		object ? container_of(object, struct module_kobject, kobj)->mod : NULL;

	if (module && try_module_get(module)) {
		register_in(site, module);
		note_offsets(site, module);
		module_put(module);
	}
	kobject_put(object);
	/* The given addresses say nothing about a later load. */
	for (u32 i = 0; i < site->definition.place_count; i++)
		site->places[i].address = 0;
}

static void post(struct trace *trace, const struct kmod_notice *loaded, struct kmod_outcome outcome)
{
	struct notice *notice;

	if (trace->notice_count >= trace->configuration.site_count + SPARE_NOTICES)
		return;
	notice = kmalloc(sizeof(*notice), GFP_KERNEL);
	if (!notice)
		return;
	notice->content = *loaded;
	notice->content.outcome = outcome;
	list_add_tail(&notice->link, &trace->notices);
	WRITE_ONCE(trace->control->notices, ++trace->notice_count);
}

int modules_take_notice(struct trace *trace, struct kmod_notice *content)
{
	struct notice *notice = list_first_entry_or_null(&trace->notices, struct notice, link);

	if (!notice)
		return -EAGAIN;
	*content = notice->content;
	list_del(&notice->link);
	kfree(notice);
	WRITE_ONCE(trace->control->notices, --trace->notice_count);
	return 0;
}

/*
 * A site added between a module's coming and its appearance in sysfs has found nothing, so sites
 * are tried once more when the module is live.
 */
static void welcome(struct trace *trace, struct module *module, bool coming)
{
	struct kmod_notice loaded;
	struct site *site;

	describe(module, &loaded);
	if (coming)
		post(trace, &loaded, (struct kmod_outcome){ .refusal = KMOD_ACCEPTED });
	list_for_each_entry(site, &trace->sites, link)
	{
		if (site->registered || strcmp(site->definition.module, module->name) != 0 ||
		    (!coming && site->definition.outcome.refusal))
			continue;
		register_in(site, module);
		if (site->definition.outcome.refusal)
			post(trace, &loaded, site->definition.outcome);
	}
}

static int on_module_change(struct notifier_block *block, unsigned long state, void *module)
{
	struct trace *trace;

	mutex_lock(&traces_lock);
	list_for_each_entry(trace, &traces, link)
	{
		mutex_lock(&trace->lock);
		if (trace->state == TRACE_CONFIGURED || trace->state == TRACE_RUNNING) {
			if (state == MODULE_STATE_GOING)
				sites_unregister(trace, module);
			else
				welcome(trace, module, state == MODULE_STATE_COMING);
		}
		mutex_unlock(&trace->lock);
	}
	mutex_unlock(&traces_lock);
	return NOTIFY_DONE;
}

/* Last, when kprobes has the module's blacklist and the module's code is no longer patched. */
static struct notifier_block watcher = { .notifier_call = on_module_change, .priority = INT_MIN };

int modules_watch(void)
{
	return register_module_notifier(&watcher);
}

void modules_unwatch(void)
{
	unregister_module_notifier(&watcher);
}

void modules_subscribe(struct trace *trace)
{
	mutex_lock(&traces_lock);
	list_add_tail(&trace->link, &traces);
	mutex_unlock(&traces_lock);
}

void modules_unsubscribe(struct trace *trace)
{
	struct kmod_notice unread;

	mutex_lock(&traces_lock);
	list_del(&trace->link);
	mutex_unlock(&traces_lock);
	while (modules_take_notice(trace, &unread) == 0)
		;
}
