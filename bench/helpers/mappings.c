/*
 * mappings COUNT - makes so many executable mappings, and keeps them.
 *
 * Each is the first page of this program. The kernel joins neighbours only if their file offsets follow on, so it
 * keeps these apart.
 *
 * It prints "ready", and starts at a byte on standard input. After the work it prints "done" and stays until that
 * input ends, so that a recorder attached to it stops when told and not by itself.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	const unsigned long count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;

	if (!count) {
		fputs("usage: mappings COUNT\n", stderr);
		return 2;
	}

	const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		perror("mappings: /proc/self/exe");
		return 1;
	}
	say("ready");
	getchar();
	for (unsigned long made = 0; made < count; made++)
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED) {
			fprintf(stderr, "mappings: %s after %lu; see vm.max_map_count\n", strerror(errno), made);
			return 1;
		}
	say("done");
	while (getchar() != EOF)
		continue;
	return 0;
}
