#include "fastrec/options/hook_text.h"

#include <stdlib.h>

char **hook_text_strip(const struct options *options, int argc, char *const *argv)
{
	const char *const *texts = (const char *const *)options->hook_texts.data;
	const size_t count = options->hook_texts.size / sizeof(*texts), slots = (size_t)argc + 1;
	size_t bytes = slots * sizeof(*argv), taken = 0;

	for (int i = 0; i < argc; i++)
		bytes += strlen(argv[i]) + sizeof(HOOK_TEXT_STAND_IN);

	char **stripped = malloc(bytes);
	if (!stripped)
		return NULL;
	memcpy(stripped, argv, slots * sizeof(*argv));

	char *room = (char *)(stripped + slots);
	for (int i = 0; i < argc && taken < count; i++) {
		/* The text is the whole word, or follows its flag in it. */
		const size_t offset = (uintptr_t)texts[taken] - (uintptr_t)argv[i];

		if (offset >= strlen(argv[i]))
			continue;
		stripped[i] = room;
		room = mempcpy(room, argv[i], offset);
		room = mempcpy(room, HOOK_TEXT_STAND_IN, sizeof(HOOK_TEXT_STAND_IN));
		taken++;
	}
	return stripped;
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
