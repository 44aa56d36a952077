#include "core/event/kernel/refusal.h"

#include "base/arch.h"
#include "base/system/file.h"
#include "core/event/kernel/intel.h"
#include "io/format/sample.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define CAPABILITY_SYS_ADMIN (UINT64_C(1) << 21)
#define CAPABILITY_PERFMON (UINT64_C(1) << 38)
#define FIRST_USER_NAMESPACE_INODE 0xEFFFFFFDU

/* Debian and Ubuntu have higher paranoid levels, which refuse all but CAP_SYS_ADMIN before looking at the attr. */
#define STRICTEST_MAINLINE_LEVEL 2

/* A number in this process's status file; 0 if it is not there. */
static uint64_t own_status(const struct event_host *host, const char *label, int base)
{
	char path[PATH_MAX];
	struct buf text = { 0 };

	snprintf(path, sizeof(path), "%s/self/status", host->procfs);

	const char *line = file_read(path, &text) == 0 ? strstr(buf_text(&text), label) : NULL;
	const uint64_t value = line ? strtoull(line + strlen(label), NULL, base) : 0;

	buf_free(&text);
	return value;
}

static bool in_user_namespace(const struct event_host *host)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/self/ns/user", host->procfs);
	return stat(path, &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE_INODE;
}

/* The kernel answers an attr with unknown flags by EINVAL. Any other answer comes from seccomp. */
static bool is_blocked_by_seccomp(const struct refusal *refusal)
{
	const struct event_host *host = refusal->host;
	const struct perf_event_attr nonsense = { .size = EVENT_ATTR_BYTES, .read_format = UINT64_MAX };

	if (own_status(host, "\nSeccomp:", 10) == 0)
		return false;
	if (refusal->code == -EACCES && event_host_sysctl(host, "perf_event_paranoid", 2) > STRICTEST_MAINLINE_LEVEL)
		return false;
	return host->open(host->context, &nonsense, &event_site_self) == refusal->code;
}

struct need {
	const char *what; /* NULL if the paranoid level is no obstacle */
	int level;	  /* the highest that allows it; below -1 if none does */
};

static struct need unmet_need(const struct refusal *refusal, int64_t paranoid)
{
	const struct perf_event_attr *attr = refusal->attr;
	const bool wants_kernel = !attr->exclude_kernel || (attr->branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL) ||
				  ((attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !attr->exclude_callchain_kernel);

	if (attr->namespaces)
		return (struct need){ "--namespaces", -2 };
	if (paranoid > -1 && attr->type == PERF_TYPE_TRACEPOINT && refusal->code == -EPERM)
		return (struct need){ "reading this tracepoint's fields", -1 };
	if (paranoid > 0 && (refusal->site->tid == -1 || refusal->site->cgroup_fd >= 0))
		return (struct need){ "recording whole CPUs", 0 };
	if (paranoid > 1 && (attr->sample_type & PERF_SAMPLE_PHYS_ADDR))
		return (struct need){ "--phys-data", 1 };
	if (paranoid > STRICTEST_MAINLINE_LEVEL && !attr->exclude_user)
		return (struct need){ "any recording", 2 };
	if (paranoid > 1 && wants_kernel)
		return (struct need){ "recording the kernel", 1 };
	return (struct need){ NULL, 0 };
}

static const char *privilege_remedy(const struct event_host *host, int64_t paranoid)
{
	if (in_user_namespace(host))
		return "run outside this user namespace, whose capabilities do not count";
	return paranoid > STRICTEST_MAINLINE_LEVEL ? "run as root" : "run as root or with CAP_PERFMON";
}

static void explain_missing_privilege(const struct refusal *refusal, int64_t paranoid, struct buf *why)
{
	const struct need need = unmet_need(refusal, paranoid);
	const char *remedy = privilege_remedy(refusal->host, paranoid);

	if (need.what && need.level < -1)
		buf_printf(why, "%s needs a capability; %s", need.what, remedy);
	else if (need.what)
		buf_printf(why, "kernel.perf_event_paranoid is %" PRId64 ", which forbids %s; %s, or set it to %d",
			   paranoid, need.what, remedy, need.level);
	else if (refusal->site->tid > 0)
		buf_printf(why, "task %d belongs to another user or may not be traced; run as its user, or %s",
			   (int)refusal->site->tid, remedy);
	else
		buf_printf(why, "permission is denied; %s", remedy);
}

static void explain_denial(const struct refusal *refusal, struct buf *why)
{
	const uint64_t capabilities = in_user_namespace(refusal->host) ? 0 : own_status(refusal->host, "\nCapEff:", 16);
	const int64_t paranoid = event_host_sysctl(refusal->host, "perf_event_paranoid", 2);

	if (!(capabilities & (CAPABILITY_SYS_ADMIN | CAPABILITY_PERFMON)))
		explain_missing_privilege(refusal, paranoid, why);
	else if (!(capabilities & CAPABILITY_SYS_ADMIN) && paranoid > STRICTEST_MAINLINE_LEVEL)
		buf_printf(why,
			   "kernel.perf_event_paranoid is %" PRId64 ", at which CAP_PERFMON does not count; "
			   "add CAP_SYS_ADMIN, or set it to 2",
			   paranoid);
	else if (!(capabilities & CAPABILITY_SYS_ADMIN))
		buf_printf(why,
			   "CAP_PERFMON is not enough for this on this kernel; add CAP_SYS_PTRACE or CAP_SYS_ADMIN");
	else
		buf_printf(why, "the kernel denies it even to root; look for lockdown, SELinux or AppArmor in its log");
}

static bool is_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;
}

