#include "fastread/trace/syscall_names.h"

#include <errno.h>
#include <inttypes.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_ERROR 4095
#define NAMED(error) [error] = #error

/* clang-format off */
static const char *const error_names[] = {
	NAMED(EPERM), NAMED(ENOENT), NAMED(ESRCH), NAMED(EINTR), NAMED(EIO),
	NAMED(ENXIO), NAMED(E2BIG), NAMED(ENOEXEC), NAMED(EBADF), NAMED(ECHILD),
	NAMED(EAGAIN), NAMED(ENOMEM), NAMED(EACCES), NAMED(EFAULT), NAMED(ENOTBLK),
	NAMED(EBUSY), NAMED(EEXIST), NAMED(EXDEV), NAMED(ENODEV), NAMED(ENOTDIR),
	NAMED(EISDIR), NAMED(EINVAL), NAMED(ENFILE), NAMED(EMFILE), NAMED(ENOTTY),
	NAMED(ETXTBSY), NAMED(EFBIG), NAMED(ENOSPC), NAMED(ESPIPE), NAMED(EROFS),
	NAMED(EMLINK), NAMED(EPIPE), NAMED(EDOM), NAMED(ERANGE), NAMED(EDEADLK),
	NAMED(ENAMETOOLONG), NAMED(ENOLCK), NAMED(ENOSYS), NAMED(ENOTEMPTY), NAMED(ELOOP),
	NAMED(ENOMSG), NAMED(EIDRM), NAMED(ENODATA), NAMED(ETIME), NAMED(EPROTO),
	NAMED(EBADMSG), NAMED(EOVERFLOW), NAMED(EILSEQ), NAMED(ENOTSOCK), NAMED(EDESTADDRREQ),
	NAMED(EMSGSIZE), NAMED(EPROTOTYPE), NAMED(ENOPROTOOPT), NAMED(EPROTONOSUPPORT), NAMED(EOPNOTSUPP),
	NAMED(EAFNOSUPPORT), NAMED(EADDRINUSE), NAMED(EADDRNOTAVAIL), NAMED(ENETDOWN), NAMED(ENETUNREACH),
	NAMED(ECONNABORTED), NAMED(ECONNRESET), NAMED(ENOBUFS), NAMED(EISCONN), NAMED(ENOTCONN),
	NAMED(ETIMEDOUT), NAMED(ECONNREFUSED), NAMED(EHOSTUNREACH), NAMED(EALREADY), NAMED(EINPROGRESS),
	NAMED(ESTALE), NAMED(EDQUOT), NAMED(ECANCELED), NAMED(ENOKEY), NAMED(EOWNERDEAD),
	/* The kernel's own, which a tracepoint sees before they become a restart or EINTR. */
	[512] = "ERESTARTSYS", [513] = "ERESTARTNOINTR", [514] = "ERESTARTNOHAND", [516] = "ERESTART_RESTARTBLOCK",
};
/* clang-format on */

uint32_t syscall_architecture(const char *machine)
{
	if (!*machine)
		return seccomp_arch_native();
	if (strlen(machine) == 4 && machine[0] == 'i' && strcmp(machine + 2, "86") == 0)
		return SCMP_ARCH_X86;
	if (strncmp(machine, "armv", strlen("armv")) == 0)
		return SCMP_ARCH_ARM;
	return seccomp_arch_resolve_name(machine);
}

void syscall_names_free(struct syscall_names *names)
{
	dictionary_free(&names->texts);
	dictionary_free(&names->by_number);
}

const char *syscall_name(struct syscall_names *names, uint32_t architecture, int64_t number, const char *fallback)
{
	const int64_t key[] = { architecture, number };
	struct dictionary_entry *entry = dictionary_add(&names->by_number, key, sizeof(key));

	names->texts.failed |= !entry;
	if (!entry || entry->pointer)
		return entry ? entry->pointer : "";

	const bool can_be_named = architecture && number >= 0 && number <= INT32_MAX;
	char *known = can_be_named ? seccomp_syscall_resolve_num_arch(architecture, (int)number) : NULL;
	char numbered[32];

	snprintf(numbered, sizeof(numbered), "syscall_%" PRId64, number);
	entry->pointer = (void *)dictionary_text(&names->texts, known ? known : fallback ? fallback : numbered);
	free(known);
	return entry->pointer;
}

bool syscall_has_failed(int64_t result)
{
	return result < 0 && result >= -MAX_ERROR;
}

void syscall_add_result(struct buf *out, int64_t result)
{
	if (result < -MAX_ERROR || result > UINT32_MAX)
		buf_printf(out, "0x%" PRIx64, (uint64_t)result);
	else if (result < 0 && -result < (int64_t)ARRAY_SIZE(error_names) && error_names[-result])
		buf_printf(out, "%" PRId64 " %s", result, error_names[-result]);
	else
		buf_printf(out, "%" PRId64, result);
}
