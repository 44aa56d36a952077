/* The thread that opens and identifies binaries, and tells the listener of them. Its jobs are done in order. */
#include "base/container/hash.h"
#include "base/system/file.h"
#include "symbol/live/mount_copy.h"
#include "symbol/live/registry.h"
#include "task/store_layout.h"
#include "task/symbol_names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STUCK_NS (100 * NS_PER_MS)
#define FIRST_NAMES_MAX 65536
#define PATHS_WITH_ID_MAX 65536
#define STUCK_OPENERS_MAX 16
#define LAST_WAIT_NS (500 * NS_PER_MS)

struct opener {
	struct binaries *binaries;
	struct thread thread;
	uint64_t busy_since_ns; /* 0 while it is in no call that may hang */
	bool has_ended;
	struct opener *earlier; /* that was stuck */
};

struct job {
	struct list_link in_queue;
	enum job_kind kind;
	struct mapped_binary *binary; /* or NULL */
	uint32_t number;
};

/* What a reading finds out. The fields are those of struct mapped_binary. */
struct reading {
	int failure, fd;
	bool is_identified;
	struct binary_id id;
	struct file_version version;
	uint64_t valid_from_ns, valid_until_ns;
};

struct file_version file_version_of(int fd, uint64_t *changed_ns)
{
	struct stat status = { 0 };

	fstatat(fd, "", &status, AT_EMPTY_PATH | AT_STATX_DONT_SYNC);
	/* A write moves both. A file can be given any time of modification, and a rename moves only the other. */
	*changed_ns = min_u64(ns_from_timespec(status.st_mtim), ns_from_timespec(status.st_ctim));
	return (struct file_version){ (uint64_t)status.st_size, ns_from_timespec(status.st_mtim) };
}

uint64_t file_last_change(int fd, uint64_t now_ns, uint64_t wall_ns)
{
	struct stat status;

	if (fstatat(fd, "", &status, AT_EMPTY_PATH | AT_STATX_DONT_SYNC) < 0 || !status.st_nlink)
		return 0;

	const uint64_t changed_ns = ns_from_timespec(status.st_ctim);
	return changed_ns <= wall_ns ? sub_or_zero(now_ns, wall_ns - changed_ns) : 0;
}

