#include "fastread/export/push_settings.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "fastread/export/span.h"

#include <errno.h>

#define DEFAULT_TIMEOUT_NS (30 * NS_PER_S)
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

#define MISUSE(...) error_set_kind(err, ERROR_USAGE, -EINVAL, __VA_ARGS__)

void push_settings_free(struct push_settings *settings)
{
	dictionary_free(&settings->texts);
}

/* "" if out of memory. */
static const char *keep(struct push_settings *settings, struct span span)
{
	const struct dictionary_entry *entry = dictionary_add(&settings->texts, span.text, span.length);

	return entry ? entry->key : "";
}

/* Until it has passed, the URL may have a secret in it, so no error quotes it. */
static int take_url(struct push_settings *settings, const char *text, struct error *err)
{
	struct span url = span_unquote(span_of(text)), rest = url;
	struct buf endpoint = { 0 };

	if (strchr(text, '@'))
		return MISUSE("the URL has a user or a password in it, where `ps` shows them to everyone; "
			      "put USER:PASSWORD in a file, and name that with --credentials");
	if (!span_take_prefix(&rest, "http://") && !span_take_prefix(&rest, "https://"))
		return MISUSE("push needs the server's URL before any file, with http:// or https://, "
			      "such as http://localhost:4040");
	if (strpbrk(text, "?#"))
		return MISUSE("the URL has a '?' or '#' part; give only the server's address, and labels with --label");
	while (span_take_suffix(&rest, "/"))
		continue;
	if (!span_take_suffix(&rest, PYROSCOPE_PATH))
		span_take_suffix(&rest, "/ingest");
	if (!rest.length || rest.text[0] == '/')
		return MISUSE("the URL has no host; write it like http://localhost:4040");
	url.length = (size_t)(rest.text - url.text) + rest.length;
	settings->server = keep(settings, url);
	buf_printf(&endpoint, "%s" PYROSCOPE_PATH, settings->server);
	settings->endpoint = keep(settings, span_of(buf_text(&endpoint)));
	settings->texts.failed |= endpoint.failed;
	buf_free(&endpoint);
	return 0;
}

/* Then escaping changes nothing but its backslashes. */
static bool is_printable(struct span value)
{
	struct buf escaped = { 0 };
	size_t expected = value.length;

	for (size_t i = 0; i < value.length; i++)
		expected += value.text[i] == '\\';
	escape_terminal_bytes(&escaped, value.text, value.length);

	const bool is_same = escaped.failed || escaped.size == expected;
	buf_free(&escaped);
	return is_same;
}

static int take_value(struct push_settings *settings, const char *name, struct span value, const char **out,
		      struct error *err)
{
	value = span_unquote(value);
	if (!value.length)
		return MISUSE("the label %s has no value; give it one, or leave it out", name);
	if (value.length > PYROSCOPE_MAX_LABEL_VALUE_BYTES)
		return MISUSE("a label's value may have %d bytes, and that of %s has %zu; shorten it",
			      PYROSCOPE_MAX_LABEL_VALUE_BYTES, name, value.length);
	if (!is_printable(value))
		return MISUSE("the label %s has a value that is not printable UTF-8; give it another", name);

	const char *kept = keep(settings, value);
	if (*out && *out != kept)
		return MISUSE("the label %s has two values; give one", name);
	*out = kept;
	return 0;
}

/* NULL if there are too many. */
static const char **place_of(struct push_settings *settings, const char *name)
{
	if (strcmp(name, "host") == 0)
		return &settings->host;
	if (strcmp(name, "service_name") == 0)
		return &settings->service;
	for (size_t i = 0; i < settings->label_count; i++) {
		if (settings->labels[i].name == name)
			return &settings->labels[i].value;
	}
	if (settings->label_count == PYROSCOPE_MAX_LABELS)
		return NULL;
	settings->labels[settings->label_count].name = name;
	return &settings->labels[settings->label_count++].value;
}

static int take_label(struct push_settings *settings, const char *text, struct error *err)
{
	struct span before, value;

	if (!span_split(span_of(text), '=', &before, &value))
		return MISUSE("--label needs NAME=VALUE, such as region=eu, and '%s' has no '='", text);

	const char *name = keep(settings, span_trim(before));
	if (strlen(name) > PYROSCOPE_MAX_LABEL_NAME_BYTES)
		return MISUSE("a label's name may have %d bytes, and one has %zu; shorten it",
			      PYROSCOPE_MAX_LABEL_NAME_BYTES, strlen(name));
	if (!*name || name[strspn(name, NAME_CHARACTERS)] || isdigit((unsigned char)*name) ||
	    strncmp(name, "__", 2) == 0)
		return MISUSE("'%s' cannot name a label; use letters, digits and '_', and start with neither a digit "
			      "nor '__'",
			      name);

	const char **place = place_of(settings, name);
	if (!place)
		return MISUSE("there are more than %d labels; leave some out", PYROSCOPE_MAX_LABELS);
	return take_value(settings, name, value, place, err);
}

static int take_timeout(struct push_settings *settings, const char *text, struct error *err)
{
	struct error why;

	if (units_parse_time(text, NS_PER_S, &settings->timeout_ns, &why) < 0)
		return MISUSE("--timeout: %s", why.text);
	return settings->timeout_ns ? 0 : MISUSE("--timeout cannot be 0; give a time such as 30s");
}

int push_settings_parse(struct push_settings *out, const struct read_options *options, struct error *err)
{
	*out = (struct push_settings){ .timeout_ns = DEFAULT_TIMEOUT_NS };

	int rc = take_url(out, options->url, err);
	if (rc == 0 && options->service)
		rc = take_value(out, "service_name", span_of(options->service), &out->service, err);
	for (size_t i = 0; rc == 0 && i < options->labels.count; i++)
		rc = take_label(out, options->labels.list[i], err);
	if (rc == 0 && options->timeout)
		rc = take_timeout(out, options->timeout, err);
	return out->texts.failed ? error_no_memory(err) : rc;
}
