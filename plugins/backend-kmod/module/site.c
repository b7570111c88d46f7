/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sites: checking their definitions, and registering their probes. */
#include <linux/ftrace.h>
#include <linux/kallsyms.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "trace.h"

#define LONGEST_PROLOGUE 64UL

static void refuse(struct site *site, enum kmod_refusal refusal, int error)
{
	site->definition.outcome.refusal = refusal;
	site->definition.outcome.error = -error;
}

/* The one exported way to a function's start is the text "NAME+0xOFFSET/0xSIZE". */
static bool find_function(unsigned long address, char *name, unsigned long *start,
                          unsigned long *size)
{
	unsigned long offset;
	char *plus;

	sprint_symbol(name, address);
	plus = strchr(name, '+');
	if (!plus || sscanf(plus, "+%lx/%lx", &offset, size) != 2)
		return false;
	*plus = '\0';
	*start = address - offset;
	return true;
}

/*
 * Functions without an ftrace call include what runs between a trap and its handler, where a probe
 * can recurse without end. Removing an address from an empty filter fails in one way if there is
 * such a call, and in another if not.
 */
static bool is_notrace(unsigned long start, unsigned long size, const char *name)
{
#ifdef CONFIG_DYNAMIC_FTRACE
	/* Older kernels want the address of the call itself, which may follow the prologue. */
	unsigned long end = start + (LINUX_BEFORE(5, 18) ? min(size, LONGEST_PROLOGUE) : 1);
	struct ftrace_ops unused = {};

	/* The call is in the function's hot part. */
	if (strstr(name, ".cold"))
		return false;
	for (unsigned long at = start; at < end; at += MCOUNT_INSN_SIZE)
		if (ftrace_set_filter_ip(&unused, at, true, false) != -EINVAL)
			return false;
	return true;
#else
	return false;
#endif
}

/*
 * 32-bit ARM's blacklist has gaps. Its trap takes a spinlock before it looks for the probe, so a
 * probe on that hangs the machine; and its unwinder takes one for each frame in a module.
 */
static bool is_needed_by_trap(const char *name)
{
	static const char *const prefixes[] = {
		"_raw_spin_lock_irqsave",
		"_raw_spin_unlock_irqrestore",
		"do_raw_spin_",
		"preempt_count_",
		"lock_acquire",
		"lock_release",
		"unwind_",
		"search_index",
		"__list_",
	};

	for (size_t i = 0; IS_ENABLED(CONFIG_ARM) && i < ARRAY_SIZE(prefixes); i++)
		if (str_has_prefix(name, prefixes[i]))
			return true;
	return false;
}

/* Returns where the function starts, or 0 after refusing the site. */
static unsigned long vet(struct site *site)
{
	unsigned long address = (unsigned long)site->probe.kp.addr;
	char name[KSYM_SYMBOL_LEN];
	unsigned long start = 0, size;

	if (within_module(address, THIS_MODULE))
		refuse(site, KMOD_REFUSED_OWN_CODE, 0);
	else if (!find_function(address, name, &start, &size))
		refuse(site, KMOD_REFUSED_NO_SYMBOL, 0);
	else if (is_notrace(start, size, name))
		refuse(site, KMOD_REFUSED_NOTRACE, 0);
	else if (is_needed_by_trap(name))
		refuse(site, KMOD_REFUSED_TRAP_PATH, 0);
	return site->definition.outcome.refusal ? 0 : start;
}

static int register_probe(struct site *site)
{
	struct kretprobe *probe = &site->probe;
	int error;

	if (!site_is_return(site)) {
		probe->kp.pre_handler = hit_instruction;
		return register_kprobe(&probe->kp);
	}
	probe->entry_handler = hit_call_awaited;
	probe->handler = hit_return;
	probe->maxactive = site->definition.max_active;
	error = register_kretprobe(probe);
	if (error)
		return error;
	site->await_return = probe->kp.pre_handler;
	WRITE_ONCE(probe->kp.pre_handler, hit_call);
	return 0;
}

static void unregister_probe(struct site *site)
{
	if (site_is_return(site))
		unregister_kretprobe(&site->probe);
	else
		unregister_kprobe(&site->probe.kp);
}

static void enable(struct site *site)
{
	int error = enable_kprobe(&site->probe.kp);

	if (error)
		refuse(site, KMOD_REFUSED_BY_KPROBES, error);
}

