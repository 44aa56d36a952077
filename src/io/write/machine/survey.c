#include "io/write/machine/survey.h"

#include "base/system/file.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

PRINTF_LIKE(3, 0)
static bool make_path(const struct survey *survey, char path[static PATH_MAX], const char *format, va_list arguments)
{
	const int length = snprintf(path, PATH_MAX, "%s/", survey->root);

	return length < PATH_MAX &&
	       vsnprintf(path + length, (size_t)(PATH_MAX - length), format, arguments) < PATH_MAX - length;
}

const char *survey_text(struct survey *survey, const char *format, ...)
{
	struct buf *text = &survey->text;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	const bool fits = make_path(survey, path, format, arguments);
	va_end(arguments);

	buf_truncate(text, 0);
	if (!fits || file_read(path, text) < 0) {
		survey->out_of_memory |= text->failed;
		return NULL;
	}
	while (text->size && isspace(text->data[text->size - 1]))
		buf_truncate(text, text->size - 1);
	return buf_text(text);
}

DIR *survey_folder(struct survey *survey, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	const bool fits = make_path(survey, path, format, arguments);
	va_end(arguments);
	return fits ? opendir(path) : NULL;
}

int32_t survey_number(const char *text)
{
	return text && *text ? (int32_t)strtol(text, NULL, 10) : -1;
}

bool survey_list(const char *text, struct cpu_set *set)
{
	struct error ignored;

	return text && cpu_set_parse(set, text, &ignored) == 0;
}
