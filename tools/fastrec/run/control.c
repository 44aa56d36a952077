#include "fastrec/run/control.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* perf sends the NUL too, and its clients read five bytes. */
static const char ack[] = "ack\n";

/* For reading and writing both, so that it opens at once and never hangs up between two clients. */
static int open_fifo(const char *path, int *fd, struct error *err)
{
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "--control: %s is not a fifo; make one with mkfifo",
				      path);
	*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (*fd < 0)
		return error_set_kind(err, ERROR_USAGE, -errno, "--control: cannot open %s: %s; %s", path,
				      strerror(errno),
				      errno == ENOENT ? "make it with mkfifo first" : "check its permissions");
	return 0;
}

/* Its blocking mode is shared with whoever opened it, so that is left alone. */
static int adopt(int given, int wrong_mode, int *fd, struct error *err)
{
	const int flags = fcntl(given, F_GETFL);

	if (flags < 0 || (flags & O_ACCMODE) == wrong_mode)
		return error_set_kind(err, ERROR_USAGE, -EBADF,
				      "--control: descriptor %d is not open for %s; open it before starting fastrec",
				      given, wrong_mode == O_WRONLY ? "reading" : "writing");
	if (given > STDERR_FILENO)
		fcntl(given, F_SETFD, FD_CLOEXEC);
	*fd = given;
	return 0;
}

static bool share_a_pipe(int one, int other)
{
	struct stat first, second;

	return fstat(one, &first) == 0 && fstat(other, &second) == 0 && S_ISFIFO(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

int control_open(struct control *control, const struct control_address *address, struct error *err)
{
	*control = (struct control){ .command_fd = -1, .ack_fd = -1 };
	if (!address->given)
		return 0;
	if (address->command_path) {
		control->owns_fds = true;
		if (open_fifo(address->command_path, &control->command_fd, err) < 0 ||
		    (address->ack_path && open_fifo(address->ack_path, &control->ack_fd, err) < 0))
			return err->code;
	} else if (adopt(address->command_fd, O_WRONLY, &control->command_fd, err) < 0 ||
		   (address->ack_fd >= 0 && adopt(address->ack_fd, O_RDONLY, &control->ack_fd, err) < 0)) {
		return err->code;
	}
	if (control->ack_fd >= 0 && share_a_pipe(control->command_fd, control->ack_fd))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "--control: replies would come back as commands, as both use one pipe; give two");
	return 0;
}

void control_close(struct control *control)
{
	if (control->owns_fds) {
		file_close(&control->command_fd);
		file_close(&control->ack_fd);
	}
}

void control_read(struct control *control)
{
	struct command_queue *queue = &control->queue;
	const ssize_t size = read(control->command_fd, queue->bytes + queue->size, sizeof(queue->bytes) - queue->size);
	int waiting = 0;

	if (size > 0)
		queue->size += (size_t)size;
	else if (size == 0 || (errno != EAGAIN && errno != EINTR))
		control->ended = true;
	control->more_follows = queue->size == sizeof(queue->bytes) &&
				ioctl(control->command_fd, FIONREAD, &waiting) == 0 && waiting > 0;
}

bool control_take(struct control *control, struct command *command)
{
	return command_take(&control->queue, control->more_follows, command);
}

void control_acknowledge(struct control *control, const struct notifier *notifier)
{
	struct pollfd room = { .fd = control->ack_fd, .events = POLLOUT };

	if (control->ack_fd < 0)
		return;

	const bool sent = poll(&room, 1, 0) == 1 && write(control->ack_fd, ack, sizeof(ack)) == (ssize_t)sizeof(ack);
	if (!sent && !control->ack_failed)
		notify(notifier, NOTE_WARNING,
		       "a control command was obeyed, but nobody takes the replies; read them, or give --control no "
		       "ACK");
	control->ack_failed = !sent;
}