/*
 * A probe is registered disabled. Each enabled one starts the kernel's optimiser, which holds up
 * the next registration for a grace period.
 */
void site_register(struct site *site, struct module *module)
{
	struct kprobe *probe = &site->probe.kp;
	bool by_symbol = !site->addresses[0];
	int error;

	memset(&site->probe, 0, sizeof(site->probe));
	probe->flags = KPROBE_FLAG_DISABLED;
	probe->addr = (kprobe_opcode_t *)(unsigned long)site->addresses[0];
	if (by_symbol) {
		probe->symbol_name = site->places[0].symbol;
		probe->offset = site->places[0].offset;
	} else if (!vet(site)) {
		return;
	}
	error = register_probe(site);
	if (error) {
		refuse(site, KMOD_REFUSED_BY_KPROBES, error);
		return;
	}
	if (by_symbol) {
		unsigned long start = vet(site);

		if (!start) {
			unregister_probe(site);
			return;
		}
		/*
		 * kprobes moves a probe past an endbr64, but other places are told from this one.
		 */
		site->addresses[0] = site->definition.flags & KMOD_SITE_FUNCTION_START
		                             ? start
		                             : (unsigned long)probe->addr;
	}
	hit_watch_faults(site);
	site->registered = true;
	site->module = module;
	site->missed_before_start = 0;
	if (site->enabled)
		enable(site);
}

static long missed_ever(const struct site *site)
{
	return READ_ONCE(site->probe.kp.nmissed) - atomic_long_read(&site->faults);
}

/* The kernel's count takes no lock, so it can fall behind that of the faults. */
static u64 missed_hits(const struct site *site)
{
	if (!site->registered || site->trace->state < TRACE_RUNNING)
		return 0;
	return max(missed_ever(site) - site->missed_before_start, 0L);
}

static bool is_within(const struct site *site, const struct module *module)
{
	return site->registered && (!module || site->module == module);
}

static int gather(struct trace *trace, const struct module *module, bool returns)
{
	struct site *site;
	int count = 0;

	list_for_each_entry(site, &trace->sites,
	                    link) if (is_within(site, module) && site_is_return(site) == returns)
		trace->batch[count++] = returns ? (void *)&site->probe : &site->probe.kp;
	return count;
}

/* Each call to unregister waits for one grace period, however many probes it is given. */
void sites_unregister(struct trace *trace, const struct module *module)
{
	struct kprobe *fork_probe = module ? NULL : scope_release_probe(&trace->scope);
	struct site *site;
	int count;

	list_for_each_entry(site, &trace->sites, link) if (is_within(site, module))
		trace->missed_hits += missed_hits(site);
	count = gather(trace, module, false);
	if (fork_probe)
		trace->batch[count++] = fork_probe;
	unregister_kprobes((struct kprobe **)trace->batch, count);
	unregister_kretprobes((struct kretprobe **)trace->batch, gather(trace, module, true));
	list_for_each_entry(site, &trace->sites, link) if (is_within(site, module))
		site->registered = false;
}

void sites_start(struct trace *trace)
{
	struct site *site;

	list_for_each_entry(site, &trace->sites, link) site->missed_before_start =
		missed_ever(site);
}

u64 sites_missed_hits(const struct trace *trace)
{
	u64 count = trace->missed_hits;
	const struct site *site;

	list_for_each_entry(site, &trace->sites, link) count += missed_hits(site);
	return count;
}

static bool is_terminated(const char *text, size_t size)
{
	return strnlen(text, size) < size;
}

static bool is_well_formed(const struct trace *trace, const struct kmod_site *definition)
{
	bool is_return = definition->flags & KMOD_SITE_RETURN;

	return definition->outcome.site < trace->configuration.site_count &&
	       !(definition->flags & ~KMOD_SITE_FLAGS) && definition->place_count >= 1 &&
	       definition->place_count <= KMOD_MAX_PLACES &&
	       definition->filter_count <= KMOD_MAX_OPS &&
	       definition->capture_count <= KMOD_MAX_OPS &&
	       definition->max_active <= KMOD_MAX_ACTIVE &&
	       (!is_return || definition->max_active > 0) &&
	       definition->build_id_size <= KMOD_BUILD_ID_SIZE &&
	       (!(definition->flags & KMOD_SITE_PROGRAM) ||
	        (!is_return && definition->place_count == 1 && !definition->module[0])) &&
	       is_terminated(definition->module, sizeof(definition->module));
}

