#include "symbol/store/warnings.h"

#include "base/system/resource_error.h"
#include "base/text/units.h"

#define ELSEWHERE "name another folder with --buildid-dir, or give -N to keep no binaries"

enum cause {
	CAUSE_FOLDER,
	CAUSE_CAP,
	CAUSE_SIZE,
	CAUSE_OVERWRITTEN,
	CAUSE_QUEUE,
	CAUSE_HANG,
};

static enum note_level level_of(struct store_warnings *warnings, enum cause cause)
{
	const bool is_first = !(warnings->given & 1U << cause);

	warnings->given |= 1U << cause;
	return is_first ? NOTE_WARNING : NOTE_DETAIL;
}

static void warn_of_folder(struct store_warnings *warnings, int code)
{
	const char *cause = strerror(-code), *remedy = ELSEWHERE;

	if (code == -EPERM) {
		cause = "another user owns it or can write to it";
		remedy = warnings->is_in_home ? "under sudo add -H; otherwise make it private, " ELSEWHERE
					      : "make it private, " ELSEWHERE;
	} else if (code == -ELOOP) {
		cause = "it is reached through a link that cannot be trusted";
	} else if (code == -ENOSPC || code == -EDQUOT) {
		cause = "its file system is nearly full";
		remedy = "free some space, " ELSEWHERE;
	} else if (code == -EFBIG) {
		cause = "one is larger than this process may write";
		remedy = "raise `ulimit -f`, or give -N to keep no binaries";
	} else if (code == -EMFILE) {
		remedy = "raise `ulimit -n`";
	}
	notify(&warnings->notifier, level_of(warnings, CAUSE_FOLDER),
	       "cannot keep binaries in %s: %s, so their names are lost if they are replaced; %s", warnings->dir, cause,
	       remedy);
}

static void warn_of_cap(struct store_warnings *warnings, const char *what)
{
	struct buf share = { 0 };

	units_format_size(&share, warnings->share_bytes);
	notify(&warnings->notifier, level_of(warnings, CAUSE_CAP),
	       "%s is not kept in %s, which may take %s of --switch-max-bytes at most; raise that, or give -N to "
	       "keep no binaries",
	       what, warnings->dir, buf_text(&share));
	buf_free(&share);
}

void store_warn(struct store_warnings *warnings, int code, const char *what)
{
	const struct notifier *notifier = &warnings->notifier;

	if (code == -ENODATA)
		notify(notifier, NOTE_DETAIL, "%s is not kept, as it cannot be read", what);
	else if (code == -ENOBUFS)
		warn_of_cap(warnings, what);
	else if (code == -E2BIG)
		notify(notifier, level_of(warnings, CAUSE_SIZE),
		       "%s is not kept whole in %s, which takes no file above 4 GiB; keep a copy yourself", what,
		       warnings->dir);
	else if (code == -ESTALE)
		notify(notifier, level_of(warnings, CAUSE_OVERWRITTEN),
		       "%s was overwritten before it could be kept; replace a binary by renaming another over it",
		       what);
	else if (code == -EAGAIN)
		notify(notifier, level_of(warnings, CAUSE_QUEUE),
		       "some binaries are not kept, as too many waited for %s; raise `ulimit -n`, or name a faster "
		       "folder with --buildid-dir",
		       warnings->dir);
	else if (code == -EINPROGRESS)
		notify(notifier, level_of(warnings, CAUSE_HANG),
		       "%s is not kept whole in %s for now, as a file system does not answer; check its own, and "
		       "that of its debug file",
		       what, warnings->dir);
	else if (code < 0 && code != -ECANCELED)
		warn_of_folder(warnings, code);
}