/* Whether the kernel takes the event in that other form. */
static bool opens_as(const struct refusal *refusal, const struct perf_event_attr *attr, int group_fd)
{
	struct event_site site = *refusal->site;

	site.group_fd = group_fd;
	return event_host_try(refusal->host, attr, &site) == 0;
}

static const char *explain_absence(const struct refusal *refusal)
{
	const struct perf_event_attr cycles = { .size = EVENT_ATTR_BYTES, .disabled = 1, .exclude_kernel = 1 };

	if (refusal->attr->type == PERF_TYPE_BREAKPOINT)
		return "this machine has no hardware breakpoints; use a probe instead";
	if (is_hardware(refusal->attr) && event_host_try(refusal->host, &cycles, &event_site_self) < 0)
		return "this machine has no hardware counters (PMU), as is usual in a virtual one; use cpu-clock";
	return "this processor or kernel does not have that event; choose another";
}

static const char *explain_unsupported(const struct refusal *refusal)
{
	const struct perf_event_attr *attr = refusal->attr;
	const struct perf_event_attr counter = {
		.type = attr->type, .size = attr->size, .config = attr->config, .disabled = 1
	};
	/* Closing a tracepoint takes long, so it skips every trial below but the clock's, which can apply to it. */
	const bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
	struct perf_event_attr plain_clock = *attr;
	struct perf_event_attr imprecise = *attr;

	plain_clock.clockid = CLOCK_MONOTONIC;
	imprecise.precise_ip = 0;
	if (attr->freq && attr->sample_freq > event_host_top_frequency(refusal->host))
		return "the kernel's limit has fallen below its frequency; ask for less, or raise "
		       "kernel.perf_event_max_sample_rate";
	if (intel_is_topdown_metric(refusal->host, attr))
		return "a topdown metric can only be read, in a group with slots and an event that samples; write "
		       "'{slots,cycles,topdown-retiring}:S'";
	if (!is_tracepoint && refusal->site->group_fd >= 0 && opens_as(refusal, attr, -1))
		return "it does not fit in its group; make the group smaller, and keep it to one PMU, or add :W";
	if (attr->use_clockid && attr->clockid != CLOCK_MONOTONIC && opens_as(refusal, &plain_clock, -1))
		return "it cannot be stamped with that clock; use -k monotonic or -k monotonic_raw";
	if (!is_tracepoint && attr->precise_ip && opens_as(refusal, &imprecise, -1))
		return "the processor cannot sample it that precisely; use fewer p, or P for the most that it can";
	if (attr->sample_regs_intr & arch_all_simd_registers())
		return "XMM registers need a precise hardware event, such as cycles:p, on Ice Lake or later; "
		       "leave them out of -I";
	if (attr->branch_sample_type & BRANCH_COUNTERS)
		return "branch counters need a hardware event on a processor that has them; leave `counter` out";
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return "-b, -j and lbr need a hardware event on a processor that records such branches; leave them out";
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return "the processor has no such breakpoint; align the address to a length of 1, 2, 4 or 8, "
		       "and use rw where reads alone cannot be watched";
	if (!is_tracepoint && attr->sample_period && opens_as(refusal, &counter, -1))
		return "its PMU can count it but not sample it; read it in a group, as in '{cpu-clock,EVENT}:S'";
	return "the kernel does not support it with these settings; try it without modifiers, terms and sampling "
	       "options";
}

