/*
 * A lane's memory, from src/sort/lane.c through src/core/merge/batcher.c and back: the producer fills segments, the
 * merger pops references into batches, the batches are encoded in any order, and only then are the segments released.
 * A thread that waits here blocks on its condition; pipeline.pml and batch_queue.pml have the wake-ups.
 *
 * No reuse:    a record is still in its place when its batch is encoded.
 * In order:    the merger pops each record once, in the order of appending.
 * No deadlock: every record is encoded, though the lane holds fewer.
 */
#define SEGMENTS 3
#define ENTRIES 2 /* in a segment */
#define STRIDE (ENTRIES + 1) /* in place of LANE_SEGMENT_BYTES, in `published` */
#define BATCHES 2
#define PULL 2

#define PUBLISH_BEFORE_FILL 1
#define RELEASE_ON_POP 2
#define NOTE_BEFORE_TAKE 3
#define RELEASE_UNDER_OPEN_BATCH 4
#define RELEASE_OUT_OF_ORDER 5
#define OPEN_BATCH_IS_KEPT 6

byte bug;

/* Records are numbered from 1, and the memory holds their numbers. */
byte memory[SEGMENTS * ENTRIES], entries[SEGMENTS], next[SEGMENTS], returned[SEGMENTS];
byte published, released;

/* For each place in the memory, the record that a batch expects there, and that batch's slot. */
byte expected[SEGMENTS * ENTRIES], slot_of[SEGMENTS * ENTRIES];
bool waiting[BATCHES]; /* submitted and not yet encoded */

inline open_segment() {
	d_step {
		do
		:: collected < released -> spare[spare_count] = returned[collected % SEGMENTS]; spare_count++;
			collected++
		:: else -> break
		od;
		spare_count--;
		entries[segment] = written; next[segment] = spare[spare_count];
		segment = spare[spare_count]; spare[spare_count] = 0; written = 0; opened++
	}
}

proctype producer() {
	byte record = 1, segment, written, opened, collected, spare[SEGMENTS], spare_count = 2;

	d_step { spare[0] = 2; spare[1] = 1 }
	do
	:: atomic { record <= RECORDS && written < ENTRIES -> written++;
		published = (bug == PUBLISH_BEFORE_FILL -> opened * STRIDE + written : published) }
	   d_step { memory[segment * ENTRIES + written - 1] = record; record++ }
	   published = opened * STRIDE + written
	:: atomic { record <= RECORDS && written == ENTRIES && (spare_count || collected < released) -> open_segment() }
	   if :: published = opened * STRIDE :: skip fi
	/* lane_rewind() */
	:: atomic { record <= RECORDS && written && released == opened -> open_segment() }
	:: record > RECORDS -> break
	od
}

proctype worker(byte slot) {
	byte place;
end:	do
	:: d_step { waiting[slot] ->
		for (place : 0 .. SEGMENTS * ENTRIES - 1) {
			if
			:: expected[place] && slot_of[place] == slot ->
				assert(memory[place] == expected[place]); expected[place] = 0; slot_of[place] = 0
			:: else
			fi
		}
		place = 0; waiting[slot] = false }
	od
}

#define RELEASE_UP_TO(count) released = (released < (count) -> (count) : released)
#define MAY_RELEASE (in_flight && !waiting[oldest])

inline release_encoded() {
	d_step {
		do
		:: MAY_RELEASE -> RELEASE_UP_TO(rows[oldest]); rows[oldest] = 0; oldest = (oldest + 1) % BATCHES;
			in_flight--
		:: else -> break
		od;
		if
		:: bug == RELEASE_OUT_OF_ORDER && in_flight == 2 && !waiting[1 - oldest] ->
			RELEASE_UP_TO(rows[1 - oldest])
		:: !in_flight && (!is_open || bug == RELEASE_UNDER_OPEN_BATCH) -> RELEASE_UP_TO(noted)
		:: else
		fi
	}
}

#define OPEN_SLOT ((oldest + in_flight) % BATCHES)

inline submit() {
	d_step { rows[OPEN_SLOT] = noted; waiting[OPEN_SLOT] = true; in_flight++; is_open = false }
}

/* lane_refill() and lane_pop(). */
inline pull_one() {
	d_step {
		seen = published;
		do
		:: finished < seen / STRIDE && popped == entries[segment] ->
			returned[finished % SEGMENTS] = segment; finished++; segment = next[segment]; popped = 0
		:: else -> break
		od;
		is_dry = finished == seen / STRIDE && popped == seen % STRIDE;
		if
		:: !is_dry -> places[count] = segment * ENTRIES + popped; popped++; count++; seen = 0;
			assert(memory[places[count - 1]] == taken + count)
		:: else
		fi
	}
}

proctype merger() {
	byte segment, popped, finished, seen, taken, count, places[PULL];
	byte noted, rows[BATCHES], oldest, in_flight;
	bool is_open, is_dry;

	do
	:: taken < RECORDS ->
		pull_one();
		if :: count -> pull_one() :: skip fi;
		noted = (bug == NOTE_BEFORE_TAKE -> finished : noted);
		do
		:: atomic { count && !is_open && (in_flight < BATCHES || MAY_RELEASE) -> release_encoded();
			is_open = true }
		:: atomic { count && is_open ->
			assert(!expected[places[0]]);
			taken++; expected[places[0]] = taken; slot_of[places[0]] = OPEN_SLOT;
			places[0] = places[1]; places[1] = 0; count--;
			if :: submit() :: skip fi }
		:: !count -> break
		od;
		atomic { noted = finished; RELEASE_UP_TO((bug == RELEASE_ON_POP -> finished : 0)); release_encoded() }
		atomic {
			if
			:: !is_dry || taken == RECORDS || published != seen || MAY_RELEASE
			:: is_open && !in_flight && bug != OPEN_BATCH_IS_KEPT -> submit() /* wants_submit */
			fi;
			is_dry = false; seen = 0
		}
	:: else -> break
	od;
	if :: is_open -> submit() :: else fi
}

init {
	atomic {
		c_code { now.bug = (unsigned char)atoi(getenv("BUG")); };
		run producer(); run merger(); run worker(0); run worker(1)
	}
}
