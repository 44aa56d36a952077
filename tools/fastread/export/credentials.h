/*
 * credentials.h - who `push` says that it is, from the environment or a file. No error quotes any part of either.
 */
#ifndef FASTREAD_EXPORT_CREDENTIALS_H
#define FASTREAD_EXPORT_CREDENTIALS_H

#include "base/container/buf.h"
#include "base/error.h"

#define CREDENTIALS_MAX_BYTES (64 * KIB)

/* Each is empty if absent, and has no control characters. There is a user with a password, a token, or neither. */
struct credentials {
	struct buf user, password, token, tenant;
};

/* From the file, or if path is NULL the environment. Returns 0 or a negative errno; credentials_free() must follow. */
int credentials_read(struct credentials *out, const char *path, struct error *err);
void credentials_free(struct credentials *credentials);

static inline bool credentials_are_secret(const struct credentials *credentials)
{
	return credentials->password.size || credentials->token.size;
}

/* Appends what a server said, without the secrets that it may have repeated. */
void credentials_redact(const struct credentials *credentials, const char *text, struct buf *out);

#endif
