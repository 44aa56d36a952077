#include "fastrec/process/workload.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define SCRIPT_LINE_BYTES 256 /* as much of a #! line as the kernel reads */
#define EXIT_NOT_RUN 127

static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EACCES;

	/* Any other failure, such as a seccomp filter's, says nothing about the file: leave that to the exec. */
	return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0 && errno == EACCES ? -EACCES : 0;
}

static int search_path(const char *name, struct buf *path)
{
	const char *folders = getenv("PATH");
	int rc = -ENOENT;

	for (const char *at = folders ? folders : DEFAULT_PATH;; at++) {
		const int length = (int)strcspn(at, ":");

		buf_truncate(path, 0);
		buf_printf(path, "%.*s%s/%s", length, at, length ? "" : ".", name);

		const int found = check_executable(buf_text(path));
		if (found == 0)
			return 0;
		if (found == -EACCES && access(buf_text(path), F_OK) == 0)
			rc = found;
		at += length;
		if (!*at)
			return rc;
	}
}

static int check_interpreter(const char *name, const char *path, struct error *err)
{
	char line[SCRIPT_LINE_BYTES + 1] = { 0 };
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0; /* a binary need not be readable */

	const ssize_t size = read(fd, line, SCRIPT_LINE_BYTES);
	close(fd);
	if (size < 2 || line[0] != '#' || line[1] != '!')
		return 0;

	char *interpreter = line + 2 + strspn(line + 2, " \t");
	interpreter[strcspn(interpreter, " \t\n")] = '\0';

	const int rc = *interpreter ? check_executable(interpreter) : 0;
	if (rc < 0)
		return error_set(
			err, rc, "cannot run '%s': its interpreter '%s': %s; %s", name, interpreter, strerror(-rc),
			strchr(interpreter, '\r') ? "convert the script's CRLF line ends" : "check its #! line");
	return 0;
}

int workload_find(const char *name, struct buf *path, struct error *err)
{
	int rc;

	if (strchr(name, '/')) {
		buf_truncate(path, 0);
		buf_printf(path, "%s", name);
		rc = check_executable(name);
	} else {
		rc = search_path(name, path);
	}
	if (path->failed)
		return error_no_memory(err);
	if (rc < 0)
		return error_set(err, rc, "cannot run '%s': %s; check %s", name, strerror(-rc),
				 rc == -ENOENT ? "its name and PATH" : "that it is a file with execute permission");
	return check_interpreter(name, buf_text(path), err);
}

/* A file that the kernel does not recognise is a shell script, as it is to execvp() in some C libraries. */
static void exec_as_script(const char *path, char *const *argv)
{
	struct buf words = { 0 };
	const char *const shell[] = { "/bin/sh", path };
	size_t count = 1;

	while (argv[count])
		count++;
	buf_append(&words, shell, sizeof(shell));
	buf_append(&words, argv + 1, count * sizeof(*argv));
	if (!words.failed)
		execv(shell[0], (char *const *)words.data);
	buf_free(&words);
}

_Noreturn static void wait_and_exec(int channel, const char *path, char *const *argv,
				    const struct child_state *child_state, bool stdout_to_stderr)
{
	char word;

	if (read(channel, &word, 1) != 1)
		_exit(EXIT_NOT_RUN); /* the recorder has given up, or died */
	child_state_restore(child_state, stdout_to_stderr);
	execv(path, argv);
	if (errno == ENOEXEC)
		exec_as_script(path, argv);

	const int code = errno;
	send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(EXIT_NOT_RUN);
}

static int explain_fork_failure(const char *name, int code, struct error *err)
{
	return error_set(err, -code, "cannot start '%s': %s; check the limits on processes, descriptors and memory",
			 name, strerror(code));
}

int workload_fork(struct workload *workload, const char *path, char *const *argv, const struct child_state *child_state,
		  bool stdout_to_stderr, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return explain_fork_failure(argv[0], errno, err);

	const pid_t pid = fork();
	const int code = errno;
	if (pid == 0) {
		close(ends[0]);
		wait_and_exec(ends[1], path, argv, child_state, stdout_to_stderr);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return explain_fork_failure(argv[0], code, err);
	}
	*workload = (struct workload){ .name = argv[0], .pid = pid, .alive = true, .channel = ends[0] };
	return 0;
}

void workload_release(struct workload *workload)
{
	if (!workload->alive)
		return;
	send(workload->channel, "", 1, MSG_NOSIGNAL); /* if it is dead already, reaping it will tell */
	workload->released = true;
}

static bool mask_may_hold(const char *status, const char *label, int number)
{
	const char *line = strstr(status, label);

	return !line || (strtoull(line + strlen(label), NULL, 16) >> (number - 1) & 1);
}

bool workload_handles_interrupt(const struct workload *workload)
{
	struct buf status = { 0 };
	char path[32];

	if (!workload->alive)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/status", (int)workload->pid);

	const bool handles = file_read(path, &status) < 0 || mask_may_hold(buf_text(&status), "\nSigCgt:", SIGINT) ||
			     mask_may_hold(buf_text(&status), "\nSigBlk:", SIGINT);
	buf_free(&status);
	return handles;
}

void workload_terminate(const struct workload *workload)
{
	if (!workload->alive)
		return;
	kill(workload->pid, SIGTERM);
	kill(workload->pid, SIGCONT); /* a stopped process would never act on it */
}

int workload_reap(struct workload *workload, struct error *err)
{
	int code = 0;

	if (!workload->alive || waitpid(workload->pid, &workload->wait_status, WNOHANG) != workload->pid)
		return 0;
	workload->alive = false;

	const bool failed = recv(workload->channel, &code, sizeof(code), MSG_DONTWAIT) == (ssize_t)sizeof(code);
	file_close(&workload->channel);
	if (failed)
		return error_set(err, -code, "cannot run '%s': %s; check that it runs on its own", workload->name,
				 strerror(code));
	return 1;
}

void workload_cancel(struct workload *workload)
{
	if (!workload->alive || workload->released)
		return;
	kill(workload->pid, SIGKILL);
	waitpid(workload->pid, NULL, 0);
	file_close(&workload->channel);
	workload->alive = false;
}
