#include "fastrec/hook_text.h"

#include "fastrec/options/options.h"

#include <stdlib.h>

/* Where a hook's text starts. */
struct position {
	int word; /* 0 if there is none */
	size_t offset;
};

static struct position find_last(const struct hook_settings *hooks, int count, char *const *words)
{
	const char *const texts[] = { hooks->on_start, hooks->on_file, hooks->on_end };

	for (int word = count - 1; word > 0; word--) {
		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			const size_t offset = (uintptr_t)texts[i] - (uintptr_t)words[word];

			if (texts[i] && offset <= strlen(words[word]))
				return (struct position){ word, offset };
		}
	}
	return (struct position){ 0 };
}

/*
 * Only the parser knows which words are flags, and it remembers the last use of each. So the last hook is replaced,
 * and the words before it are parsed again, until there is no hook among them. `words` is a copy of argv to cut short.
 */
static int strip(int count, char **words, char **stripped, char *room)
{
	for (;;) {
		struct options options;
		struct error err;
		const int rc = options_parse(&options, count, words, &err);
		const struct position last = find_last(&options.hooks, count, words);

		options_free(&options);
		if (rc < 0 || !last.word)
			return rc;
		stripped[last.word] = room;
		room = mempcpy(room, words[last.word], last.offset);
		room = mempcpy(room, HOOK_TEXT_STAND_IN, sizeof(HOOK_TEXT_STAND_IN));
		count = last.offset ? last.word : last.word - 1;
		words[count] = NULL;
	}
}

char **hook_text_strip(int argc, char *const *argv)
{
	const size_t slots = (size_t)argc + 1, list_bytes = slots * sizeof(*argv);
	size_t text_bytes = 0;

	for (int i = 0; i < argc; i++)
		text_bytes += strcspn(argv[i], "= ") + 1 + sizeof(HOOK_TEXT_STAND_IN);

	char **stripped = malloc(2 * list_bytes + text_bytes);
	if (!stripped)
		return NULL;
	memcpy(stripped, argv, list_bytes);
	memcpy(stripped + slots, argv, list_bytes);
	if (strip(argc, stripped + slots, stripped, (char *)(stripped + 2 * slots)) == 0)
		return stripped;
	free(stripped);
	return NULL;
}

/* The length of "--on-file=" or the like at the start of a word, with any number of dashes; or 0. */
static size_t hook_flag_length(const char *word)
{
	const size_t dashes = strspn(word, "-"), length = strcspn(word, "= ");

	return dashes && strncmp(word + dashes, "on-", strlen("on-")) == 0 && word[length] ? length + 1 : 0;
}

/* A message may quote a word more than once, without its first dash, or only as far as there is room. */
static void strip_quotes(const char *word, size_t flag_length, struct error *err)
{
	const size_t dashes = strspn(word, "-");
	const char *text = word + flag_length, *at = err->text;
	struct buf message = { 0 };

	for (const char *flag; (flag = memmem(at, strlen(at), word + dashes, flag_length - dashes));) {
		const char *quote = flag + flag_length - dashes;
		size_t length = 0;

		while (text[length] && quote[length] == text[length])
			length++;
		buf_printf(&message, "%.*s%s", (int)(quote - at), at, length ? HOOK_TEXT_STAND_IN : "");
		at = quote + length;
	}
	buf_printf(&message, "%s", at);
	if (message.failed)
		error_no_memory(err);
	else
		error_set_kind(err, err->kind, err->code, "%s", buf_text(&message));
	buf_free(&message);
}

void hook_text_strip_error(char *const *argv, struct error *err)
{
	for (; *argv; argv++)
		if (hook_flag_length(*argv))
			strip_quotes(*argv, hook_flag_length(*argv), err);
}
