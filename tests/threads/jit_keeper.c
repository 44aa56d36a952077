/*
 * The keeper follows this process's own perf map through many files, into a store that refuses one append. Each file's
 * end must be passed on once, in order, and only when the store has its names; the sanitizer judges the hand-overs.
 */
#include "base/time/clock.h"
#include "symbol/jit/keep/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILES 50
#define REFUSED_FILE 20

struct fake_store {
	struct buf text; /* of all items */
	uint32_t next_file, needs;
	uint64_t faults;
	sem_t ended;
};

static int append(void *context, const char *name, const void *bytes, size_t size, uint64_t *offset)
{
	struct fake_store *store = context;

	if (store->next_file == REFUSED_FILE && strstr(name, ".map"))
		return -ENOSPC;
	*offset = store->text.size;
	buf_append(&store->text, bytes, size);
	return 0;
}

static int need(void *context, const char *name, uint32_t sequence)
{
	struct fake_store *store = context;

	store->needs += sequence == store->next_file && strstr(name, ".map");
	return 0;
}

static void end_file(void *context, uint32_t sequence)
{
	struct fake_store *store = context;

	store->faults += sequence != store->next_file++ || !store->needs;
	store->needs = 0;
	for (uint32_t i = 0; i <= sequence && sequence != REFUSED_FILE; i++) {
		char name[32];

		snprintf(name, sizeof(name), " name%u\n", i);
		store->faults += !strstr(buf_text(&store->text), name);
	}
	sem_post(&store->ended);
}

static void tell_of_mapping(const struct symbol_listener *listener)
{
	uint64_t room[sizeof(struct record_mmap2) / 8 + 1] = { 0 };
	struct record_mmap2 *map = (void *)room;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	*map = (struct record_mmap2){ { PERF_RECORD_MMAP2, 0, sizeof(room) },
				      (uint32_t)getpid(),
				      .protection = PROT_EXEC };
	memcpy(map->path, "//anon", sizeof("//anon"));
	listener->on_task(listener->context, &map->header, now_ns, now_ns, true);
}

int main(void)
{
	struct fake_store store = { 0 };
	const struct keeper_config config = { .next = { .on_file_end = end_file, .context = &store },
					      .store = { append, need, &store } };
	struct keeper *keeper;
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);

	const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (fd < 0 || sem_init(&store.ended, 0, 0) < 0 || keeper_create(&keeper, &config) < 0)
		return 1;

	const struct symbol_listener listener = keeper_listener(keeper);
	for (uint32_t file = 0; file < FILES; file++) {
		dprintf(fd, "%x 1 name%u\n", file + 1, file);
		tell_of_mapping(&listener);
		listener.on_file_end(listener.context, file);
		sem_wait(&store.ended);
	}
	keeper_destroy(keeper);
	unlink(path);
	buf_free(&store.text);
	printf("%u files, %lu faults\n", store.next_file, store.faults);
	return store.faults != 0;
}
