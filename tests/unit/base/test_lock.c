#include "base/system/file.h"
#include "base/threads/lock.h"
#include "base/threads/thread.h"

#include <criterion/criterion.h>
#include <unistd.h>

#define PRIORITY_FIELD 18

static void pass_through(void *lock)
{
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
}

/* Unlike sched_getparam(), /proc shows a priority that is inherited. */
static bool runs_in_real_time(void)
{
	struct buf text = { 0 };

	cr_assert_eq(file_read("/proc/thread-self/stat", &text), 0);

	const char *space = strrchr(buf_text(&text), ')');
	for (uint32_t field = 2; space && field < PRIORITY_FIELD; field++)
		space = strchr(space + 1, ' ');

	const bool is_negative = space && space[1] == '-';
	buf_free(&text);
	return is_negative;
}

Test(lock, the_holder_has_the_priority_of_a_real_time_waiter, .timeout = 60)
{
	const struct thread_priority priority = { .realtime = THREAD_LOWEST_REALTIME };
	pthread_mutex_t lock;
	struct thread waiter;
	struct error err;

	if (runs_in_real_time())
		cr_skip_test("needs an ordinary priority to start with");
	lock_init_inheriting(&lock);
	pthread_mutex_lock(&lock);
	if (thread_start(&waiter, "waiter", priority, pass_through, &lock, &err) < 0)
		cr_skip_test("needs a real-time priority");
	while (!runs_in_real_time())
		usleep(1000);
	pthread_mutex_unlock(&lock);
	thread_join(&waiter);
	cr_expect_not(runs_in_real_time());
	pthread_mutex_destroy(&lock);
}