static void explain_limit(const struct refusal *refusal, struct buf *why)
{
	struct rlimit files = { 0 };

	if (refusal->code == -EOVERFLOW) {
		buf_printf(why,
			   "call chains are limited to %" PRId64
			   " frames; ask for fewer, or raise kernel.perf_event_max_stack",
			   event_host_sysctl(refusal->host, "perf_event_max_stack", PERF_MAX_STACK_DEPTH));
		return;
	}
	getrlimit(RLIMIT_NOFILE, &files);
	buf_printf(why, "all %" PRIu64 " file descriptors are in use; raise `ulimit -n` or record fewer events",
		   (uint64_t)files.rlim_cur);
}

static const char *explain_plainly(const struct refusal *refusal)
{
	switch (-refusal->code) {
	case ENOENT:
	case ENXIO:
		return refusal->site->cgroup_fd >= 0 && !is_hardware(refusal->attr)
			       ? "its cgroup is gone or lacks the perf_event controller; check the name after -G, or "
				 "enable any controller in the root's cgroup.subtree_control"
			       : explain_absence(refusal);
	case EINVAL:
	case EOPNOTSUPP:
		return explain_unsupported(refusal);
	case ENOSYS:
		return "this kernel has no perf events; use one built with CONFIG_PERF_EVENTS";
	case ESRCH:
		return "the task has exited";
	case ENODEV:
		return refusal->cpu_is_offline
			       ? "the CPU is offline"
			       : "the processor or its driver lacks what the event needs; choose another";
	case ENODATA:
		return "this processor gives the data source of loads only in a group behind mem-loads-aux; write "
		       "'{mem-loads-aux,mem-loads/ldlat=30/}:P'";
	case ENOSPC:
		return "the processor's breakpoint registers are all in use; watch fewer addresses";
	case EBUSY:
		return "another program has the PMU to itself; stop that first";
	case E2BIG:
		return "its group is too large to be read; make the group smaller";
	default:
		return strerror(-refusal->code);
	}
}

int refusal_explain(const struct refusal *refusal, struct error *err)
{
	const int code = refusal->code;
	const bool is_denial = code == -EACCES || code == -EPERM;
	struct buf why = { 0 };

	if ((is_denial || code == -ENOSYS) && is_blocked_by_seccomp(refusal))
		buf_printf(&why, "a seccomp filter blocks perf_event_open; allow that call in the container's or "
				 "service's profile (Docker does with --cap-add PERFMON)");
	else if (is_denial)
		explain_denial(refusal, &why);
	else if (code == -EMFILE || code == -EOVERFLOW)
		explain_limit(refusal, &why);
	else
		buf_printf(&why, "%s", explain_plainly(refusal));

	const enum error_kind kind = code == -ESRCH ? ERROR_NO_TASK : ERROR_FAILED;

	error_set_kind(err, kind, code == -ENODEV && !refusal->cpu_is_offline ? -EINVAL : code,
		       "cannot open %.200s: %s", refusal->name, why.failed ? strerror(-code) : buf_text(&why));
	buf_free(&why);
	return err->code;
}
