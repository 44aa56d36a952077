#include "support/event_machine.h"

#include "core/event/kernel/flags.h"
#include "core/event/syntax/sample_flags.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define PMUS "sys/bus/event_source/devices/"
#define TYPE_OF_ATOM 8
#define L1_LOAD_MISSES 0x10000
#define SLOTS 0x400
#define RETIRING 0x8000
#define MEM_LOADS 0x1cd
#define MEM_LOADS_AUX 0x8203

static void must(bool succeeded, const char *what)
{
	if (succeeded)
		return;
	perror(what);
	abort();
}

void event_machine_write(const struct event_machine *machine, const char *path, const char *text)
{
	char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), "%s/%s", machine->root, path);
	for (char *slash = strchr(whole + strlen(machine->root) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		must(mkdir(whole, 0700) == 0 || errno == EEXIST, whole);
		*slash = '/';
	}

	FILE *file = fopen(whole, "we");

	must(file && fprintf(file, "%s\n", text) > 0 && fclose(file) == 0, whole);
}

static void write_in(const struct event_machine *machine, const char *folder, const char *name, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	event_machine_write(machine, path, text);
}

static void add_core(const struct event_machine *machine, const char *folder, const char *type, const char *cpus)
{
	write_in(machine, folder, "type", type);
	if (cpus)
		write_in(machine, folder, "cpus", cpus);
	write_in(machine, folder, "format/event", "config:0-7,32-35");
	write_in(machine, folder, "format/umask", "config:8-15");
	write_in(machine, folder, "format/inv", "config:23");
	write_in(machine, folder, "format/ldlat", "config1:0-15");
	write_in(machine, folder, "format/far", "config3:0-63");
	write_in(machine, folder, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
	write_in(machine, folder, "events/mem-loads.scale", "1");
	write_in(machine, folder, "events/paced", "event=0x11,period=20011");
	write_in(machine, folder, "events/masked", "event=0x22,umask=?");
}

static void add_tracepoint(const struct event_machine *machine, const char *system, const char *name, const char *id)
{
	char folder[128];

	snprintf(folder, sizeof(folder), "tracing/events/%s", system);
	write_in(machine, folder, "enable", "0");
	snprintf(folder, sizeof(folder), "tracing/events/%s/%s", system, name);
	write_in(machine, folder, "id", id);
	write_in(machine, folder, "format", strcmp(system, "rcu") == 0 ? "field:const char * s;" : name);
}

void event_machine_create(struct event_machine *machine, enum machine_cores cores)
{
	*machine = (struct event_machine){
		.root = "/tmp/fastrec-machine-XXXXXX", .cores = cores, .version = 700, .paranoid = -1, .most_precise = 3
	};
	must(mkdtemp(machine->root) != NULL, "mkdtemp");
	snprintf(machine->sysfs, sizeof(machine->sysfs), "%s/sys", machine->root);
	snprintf(machine->procfs, sizeof(machine->procfs), "%s/proc", machine->root);
	snprintf(machine->tracefs, sizeof(machine->tracefs), "%s/tracing", machine->root);
	event_machine_write(machine, "proc/sys/kernel/perf_event_max_sample_rate", "50000");
	event_machine_write(machine, "proc/sys/kernel/perf_event_paranoid", "2");
	event_machine_write(machine, "proc/self/status", "Name:\tx\nCapEff:\t000001ffffffffff\nSeccomp:\t0");
	event_machine_write(machine, "sys/devices/system/cpu/present", "0-7");
	event_machine_write(machine, "sys/devices/system/cpu/online", "0-7");
	event_machine_write(machine, PMUS "software/type", "1");
	event_machine_write(machine, PMUS "tracepoint/type", "2");
	event_machine_write(machine, PMUS "msr/type", "9");
	event_machine_write(machine, PMUS "msr/format/event", "config:0-63");
	event_machine_write(machine, PMUS "msr/events/smi", "event=0x04");
	if (cores == CORES_UNIFORM)
		add_core(machine, PMUS "cpu", "4", NULL);
	if (cores == CORES_HYBRID) {
		add_core(machine, PMUS "cpu_core", "4", "0-3");
		add_core(machine, PMUS "cpu_atom", "8", "4-7");
		event_machine_write(machine, PMUS "cpu_core/events/slots", "event=0x00,umask=0x4");
		event_machine_write(machine, PMUS "cpu_core/events/topdown-retiring", "event=0x00,umask=0x80");
		event_machine_write(machine, PMUS "cpu_core/events/mem-loads-aux", "event=0x03,umask=0x82");
	}
	event_machine_write(machine, "tracing/events/header_page", "page");
	event_machine_write(machine, "tracing/events/header_event", "event");
	event_machine_write(machine, "tracing/printk_formats", "strings");
	add_tracepoint(machine, "sched", "sched_switch", "300");
	add_tracepoint(machine, "sched", "sched_wakeup", "301");
	add_tracepoint(machine, "sched", "sched_waking", "302");
	add_tracepoint(machine, "probe", "up", "400");
	add_tracepoint(machine, "sdt_libc", "setjmp", "401");
	add_tracepoint(machine, "rcu", "rcu_utilization", "500");
	add_tracepoint(machine, "ftrace", "function", "1");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

void event_machine_destroy(struct event_machine *machine)
{
	must(nftw(machine->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0, machine->root);
	buf_free(&machine->warnings);
	buf_free(&machine->details);
}

void event_machine_drop_privilege(struct event_machine *machine, int paranoid)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", paranoid);
	machine->paranoid = paranoid;
	event_machine_write(machine, "proc/sys/kernel/perf_event_paranoid", text);
	event_machine_write(machine, "proc/self/status", "Name:\tx\nCapEff:\t0000000000000000\nSeccomp:\t0");
}

static bool has_unknown_bits(uint32_t version, const struct perf_event_attr *attr)
{
	return attr->read_format >> (version < 600 ? 4 : 5) ||
	       (version < 619 && (attr_flags(attr) & (ATTR_DEFER_CALLCHAIN | ATTR_DEFER_OUTPUT))) ||
	       (version < 612 && attr->inherit && (attr->sample_type & PERF_SAMPLE_READ)) ||
	       (version < 608 && (attr->branch_sample_type & BRANCH_COUNTERS)) ||
	       (version < 601 && (attr->branch_sample_type & BRANCH_SAVE_PRIVILEGE)) ||
	       (version < 512 && (attr->build_id || (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT))) ||
	       (version < 511 && (attr->sample_type & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE))) ||
	       (version < 507 && (attr->cgroup || (attr->sample_type & PERF_SAMPLE_CGROUP) ||
				  (attr->branch_sample_type & BRANCH_HARDWARE_INDEX)));
}

static bool is_forbidden(int paranoid, const struct perf_event_attr *attr, const struct event_site *site)
{
	const bool kernel_chain = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !attr->exclude_callchain_kernel;

	return paranoid > 2 || (paranoid > 1 && (!attr->exclude_kernel || kernel_chain)) ||
	       (paranoid > 0 && site->tid == -1) || (paranoid > -1 && attr->namespaces);
}

/* The rules of Alder Lake. The leader of a member is the last event that was opened without one. */
static int judge_hybrid(const struct event_machine *machine, const struct perf_event_attr *attr,
			const struct event_site *site)
{
	const struct perf_event_attr *leader = site->group_fd >= 0 ? &machine->last_leader : attr;

	if (attr->type == PERF_TYPE_HW_CACHE && attr->config == ((uint64_t)TYPE_OF_ATOM << 32 | L1_LOAD_MISSES))
		return -ENOENT;
	/* A generic event that names no PMU goes to cpu_core. */
	if (attr->type != PERF_TYPE_RAW)
		return machine->version >= 513 && attr->config >> 32 == 0 && site->cpu >= 4 && site->cpu < 8 ? -ENOENT
													     : 0;
	if (attr->config == RETIRING && (attr->sample_period || leader->config != SLOTS || leader->sample_period))
		return -EINVAL;
	if (attr->config == MEM_LOADS && (attr->sample_type & PERF_SAMPLE_DATA_SRC) && leader->config != MEM_LOADS_AUX)
		return -ENODATA;
	return 0;
}

/* In the order of the real kernel's checks. */
static int judge(const struct event_machine *machine, const struct perf_event_attr *attr, const struct event_site *site)
{
	const bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

	if (has_unknown_bits(machine->version, attr))
		return -EINVAL;
	if (is_forbidden(machine->paranoid, attr, site))
		return -EACCES;
	if (!is_generic && attr->type != PERF_TYPE_RAW)
		return attr->branch_sample_type || (attr->sample_regs_user & MACHINE_VG) ? -EOPNOTSUPP : 0;
	if (machine->cores == CORES_WITHOUT_PMU || (is_generic && machine->version < 513 && attr->config >> 32))
		return -ENOENT;
	if (attr->precise_ip > machine->most_precise)
		return -EOPNOTSUPP;
	return machine->cores == CORES_HYBRID ? judge_hybrid(machine, attr, site) : 0;
}

static int open_event(void *context, const struct perf_event_attr *attr, const struct event_site *site)
{
	struct event_machine *machine = context;
	int rc = machine->veto ? machine->veto(attr, site) : 0;

	machine->open_count++;
	machine->last_attr = *attr;
	machine->last_site = *site;
	if (rc == 0)
		rc = judge(machine, attr, site);
	if (rc == 0 && site->group_fd < 0)
		machine->last_leader = *attr;
	return rc < 0 ? rc : open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void keep_note(void *context, enum note_level level, const char *text)
{
	struct event_machine *machine = context;

	buf_printf(level == NOTE_WARNING ? &machine->warnings : &machine->details, "%s\n", text);
}

struct event_list *event_machine_list(struct event_machine *machine)
{
	struct event_list *list = NULL;
	struct error err;

	must(event_list_create(&list, machine->sysfs, &(struct notifier){ keep_note, machine }, &err) == 0, "a list");
	list->details->host.procfs = machine->procfs;
	list->details->host.tracefs = machine->tracefs;
	list->details->host.vector_registers = machine->has_sve ? MACHINE_VG : 0;
	list->details->host.open = open_event;
	list->details->host.context = machine;
	return list;
}