static int copy_places(struct site *site)
{
	u32 count = site->definition.place_count;
	struct kmod_place *places =
		vmemdup_user(u64_to_user_ptr(site->definition.places), count * sizeof(*places));

	if (IS_ERR(places))
		return PTR_ERR(places);
	site->places = places;
	site->addresses = kcalloc(count, sizeof(*site->addresses), GFP_KERNEL);
	site->earlier = kcalloc(count, sizeof(*site->earlier), GFP_KERNEL);
	if (!site->addresses || !site->earlier)
		return -ENOMEM;
	for (u32 i = 0; i < count; i++) {
		if (!is_terminated(places[i].symbol, sizeof(places[i].symbol)) ||
		    places[i].address > ULONG_MAX)
			return -EINVAL;
		site->addresses[i] = places[i].address;
	}
	/* A kprobe's offset is an unsigned int. */
	if (!site->definition.module[0] && !places[0].address && (u64)places[0].offset > UINT_MAX)
		return -EINVAL;
	return 0;
}

/* The check is made on the kernel's own copy, which the caller can no longer change. */
static int copy_programs(struct site *site)
{
	const struct kmod_site *definition = &site->definition;
	struct program program = { .registers_size = sizeof(struct pt_regs),
		                   .place_count = definition->place_count,
		                   .is_in_program = site_is_in_program(site) };
	struct kmod_op *ops =
		vmemdup_user(u64_to_user_ptr(definition->ops),
	                     (definition->filter_count + definition->capture_count) * sizeof(*ops));

	if (IS_ERR(ops))
		return PTR_ERR(ops);
	site->filter = site->captures = program;
	site->filter.ops = ops;
	site->filter.count = definition->filter_count;
	site->filter.is_filter = true;
	site->captures.ops = ops + definition->filter_count;
	site->captures.count = definition->capture_count;
	if (program_check(&site->filter) || program_check(&site->captures))
		return -EINVAL;
	site->max_record_size = sizeof(struct kmod_record) + site->captures.max_size;
	if (definition->flags & KMOD_SITE_STACK)
		site->max_record_size += stack_max_size(site);
	return site->max_record_size <= KMOD_MAX_RECORD ? 0 : -EINVAL;
}

static void free_site(struct site *site)
{
	kvfree(site->filter.ops);
	kvfree(site->places);
	kfree(site->addresses);
	kfree(site->earlier);
	kfree(site);
}

static void register_new(struct site *site)
{
	if (site_is_in_program(site)) {
		int error = program_probe_add(site);

		if (error)
			refuse(site, KMOD_REFUSED_BY_UPROBES, error);
	} else if (site->definition.module[0]) {
		modules_register_site(site);
	} else {
		site_register(site, NULL);
	}
}

int site_add(struct trace *trace, struct kmod_site *definition)
{
	struct site *site;
	int error;

	if (!is_well_formed(trace, definition) || trace->sites_by_number[definition->outcome.site])
		return -EINVAL;
	site = kzalloc(sizeof(*site), GFP_KERNEL);
	if (!site)
		return -ENOMEM;
	site->trace = trace;
	site->definition = *definition;
	refuse(site, KMOD_ACCEPTED, 0);
	error = copy_places(site) ?: copy_programs(site);
	if (!error)
		register_new(site);
	definition->outcome = site->definition.outcome;
	if (error || definition->outcome.refusal) {
		free_site(site);
		return error;
	}
	trace->sites_by_number[definition->outcome.site] = site;
	list_add_tail(&site->link, &trace->sites);
	return 0;
}

int site_enable(struct trace *trace, struct kmod_outcome *outcome)
{
	struct site *site;

	if (outcome->site >= trace->configuration.site_count)
		return -EINVAL;
	site = trace->sites_by_number[outcome->site];
	if (!site || site->enabled)
		return -EINVAL;
	site->enabled = true;
	if (site->registered)
		enable(site);
	*outcome = site->definition.outcome;
	return 0;
}

void sites_free(struct trace *trace)
{
	struct site *site, *next;

	list_for_each_entry_safe(site, next, &trace->sites, link) free_site(site);
}