/* Whether perf would find another file than the mapped one at the path. */
static bool has_rival(const struct mapped_binary *binary, const struct reading *reading)
{
	struct stat status, mapped;

	if (stat(binary->path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	if (reading->fd >= 0)
		return fstat(reading->fd, &mapped) == 0 &&
		       (mapped.st_dev != status.st_dev || mapped.st_ino != status.st_ino);
	if (reading->failure == -ESTALE ||
	    (reading->failure == -ENOENT && status.st_ino != binary->recorded.file.inode))
		return true;

	int fd = mapped_file_open_path(0, binary->path);
	const bool differs = fd >= 0 && binary_id_confirm(&binary->recorded, fd) == -ENOENT;
	file_close(&fd);
	return differs;
}

/* Unlike following the link, this takes no privilege. */
static bool is_still_mapped(const struct mapped_place *place)
{
	struct stat status;
	char link[80];

	snprintf(link, sizeof(link), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, place->tid, place->start,
		 place->end);
	return lstat(link, &status) == 0;
}

static int identify_file(const struct mapped_binary *binary, const struct mappings_seen *seen, uint64_t shift_ns,
			 struct reading *reading)
{
	uint64_t changed_ns;
	const int rc =
		binary->recorded.has_build_id ? 0 : binary_id_read(reading->fd, &binary->recorded.file, &reading->id);

	/* After the id, so that a write in between shows. */
	reading->version = file_version_of(reading->fd, &changed_ns);

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC) + shift_ns, wall_ns = clock_now_ns(CLOCK_REALTIME);
	/* A time in the future is from another machine's clock, and says nothing. */
	reading->valid_from_ns = changed_ns <= wall_ns ? sub_or_zero(now_ns, wall_ns - changed_ns) : 0;

	/* Any change to the inode may be `cp -p`, unless a process has had the file mapped throughout. */
	const uint64_t touched_ns = file_last_change(reading->fd, now_ns, wall_ns);
	if (touched_ns <= seen->latest_ns || !is_still_mapped(&seen->place))
		reading->valid_from_ns = max_u64(reading->valid_from_ns, touched_ns);
	if (rc < 0 || binary->recorded.has_build_id || reading->valid_from_ns <= seen->first_ns)
		return rc;
	reading->valid_until_ns = reading->valid_from_ns;
	reading->valid_from_ns = seen->first_ns;
	return -ESTALE;
}

static struct symbol_names names_in_store(const char *dir, const struct binary_id *id)
{
	struct symbol_names names = { 0 };
	struct buf path = { 0 };
	struct build_id key;

	if (*dir && binary_id_key(id, &key))
		store_binary_path(&path, dir, &key, STORE_ELF);

	int fd = path.size ? file_open_entry(AT_FDCWD, buf_text(&path)) : -1;
	if (fd >= 0)
		names = symbol_names_of(fd);
	file_close(&fd);
	buf_free(&path);
	return names;
}

/* Whether the build id stands for another build already: that in the store, or else the first that was seen. */
static bool is_id_taken(struct binaries *binaries, const struct reading *reading)
{
	const struct symbol_names own = symbol_names_of(reading->fd);
	struct symbol_names first = own.size ? names_in_store(binaries->store_dir, &reading->id) : own;

	if (!own.size || first.size)
		return symbol_names_clash(own, first);
	pthread_mutex_lock(&binaries->lock);
	if (binaries->first_names.count == FIRST_NAMES_MAX)
		map64_free(&binaries->first_names);

	struct map64_slot *slot = map64_insert(&binaries->first_names,
					       hash_bytes(HASH_START, &reading->id.file, sizeof(reading->id.file)));
	if (slot && !slot->number)
		memcpy(&slot->number, &own, sizeof(own));
	else if (slot)
		memcpy(&first, &slot->number, sizeof(first));
	pthread_mutex_unlock(&binaries->lock);
	return symbol_names_clash(own, first);
}

static uint64_t hash_path(const char *path)
{
	return hash_bytes(HASH_START, path, strlen(path));
}

static void note_id_at(struct binaries *binaries, const char *path)
{
	pthread_mutex_lock(&binaries->lock);
	if (binaries->paths_with_id.count == PATHS_WITH_ID_MAX)
		map64_free(&binaries->paths_with_id);
	map64_insert(&binaries->paths_with_id, hash_path(path));
	pthread_mutex_unlock(&binaries->lock);
}

/* perf takes a mapping without an id for the binary with one that it knows at that path. */
static bool had_id_at(struct binaries *binaries, const char *path)
{
	pthread_mutex_lock(&binaries->lock);
	const bool had_id = map64_find(&binaries->paths_with_id, hash_path(path)) != NULL;
	pthread_mutex_unlock(&binaries->lock);
	return had_id;
}

/*
 * It may hang until the recording has been taken down, so it uses nothing that the config points to. shift_ns leads
 * from CLOCK_MONOTONIC to the records' clock.
 */
static struct reading read_binary(struct binaries *binaries, const struct mapped_binary *binary,
				  const struct mappings_seen *seen, uint64_t shift_ns)
{
	struct reading reading = { .fd = -1,
				   .id = binary->recorded,
				   .valid_until_ns = clock_now_ns(CLOCK_MONOTONIC) + shift_ns };
	struct build_id id = { 0 };

	if (binary->kind != BINARY_FILE) {
		reading.failure = binary->kind == BINARY_VDSO ? build_id_from_own_vdso(&id)
							      : build_id_from_kernel(binary->path, &id);
		reading.id = binary_id_of_build_id(&id);
		reading.is_identified = reading.failure == 0;
		return reading;
	}
	reading.fd = mapped_file_open(&binary->recorded, binary->path, &seen->place);
	reading.failure = reading.fd < 0 ? reading.fd : identify_file(binary, seen, shift_ns, &reading);
	reading.is_identified = reading.failure == 0;
	if (reading.failure) {
		file_close(&reading.fd);
		reading.id = binary->recorded;
	}
	if (reading.id.has_build_id)
		note_id_at(binaries, binary->path);
	if (reading.fd >= 0 && reading.id.has_build_id && !binary->recorded.has_build_id &&
	    is_id_taken(binaries, &reading)) {
		reading.id = binary_id_stamped(reading.fd, &binary->recorded.file);
		reading.id = binary_id_stand_in(&reading.id);
	}
	if (!reading.id.has_build_id && reading.failure != -ENOEXEC &&
	    (had_id_at(binaries, binary->path) || has_rival(binary, &reading))) {
		reading.id = binary_id_stand_in(&reading.id);
		reading.is_identified = true;
	}
	if (reading.fd >= 0)
		reopen_through_mount_copy(&reading.fd, &seen->place, binaries->config.priority);
	return reading;
}

static void begin_io(struct opener *opener)
{
	opener->busy_since_ns = clock_now_ns(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&opener->binaries->lock);
}

static void end_io(struct opener *opener)
{
	pthread_mutex_lock(&opener->binaries->lock);
	opener->busy_since_ns = 0;
}

static void close_file(struct opener *opener, int fd)
{
	begin_io(opener);
	close(fd);
	end_io(opener);
}

/* Returns a descriptor that the binary has not taken, or -1. */
static int open_binary(struct opener *opener, struct mapped_binary *binary)
{
	struct binaries *binaries = opener->binaries;
	const struct mappings_seen seen = binary->seen;
	const uint64_t shift_ns = record_clock_now(binaries->config.clock) - clock_now_ns(CLOCK_MONOTONIC);

	begin_io(opener);
	const struct reading reading = read_binary(binaries, binary, &seen, shift_ns);
	end_io(opener);

	const bool was_read = binary->is_identified && !binary->failure;
	if (!was_read) {
		binary->failure = reading.failure;
		binary->is_identified = reading.is_identified;
		binary->id = reading.id;
		binary->version = reading.version;
		binary->valid_from_ns = reading.valid_from_ns;
		binary->valid_until_ns = reading.valid_until_ns;
	}
	binary->state = BINARY_READ;
	futex_wake(&binary->state, INT32_MAX);
	if (!binaries->stopping)
		resource_warn(&binaries->warning, reading.failure, "a binary", "files lack its build id");
	if (binary->fd >= 0 || reading.fd >= binaries->fd_limit ||
	    memcmp(&reading.version, &binary->version, sizeof(reading.version)) != 0)
		return reading.fd;
	binary->fd = reading.fd;
	return -1;
}

static int open_if_lacking(struct opener *opener, struct mapped_binary *binary)
{
	const bool lacks_file = binary->kind == BINARY_FILE && binary->fd < 0 && binary->failure != -ENOEXEC &&
				binary->failure != -ESTALE;

	return lacks_file ? open_binary(opener, binary) : -1;
}

/* NULL unless the file is still that binary once it has been read. fd is -1 for the vdso. */
static struct unwind_rules *load_rules(const struct binary_id *id, int fd)
{
	struct unwind_rules *rules = NULL;
	size_t size;
	const void *vdso = own_vdso(&size);
	Elf *elf = fd >= 0 ? elf_open(fd) : elf_memory((char *)vdso, size);

	if (elf)
		unwind_rules_create(&rules, unwind_host_arch(), elf, fd, fd < 0);
	elf_end(elf);
	if (fd < 0 || binary_id_confirm(id, fd) == 0)
		return rules;
	unwind_rules_destroy(rules);
	return NULL;
}

/* Returns a descriptor to close, or -1. */
static int read_rules(struct opener *opener, struct mapped_binary *binary)
{
	struct binaries *binaries = opener->binaries;
	const int spare_fd = open_if_lacking(opener, binary), fd = binary->fd >= 0 ? binary->fd : spare_fd;
	const struct binary_id id = binary->id;
	const bool is_read = binary->is_identified && !binary->failure;
	struct unwind_rules *rules = is_read ? rule_store_share(&binaries->rules, &id, NULL) : NULL;

	if (!rules && is_read && (fd >= 0 || binary->kind == BINARY_VDSO) && !rule_store_is_full(&binaries->rules)) {
		begin_io(opener);
		/* This can take long, and a process can cause any amount of it. */
		thread_set_realtime(NULL, false);
		rules = load_rules(&id, fd);
		thread_set_realtime(NULL, binaries->config.priority.prefers_realtime);
		end_io(opener);
		rules = rule_store_share(&binaries->rules, &id, rules);
	}
	/* Release, paired with binaries_find_rules(). */
	atomic_store_explicit(&binary->rules, rules, memory_order_release);
	binary->rules_state = BINARY_READ;
	futex_wake(&binary->rules_state, INT32_MAX);
	return spare_fd;
}

static void report_sampled(struct opener *opener, struct mapped_binary *binary, uint32_t sequence)
{
	const struct symbol_listener *listener = &opener->binaries->config.listener;
	const int spare_fd = open_if_lacking(opener, binary);
	const struct sampled_binary sampled = { binary->kind, binary->is_identified ? binary->id : binary->recorded,
						binary->path, binary->fd >= 0 ? binary->fd : spare_fd,
						binary->seen.place };
	struct build_id key;

	if (listener->on_sampled && !opener->binaries->stopping && binary_id_key(&sampled.id, &key))
		listener->on_sampled(listener->context, &sampled, sequence);
	if (spare_fd >= 0)
		close_file(opener, spare_fd);
}

static void do_job(struct opener *opener, const struct job *job)
{
	const struct symbol_listener *listener = &opener->binaries->config.listener;
	int fd = job->kind == JOB_CLOSE ? (int)job->number : -1;

	if (job->kind == JOB_READ && !opener->binaries->stopping)
		fd = open_binary(opener, job->binary);
	else if (job->kind == JOB_READ_RULES && !opener->binaries->stopping)
		fd = read_rules(opener, job->binary);
	else if (job->kind == JOB_REPORT_SAMPLED && !opener->binaries->stopping)
		report_sampled(opener, job->binary, job->number);
	else if (job->kind == JOB_REPORT_FILE_END && !opener->binaries->stopping)
		listener->on_file_end(listener->context, job->number);
	if (fd >= 0)
		close_file(opener, fd);
}

static void run_opener(void *argument)
{
	struct opener *opener = argument;
	struct binaries *binaries = opener->binaries;

	pthread_mutex_lock(&binaries->lock);
	while (binaries->opener == opener && (binaries->jobs.first || !binaries->stopping)) {
		const uint32_t ticket = doorbell_ticket(&binaries->work);

		if (!binaries->jobs.first) {
			pthread_mutex_unlock(&binaries->lock);
			doorbell_wait(&binaries->work, ticket, TIME_NEVER);
			pthread_mutex_lock(&binaries->lock);
			continue;
		}

		struct job *job = LIST_MEMBER(binaries->jobs.first, struct job, in_queue);
		list_remove(&binaries->jobs, &job->in_queue);
		binaries->taken_ns = clock_now_ns(CLOCK_MONOTONIC);
		if (job->kind == JOB_READ)
			job->binary->begun_ns = binaries->taken_ns;
		do_job(opener, job);
		if (job->binary)
			registry_release(binaries, job->binary);
		free(job);
	}
	opener->has_ended = true;
	doorbell_ring(&binaries->opener_ended);
	pthread_mutex_unlock(&binaries->lock);
}

int opener_start(struct binaries *binaries, struct error *err)
{
	struct opener *opener = calloc(1, sizeof(*opener));

	if (!opener)
		return error_no_memory(err);
	opener->binaries = binaries;
	if (thread_start(&opener->thread, "fastrec-ids", binaries->config.priority, run_opener, opener, err) < 0) {
		free(opener);
		return err->code;
	}
	opener->earlier = binaries->opener;
	binaries->opener = opener;
	return 0;
}

/* Frees those that were left behind and have ended since. Returns how many are left. */
static size_t reap(struct opener **first)
{
	size_t count = 0;

	while (*first) {
		struct opener *opener = *first;

		if (opener->has_ended) {
			*first = opener->earlier;
			thread_join(&opener->thread);
			free(opener);
		} else {
			first = &opener->earlier;
			count++;
		}
	}
	return count;
}

static uint64_t busy_ns(const struct opener *opener)
{
	return opener->busy_since_ns ? clock_now_ns(CLOCK_MONOTONIC) - opener->busy_since_ns : 0;
}

void opener_replace_if_stuck(struct binaries *binaries)
{
	struct error err;

	if (binaries->jobs.first && busy_ns(binaries->opener) > STUCK_NS &&
	    reap(&binaries->opener->earlier) < STUCK_OPENERS_MAX)
		opener_start(binaries, &err);
}

bool opener_add_job(struct binaries *binaries, enum job_kind kind, struct mapped_binary *binary, uint32_t number)
{
	struct job *job = malloc(sizeof(*job));

	if (!job)
		return false;
	*job = (struct job){ .kind = kind, .binary = binary, .number = number };
	list_append(&binaries->jobs, &job->in_queue);
	doorbell_ring(&binaries->work);
	opener_replace_if_stuck(binaries);
	return true;
}

bool opener_stop(struct binaries *binaries)
{
	struct opener *opener = binaries->opener;

	binaries->stopping = true;
	doorbell_ring(&binaries->work);
	while (opener && !opener->has_ended && busy_ns(opener) < LAST_WAIT_NS) {
		const uint32_t ticket = doorbell_ticket(&binaries->opener_ended);

		pthread_mutex_unlock(&binaries->lock);
		doorbell_wait(&binaries->opener_ended, ticket, STUCK_NS);
		pthread_mutex_lock(&binaries->lock);
	}
	return reap(&binaries->opener) == 0;
}
