#include "fastread/export/credentials.h"

#include "fastread/export/span.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define USER "PYROSCOPE_BASIC_AUTH_USER"
#define PASSWORD "PYROSCOPE_BASIC_AUTH_PASSWORD"
#define TOKEN "PYROSCOPE_AUTH_TOKEN"
#define TENANT "PYROSCOPE_TENANT_ID"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

static const struct setting {
	const char *name;
	size_t field;
} settings[] = {
	{ USER, offsetof(struct credentials, user) },
	{ PASSWORD, offsetof(struct credentials, password) },
	{ TOKEN, offsetof(struct credentials, token) },
	{ TENANT, offsetof(struct credentials, tenant) },
};

static struct buf *field_of(struct credentials *credentials, const struct setting *setting)
{
	return (struct buf *)(void *)((char *)credentials + setting->field);
}

void credentials_free(struct credentials *credentials)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		buf_free(field_of(credentials, &settings[i]));
}

static void set(struct credentials *credentials, struct buf *field, struct span value)
{
	if (field == &credentials->token && span_take_prefix(&value, "Bearer "))
		value = span_trim(value);
	buf_truncate(field, 0);
	buf_append(field, value.text, value.length);
}

/* As in a shell, a comment starts at a '#' that follows a blank, outside quotes. */
static struct span without_comment(struct span value)
{
	const struct span trimmed = span_trim(value);
	const bool is_quoted = trimmed.length > 1 && (trimmed.text[0] == '"' || trimmed.text[0] == '\'');
	const char *quote_end = is_quoted ? memchr(trimmed.text + 1, trimmed.text[0], trimmed.length - 1) : NULL;

	for (size_t i = quote_end ? (size_t)(quote_end - trimmed.text) : 1; i < trimmed.length; i++) {
		if (trimmed.text[i] == '#' && isblank((unsigned char)trimmed.text[i - 1]))
			return (struct span){ trimmed.text, i };
	}
	return trimmed;
}

/* Returns false unless the line is NAME=VALUE with one of our names. */
static bool take_setting(struct credentials *out, struct span line)
{
	struct span name, value;

	span_take_prefix(&line, "export ");
	if (!span_split(line, '=', &name, &value))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (span_is(span_trim(name), settings[i].name)) {
			set(out, field_of(out, &settings[i]), span_unquote(without_comment(value)));
			return true;
		}
	}
	return false;
}

/* USER:PASSWORD, or a token. Returns false if it looks like a setting of another name: a token has '=' only at its end.
 */
static bool take_bare_secret(struct credentials *out, struct span line)
{
	struct span user, password, name, value;

	line = span_unquote(line);
	if (span_take_prefix(&line, "Authorization:"))
		line = span_trim(line);

	const bool has_user = span_split(line, ':', &user, &password);
	if (!has_user) {
		while (span_take_suffix(&user, "="))
			continue;
		span_take_prefix(&user, "Bearer ");
		user = span_trim(user);
	}
	if (span_split(user, '=', &name, &value) || span_take_prefix(&name, "PYROSCOPE_") ||
	    (!has_user && memchr(user.text, ' ', user.length)))
		return false;
	if (has_user) {
		set(out, &out->user, span_trim(user));
		set(out, &out->password, span_trim(password));
	} else {
		set(out, &out->token, line);
	}
	return true;
}

static int parse(struct credentials *out, struct span rest, const char *path, struct error *err)
{
	struct span line, other = span_of("");
	size_t known = 0, others = 0;

	if (memchr(rest.text, 0, rest.length))
		return error_set(err, -EINVAL, "%s is not plain text; save it as UTF-8", path);
	span_take_prefix(&rest, BYTE_ORDER_MARK);
	while (rest.length) {
		span_split(rest, '\n', &line, &rest);
		line = span_trim(line);
		if (!line.length || line.text[0] == '#')
			continue;
		if (take_setting(out, line)) {
			known++;
		} else {
			other = line;
			others++;
		}
	}
	if ((others == 1 && !credentials_are_secret(out) && take_bare_secret(out, other)) || known)
		return 0;
	return error_set(err, -EINVAL,
			 "%s has no credentials; write one line with USER:PASSWORD or a token, or set " USER
			 " and " PASSWORD ", " TOKEN " or " TENANT " in it",
			 path);
}

static int read_file(struct credentials *out, const char *path, struct error *err)
{
	char text[CREDENTIALS_MAX_BYTES + 1];
	FILE *file = fopen(path, "re");
	const size_t size = file ? fread(text, 1, sizeof(text), file) : 0;
	const int code = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	/* The message lacks the path, as that may be a secret that was given in its place. */
	if (code)
		return error_set(err, -code, "cannot read the file of --credentials: %s", strerror(code));
	if (size > CREDENTIALS_MAX_BYTES)
		return error_set(err, -EFBIG,
				 "%s has more than %d KiB; give --credentials a file with only those in it", path,
				 (int)(CREDENTIALS_MAX_BYTES / KIB));
	return parse(out, (struct span){ text, size }, path, err);
}

static int check(struct credentials *credentials, const char *source, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const struct buf *field = field_of(credentials, &settings[i]);

		if (field->failed)
			return error_no_memory(err);
		for (size_t at = 0; at < field->size; at++) {
			if (iscntrl(field->data[at]))
				return error_set(err, -EINVAL,
						 "%s in %s has a line break or another control character; remove it",
						 settings[i].name, source);
		}
	}
	if (!credentials->user.size != !credentials->password.size)
		return error_set(err, -EINVAL, "%s has a %s; set both " USER " and " PASSWORD, source,
				 credentials->user.size ? "user without a password" : "password without a user");
	if (credentials->password.size && credentials->token.size)
		return error_set(err, -EINVAL, "%s has both " PASSWORD " and " TOKEN "; keep one", source);
	return 0;
}

int credentials_read(struct credentials *out, const char *path, struct error *err)
{
	*out = (struct credentials){ 0 };
	if (path)
		return read_file(out, path, err) < 0 ? err->code : check(out, path, err);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const char *value = getenv(settings[i].name);

		if (value)
			set(out, field_of(out, &settings[i]), span_unquote(span_of(value)));
	}
	return check(out, "the environment", err);
}

void credentials_redact(const struct credentials *credentials, const char *text, struct buf *out)
{
	const struct buf *secret = credentials->token.size ? &credentials->token : &credentials->password;

	while (*text) {
		size_t hidden = secret->size && strncmp(text, buf_text(secret), secret->size) == 0 ? secret->size : 0;

		if (!hidden && credentials->password.size && strncmp(text, "Basic ", 6) == 0)
			hidden = 6 + strspn(text + 6, BASE64_DIGITS);
		if (hidden)
			buf_printf(out, "(left out)");
		else
			buf_append(out, text, 1);
		text += hidden ? hidden : 1;
	}
}
