#include "base/system/file.h"
#include "base/system/memory_limit.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static char root[] = "/tmp/fastrec-cgroup-XXXXXX";

static void make_root(void)
{
	cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void remove_root(void)
{
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(memory_limit, .init = make_root, .fini = remove_root);

static void put(const char *name, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = 0;
		mkdir(path, 0700);
	}

	FILE *file = fopen(path, "we");
	cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

Test(memory_limit, the_lowest_on_the_way_up_counts_in_version_2)
{
	cr_expect_eq(memory_limit_bytes(root), UINT64_MAX);
	put("proc/self/cgroup", "0::/system.slice/a:b.service\n");
	put("sys/fs/cgroup/system.slice/a:b.service/memory.max", "max\n");
	cr_expect_eq(memory_limit_bytes(root), UINT64_MAX);
	put("sys/fs/cgroup/system.slice/memory.max", "5000\n");
	cr_expect_eq(memory_limit_bytes(root), 5000);
	put("sys/fs/cgroup/system.slice/a:b.service/memory.high", "4000\n");
	cr_expect_eq(memory_limit_bytes(root), 4000);
}

Test(memory_limit, a_container_has_its_limit_at_the_mount_in_version_1)
{
	put("proc/self/cgroup", "5:cpu:/other\n4:blkio,memory:/docker/abc\n0::/\n");
	put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n");
	put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
	cr_expect_eq(memory_limit_bytes(root), UINT64_MAX);
	put("sys/fs/cgroup/memory/memory.limit_in_bytes", "33554432\n");
	cr_expect_eq(memory_limit_bytes(root), 32 * MIB);
}
