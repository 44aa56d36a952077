#include "fastrec/run/leftover.h"

#include "base/time/clock.h"
#include "fastrec/options/options.h"

#include <errno.h>

/* A file's time is up to a tick old, and must not give it the stamp of the one before, which a hook may have moved. */
#define TICK_NS (20 * NS_PER_MS)

/* What a file's recorder was asked to do. The note does not say, but the stored command line does. */
struct intent {
	bool always_stamps;
	bool rotates_on_request;
	bool has_file_hook;
};

static int parse_intent(const struct buf *words, struct intent *intent)
{
	struct options options;
	struct buf argv = { 0 };
	struct error err;

	for (const char *at = buf_text(words); at < buf_text(words) + words->size; at += strlen(at) + 1)
		buf_append(&argv, &at, sizeof(at));
	if (!buf_extend(&argv, sizeof(char *))) {
		buf_free(&argv);
		return -ENOMEM;
	}

	/* If another version's flag stops the parser, those before it still count. */
	const int rc = options_parse(&options, (int)(argv.size / sizeof(char *)) - 1, (char *const *)argv.data, &err);
	*intent = (struct intent){
		.always_stamps = options_ask_for_rotation(&options) || options.recorder.output.timestamp_name,
		.rotates_on_request = options.control.given || options.events.overwrite,
		.has_file_hook = options.hooks.on_file != NULL,
	};
	options_free(&options);
	buf_free(&argv);
	return rc == -ENOMEM ? rc : 0;
}

static int read_intent(const struct series *series, struct intent *intent)
{
	struct buf words = { 0 };
	int rc = series_read_command_line(series, 0, &words);

	if (rc == 0)
		rc = parse_intent(&words, intent);
	buf_free(&words);
	return rc == -EBADMSG ? 0 : rc;
}

int leftover_find(const struct series *series, bool rotating, struct leftover *leftover, struct error *err)
{
	struct intent intent = { 0 };
	struct file_note note;
	struct stat entry;
	int rc = series_look_up(series, 0, &entry) ? series_read_note(series, 0, &note) : 0;

	*leftover = (struct leftover){ 0 };
	if (rc == 0 || rc == -EACCES)
		return 0;
	if (rc > 0)
		rc = read_intent(series, &intent);
	if (rc == -ENOMEM)
		return error_no_memory(err);
	if (rc < 0)
		return error_set(err, rc, "cannot read %s: %s; move it away, or name another file with -o",
				 series->place.path, strerror(-rc));

	/* A finished file that should have had a stamp is one whose recorder was killed just before the rename. */
	const bool unfinished = !(note.flags & FILE_NOTE_CLOSED);
	*leftover = (struct leftover){
		.found = intent.always_stamps || note.sequence > 0 ||
			 (unfinished && (rotating || intent.rotates_on_request)),
		.had_hook = intent.has_file_hook,
		.time_ns = ns_from_timespec(entry.st_mtim) + TICK_NS,
		.samples = note.counts.samples,
	};
	return 0;
}
