#include "fastrec/process/hook_spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define EXIT_NOT_RUN 127
#define PREFIX "FASTREC_"

void hook_variable_text(struct buf *variables, const char *name, const char *value)
{
	buf_printf(variables, PREFIX "%s=%s%c", name, value, '\0');
}

void hook_variable_number(struct buf *variables, const char *name, uint64_t value)
{
	buf_printf(variables, PREFIX "%s=%" PRIu64 "%c", name, value, '\0');
}

static bool is_among(const struct buf *variables, const char *variable)
{
	const size_t name_length = strcspn(variable, "=") + 1;
	const char *text = buf_text(variables);

	for (const char *at = text; at < text + variables->size; at += strlen(at) + 1)
		if (strncmp(at, variable, name_length) == 0)
			return true;
	return false;
}

/* Fills out with pointers: the variables, the rest of our environment, and NULL. */
static void build_environment(const struct buf *variables, struct buf *out)
{
	const char *text = buf_text(variables);

	for (const char *at = text; at < text + variables->size; at += strlen(at) + 1)
		buf_append(out, &at, sizeof(at));
	for (char **variable = environ; *variable; variable++)
		if (!is_among(variables, *variable))
			buf_append(out, variable, sizeof(*variable));
	buf_extend(out, sizeof(char *));
}

_Noreturn static void become_hook(const char *command, char *const *environment, const struct child_state *child_state,
				  bool stdout_to_stderr)
{
	setpgid(0, 0);
	close(STDIN_FILENO);
	if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
		_exit(EXIT_NOT_RUN);
	child_state_restore(child_state, stdout_to_stderr);
	execle("/bin/sh", "sh", "-c", command, (char *)NULL, environment);
	_exit(EXIT_NOT_RUN);
}

/*
 * fork() would write-protect every lane, and make the readers fault on each page again; posix_spawn() cannot put
 * limits back. No signal has a handler here, and the child makes only system calls, so vfork() is safe.
 */
static pid_t spawn(const char *command, char *const *environment, const struct child_state *child_state,
		   bool stdout_to_stderr)
{
	const pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions) */

	if (pid == 0)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Vfork) */
		become_hook(command, environment, child_state, stdout_to_stderr);
	return pid < 0 ? -errno : pid;
}

pid_t hook_spawn(const char *command, const struct buf *variables, const struct child_state *child_state,
		 bool stdout_to_stderr)
{
	struct buf environment = { 0 };

	if (variables->failed)
		return -ENOMEM;
	build_environment(variables, &environment);

	const pid_t pid = environment.failed
				  ? -ENOMEM
				  : spawn(command, (char *const *)environment.data, child_state, stdout_to_stderr);
	buf_free(&environment);
	return pid;
}
