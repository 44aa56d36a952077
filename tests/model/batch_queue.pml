/*
 * src/io/write/batch_queue.c between the merger (await_marks() and its callers in src/core/merge/batcher.c), two
 * workers and the writer. A doorbell with one sleeper is a flag, as doorbell.pml shows it to be; that of the workers
 * wakes only one of them. A scan of the marks is one step, as no mark is taken back while it runs.
 *
 * No overtaking:   batches are written in order, each encoded once.
 * No reuse:        a slot is filled again only when its batch is written and released.
 * No lost wake-up: a batch with a step is written though nothing follows it.
 * No deadlock:     every thread ends after the close; and the merger does even if the writer is stuck and abandoned.
 *
 * The verify script sets SLOTS, BATCHES and GATHER, the number of batches that makes them urgent: half of the slots in
 * the code, but all of them where there are only two. VARIED adds steps, large batches, exact sizes and a stuck writer.
 */
#define CLAIM_WITHOUT_COMPARE 1
#define MARK_BEFORE_ENCODING 2
#define WRITTEN_LOADED_LATE 3
#define WATCH_WITHOUT_SECOND_LOOK 4
#define URGENT_AFTER_SUBMIT 5
#define FULL_QUEUE_IS_NOT_URGENT 6
#define CLOSE_WAKES_ONE_WORKER 7
#define CLOSED_LOADED_LATE 8
#define SILENT_AFTER_CLOSE 9
#define SILENT_ABANDON 10
#define STEP_IS_NOT_URGENT 11

mtype = { FREE, FILLED, ENCODED };

byte bug;
byte submitted, claimed, written, urgent, marks[SLOTS];
bool watching, closed, abandoned;
mtype contents[SLOTS] = FREE;

/* Whether each bell was rung since its sleeper's ticket. */
bool merger_rung, writer_rung, worker_rung[2];
bool asleep[2];

#define IS_ENCODED(number) (marks[(number) % SLOTS] == (number) + 1)

inline ring_workers() {
	atomic {
		worker_rung[0] = true; worker_rung[1] = true;
		if
		:: asleep[0] -> asleep[0] = false
		:: asleep[1] -> asleep[1] = false
		:: else
		fi
	}
}

#define TELL_MERGER merger_rung = merger_rung || watching

proctype worker(bit me) {
	byte number;
	bool was_closed;

	do
	:: d_step { worker_rung[me] = false; was_closed = closed; number = claimed }
		if
		:: d_step { number < submitted && (claimed == number || bug == CLAIM_WITHOUT_COMPARE) ->
				claimed = number + 1; was_closed = false;
				marks[number % SLOTS] =
					(bug == MARK_BEFORE_ENCODING -> number + 1 : marks[number % SLOTS]) }
			d_step { assert(contents[number % SLOTS] == FILLED);
				contents[number % SLOTS] = ENCODED; marks[number % SLOTS] = number + 1 }
			atomic {
				TELL_MERGER;
				if
				:: VARIED -> writer_rung = true /* it is large */
				:: writer_rung = writer_rung || number < urgent || (closed && bug != SILENT_AFTER_CLOSE)
				fi;
				number = 0
			}
		:: d_step { number < submitted && claimed != number -> number = 0; was_closed = false }
		:: atomic { number >= submitted && was_closed -> number = 0; break }
		:: d_step { number >= submitted && !was_closed -> number = 0 }
			if
			:: closed && bug == CLOSED_LOADED_LATE -> break
			:: atomic { !closed || bug != CLOSED_LOADED_LATE -> asleep[me] = !worker_rung[me]; !asleep[me] }
			fi
		fi
	od;
	if
	:: bug != CLOSE_WAKES_ONE_WORKER -> ring_workers()
	:: else
	fi
}

proctype writer() {
	byte count;
	bool is_over;

	do
	:: d_step { writer_rung = false; is_over = closed && written == submitted }
		d_step {
			do
			:: count < SLOTS && IS_ENCODED(written + count) ->
				assert(contents[(written + count) % SLOTS] == ENCODED); count++
			:: else -> break
			od;
			skip
		}
		if
		:: atomic { count ->
			/* A step ends the write early. */
			if :: VARIED -> count = 1 :: skip fi;
			do
			:: count -> contents[written % SLOTS] = FREE; written++; count--
			:: else -> break
			od }
			TELL_MERGER
		:: d_step { VARIED && count -> abandoned = true; count = 0 }
			merger_rung = merger_rung || bug != SILENT_ABANDON;
			break
		:: !count && is_over -> break
		:: !count && !is_over && writer_rung
		fi
	od
}

inline await_marks(encoded, wanted) {
	do
	:: d_step { merger_rung = false; is_written = written >= (wanted) }
		d_step {
			do
			:: IS_ENCODED(released) -> released++
			:: else -> break
			od;
			skip
		}
		atomic {
			is_written = is_written || (bug == WRITTEN_LOADED_LATE && written >= (wanted));
			if
			:: released >= (encoded) && (is_written || abandoned) -> break
			:: else -> is_written = false
			fi
		}
		if
		:: d_step { !watching -> watching = true }
			bug != WATCH_WITHOUT_SECOND_LOOK || merger_rung
		:: watching && merger_rung
		fi
	od;
	atomic { watching = false; merger_rung = false }
}

#define IS_PRESSING ((has_step && bug != STEP_IS_NOT_URGENT) || \
	(number + 1 >= urgent + GATHER && bug != FULL_QUEUE_IS_NOT_URGENT))

proctype merger() {
	byte number, released;
	bool is_written, has_step;

	do
	:: number < BATCHES ->
		await_marks(0, number + 1 - SLOTS);
		atomic {
			if
			:: is_written -> is_written = false
			:: else -> break
			fi;
			assert(contents[number % SLOTS] == FREE && released + SLOTS > number);
			contents[number % SLOTS] = FILLED;
			if :: VARIED -> has_step = true :: skip fi;
			urgent = (IS_PRESSING && bug != URGENT_AFTER_SUBMIT -> number + 1 : urgent)
		}
		submitted++;
		atomic { ring_workers(); number++ }
		if
		:: d_step { bug == URGENT_AFTER_SUBMIT -> urgent = number; has_step = false }
		:: d_step { bug != URGENT_AFTER_SUBMIT -> has_step = false }
		/* Nothing more comes until all is quiet. */
		:: has_step && bug != URGENT_AFTER_SUBMIT -> atomic { timeout ->
			assert(written == submitted || abandoned); has_step = false }
		/* batcher_sizes(), when they must be exact. */
		:: d_step { VARIED && bug != URGENT_AFTER_SUBMIT -> has_step = false }
			await_marks(submitted, 0)
		fi
	:: else -> break
	od;
	closed = true;
	ring_workers();
	writer_rung = true;
	await_marks(0, submitted)
}

init {
	atomic {
		c_code { now.bug = (unsigned char)atoi(getenv("BUG")); };
		run merger(); run worker(0); run worker(1); run writer()
	}
}
