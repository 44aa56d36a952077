#include "symbol/identities.h"

#include "base/system/file.h"
#include "symbol/binary.h"
#include "symbol/line_reader.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#define MAX_ANSWERS 16 /* that are looked at for one mapping */
#define MAX_BYTES (128 * MIB)

struct answer {
	uint64_t mapping, since_ns;
	size_t previous;       /* the number of the one before it for this mapping, or 0 */
	const struct dso *dso; /* if it was noted */
	struct build_id id;    /* if it was read */
};

void identities_free(struct identities *identities)
{
	buf_free(&identities->answers);
	map64_free(&identities->newest);
}

/* Two builds of a module have one path and no inode. */
static uint64_t hash_of(const struct task_mapping *mapping)
{
	const union mapped_file_id *file = &mapping->file;
	const bool is_in_kernel = mapping->start >> 63;
	const uint64_t words[] = { htole64((uint64_t)file->major << 32 | file->minor), htole64(file->inode),
				   htole64(file->generation), htole64(is_in_kernel ? mapping->start : 0) };

	return XXH3_64bits_withSeed(mapping->path, strlen(mapping->path), XXH3_64bits(words, sizeof(words)));
}

static struct answer *answer_at(const struct identities *identities, size_t number)
{
	return number ? (struct answer *)(void *)identities->answers.data + number - 1 : NULL;
}

static struct answer *newest_answer(const struct identities *identities, uint64_t mapping)
{
	const struct map64_slot *slot = map64_find(&identities->newest, mapping);

	return answer_at(identities, slot ? slot->number : 0);
}

static void add(struct identities *identities, struct answer answer)
{
	struct map64_slot *slot = map64_insert(&identities->newest, answer.mapping);

	answer.previous = slot ? slot->number : 0;
	buf_append(&identities->answers, &answer, sizeof(answer));
	if (slot && !identities->answers.failed)
		slot->number = identities->answers.size / sizeof(answer);
	else
		identities->failed = true;
}

void identities_note(struct identities *identities, const struct task_mapping *mapping, uint64_t time_ns,
		     const struct dso *dso)
{
	const uint64_t hash = hash_of(mapping);
	struct answer *answer = newest_answer(identities, hash);

	while (answer && answer->dso != dso)
		answer = answer_at(identities, answer->previous);
	if (answer)
		answer->since_ns = min_u64(answer->since_ns, time_ns);
	else
		add(identities, (struct answer){ .mapping = hash, .since_ns = time_ns, .dso = dso });
}

void identities_write(const struct identities *identities, struct buf *out)
{
	char text[STORE_KEY_BYTES];

	for (size_t number = 1; number <= identities->answers.size / sizeof(struct answer); number++) {
		const struct answer *answer = answer_at(identities, number);
		const struct build_id *id = answer->dso->binary ? &answer->dso->binary->key : &answer->dso->id;

		buf_printf(out, "%016" PRIx64 " %" PRIu64 " %s\n", answer->mapping, answer->since_ns,
			   id->size ? store_key_text(id, text) : "-");
	}
	out->failed |= identities->failed;
}

static int take_line(void *context, const char *line)
{
	struct answer answer = { 0 };
	char *at;

	answer.mapping = strtoull(line, &at, 16);
	answer.since_ns = strtoull(at, &at, 10);
	at += strspn(at, " ");

	const size_t digits = strspn(at, "0123456789abcdef");
	answer.id.size = (uint8_t)min_u64(digits / 2, BUILD_ID_MAX_BYTES);
	for (size_t i = 0; i < answer.id.size; i++)
		answer.id.bytes[i] = (uint8_t)strtoul((const char[]){ at[2 * i], at[2 * i + 1], 0 }, NULL, 16);
	add(context, answer);
	return 0;
}

void identities_read(struct identities *identities, const struct recording *recording)
{
	const struct pack *pack = recording->pack;
	struct buf path = { 0 };
	struct error err;

	buf_printf(&path, PACK_IDENTITIES "/%s", recording->member->path);

	struct pack_member *member = pack_find(pack, buf_text(&path));
	int fd = pack_extract(pack, member);
	const int rc = fd < 0 ? 0 : read_lines(fd, MAX_BYTES, take_line, identities);
	if (rc < 0) {
		error_set(&err, rc, "cannot read %s: %s", member->label,
			  rc == -EFBIG ? "it is larger than the limit of 128 MiB" : strerror(-rc));
		pack->on_error(pack->context, &err);
	}
	identities->failed |= path.failed;
	file_close(&fd);
	buf_free(&path);
}

const struct build_id *identities_find(const struct identities *identities, const struct task_mapping *mapping,
				       uint64_t time_ns)
{
	const struct answer *answer = newest_answer(identities, hash_of(mapping)), *best = NULL, *first = answer;

	for (size_t i = 0; answer && i < MAX_ANSWERS; i++, answer = answer_at(identities, answer->previous)) {
		if (answer->since_ns <= time_ns && (!best || answer->since_ns > best->since_ns))
			best = answer;
		if (answer->since_ns < first->since_ns)
			first = answer;
	}
	/* A mapping without a time was noted at its first sample. */
	if (!best)
		best = first;
	return best && best->id.size ? &best->id : NULL;
}
