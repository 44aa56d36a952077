/*
 * The protocol between the kernel, the readers, the merger and the caller: reader.c and drain.c in src/core/ring, and
 * horizon.c, merger.c and batcher_tend() in src/core/merge, with the accesses to lanes and rings as steps of their own.
 * A lane is its counts, and one batch at most is with a worker; lane.pml and batch_queue.pml have those two in full.
 * Memory is sequentially consistent, and the doorbell is a flag, as doorbell.pml shows it to be.
 *
 * No overtaking:   no record comes out older than a horizon that the merger has already passed.
 * No lost wake-up: the merger's periodic timers are left out, so a lost wake-up ends in a deadlock.
 * No deadlock:     the caller gets its rotation, stops, and finds that every record came out.
 *
 * The verify script sets CPUS, RECORDS (on each CPU), TICKS and WITH, and may plant a bug through the environment.
 */
#define ROTATION 1
#define REMOTE_READER 2
#define DEFERRED_RELEASE 4 /* without it, a record is released in the round that pops it */
#define PATIENCE 8 /* the merger may wait out the slack of an empty ring, in place of asking */
#define HAS(feature) (((WITH) & (feature)) != 0)

#define SLACK 4 /* READER_SLACK_NS */
#define NEVER 255
#define DRAINED 254
#define LANE_RECORDS 1

#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define MAX(a, b) ((a) > (b) -> (a) : (b))

#define WATERMARK_AFTER_QUEUE 1
#define TAIL_BEFORE_PUBLISH 2
#define WATERMARK_BEFORE_RECORDS 3
#define NO_SLACK 4
#define TICKET_AFTER_LOOK 5
#define ROOM_WITHOUT_SIGNAL 6
#define SILENT_ANSWER 7
#define FULL_LANE_STOPS_TIME 8
#define END_WITH_FULL_LANE 9
#define UNWATCHED_BATCH 10
#define WATCH_WITHOUT_SECOND_LOOK 11
#define OPEN_BATCH_IS_KEPT 12
#define IDLE_RING_WITHOUT_TIMER 13

/* There are one or two. Spelling both out, in place of a loop, keeps the number of states down. */
#if CPUS == 1
#define EACH_CPU(step) step(0)
#else
#define EACH_CPU(step) step(0); step(1)
#endif
#define LAST (CPUS - 1)

typedef Cpu {
	/* The ring and the lane both count records, so one array holds their times. */
	byte times[RECORDS];
	byte head, tail;
	bool writing; /* the kernel has stamped times[head] */
	byte published, popped, submitted, released, watermark;
	byte requested;
	bool ending, needs_room, waker;
	bool stalled; /* what needs_room says, but only the reader changes it */
}

Cpu cpus[CPUS];
byte bug;
byte clock = SLACK;
byte cut = NEVER, stop = NEVER;
bool rung; /* since the merger took its ticket */
bool finished;
bool encoding, watching;

/* The design's one assumption: a record is in its ring less than SLACK after it was stamped. */
#define ALLOWS(cpu, time) (!cpus[cpu].writing || (time) <= cpus[cpu].times[cpus[cpu].head] + SLACK)
#define CLOCK_MAY_REACH(time) (ALLOWS(0, time) && ALLOWS(LAST, time))

/* Apart from these jumps, time passes with each record and when a reader sleeps. */
proctype time_passes() {
	byte ticks;
end:	do
	:: d_step { ticks < TICKS && stop == NEVER && CLOCK_MAY_REACH(clock + SLACK + 2) ->
		clock = clock + SLACK + 2; ticks++ }
	od
}

#define me cpus[cpu]

proctype kernel(byte cpu) {
end:	do
	:: d_step { stop == NEVER && me.head < RECORDS && CLOCK_MAY_REACH(clock + 2) ->
		me.times[me.head] = clock; me.writing = true; clock = clock + 2 }
	   /* Only some records pass a wake-up mark. */
	   atomic { me.writing = false; me.head++; if :: me.waker = true :: skip fi }
	od
}

/* The three stores of a pass, in the order that is right unless a bug says otherwise. */
inline store(step) {
	d_step {
		if
		:: step == 1 && bug == TAIL_BEFORE_PUBLISH -> me.tail = moved
		:: step == 1 && bug == WATERMARK_BEFORE_RECORDS -> me.watermark = promise
		:: step == 1 && bug != TAIL_BEFORE_PUBLISH && bug != WATERMARK_BEFORE_RECORDS -> me.published = moved
		:: step == 2 -> me.published = moved; me.watermark = promise
		:: step == 3 -> me.tail = moved; moved = 0
		fi
	}
}

#define WAITS_FOR_ROOM (blocked && (promise < complete || bug == FULL_LANE_STOPS_TIME))

proctype reader(byte cpu) {
	byte requested, complete, promise, moved, answered, deadline;
	bool ending, news, blocked;

	do
	:: d_step { me.watermark != NEVER -> requested = me.requested; ending = me.ending; complete = clock }
		atomic {
			if
			:: !me.writing /* it finds itself on its own CPU */
			:: HAS(REMOTE_READER) -> deadline = (bug == NO_SLACK -> 0 : SLACK);
				complete = complete - deadline
			fi;
			complete = (ending && complete >= stop -> DRAINED : complete)
		}
		atomic {
			/* A reader on another CPU may hold back records that are newer than `complete`. */
			moved = me.head;
			do
			:: deadline && moved > me.tail && me.times[moved - 1] >= complete -> moved--
			:: break
			od;
			blocked = moved > me.released + LANE_RECORDS;
			moved = MIN(moved, me.released + LANE_RECORDS);
			promise = MAX(me.watermark, (blocked -> MIN(complete, me.times[moved] + 1) : complete));
			promise = (bug == END_WITH_FULL_LANE && complete == DRAINED -> DRAINED : promise);
			news = moved > me.published || blocked || promise == DRAINED;
			if
			:: answered < requested && requested <= promise ->
				answered = requested; news = news || bug != SILENT_ANSWER
			:: else
			fi;
			if
			:: !WAITS_FOR_ROOM && promise < requested -> deadline = deadline + requested
			:: !WAITS_FOR_ROOM && promise >= requested && ending && promise != DRAINED ->
				deadline = deadline + stop
			:: else -> deadline = NEVER
			fi;
			requested = 0; complete = 0; ending = false
		}
		store(1);
		store(2);
		store(3);
		d_step { me.needs_room = blocked; me.stalled = blocked; blocked = false }
		d_step { me.watermark = (promise == DRAINED -> NEVER : me.watermark); promise = 0;
			rung = rung || news; news = false }
		atomic {
			if
			:: me.watermark == NEVER -> answered = 0
			:: me.waker -> me.waker = false
			:: deadline != NEVER && CLOCK_MAY_REACH(deadline) -> clock = MAX(clock, deadline)
			fi;
			deadline = 0
		}
	:: me.watermark == NEVER -> break
	od
}

/* An empty ring is complete up to SLACK ago. */
inline look(n) {
	d_step { complete[n] = MAX(complete[n], cpus[n].watermark) }
	d_step { head = (complete[n] < time - SLACK -> cpus[n].head : NEVER) }
	d_step { complete[n] = (cpus[n].tail >= head -> time - SLACK : complete[n]); head = 0 }
}

inline peek(n) {
	peeked[n] = cpus[n].published
}

/* The order within a round involves nothing shared, so it is enough to hold each record to the last horizon. */
inline merge(n) {
	atomic {
		do
		:: cpus[n].popped < peeked[n] && cpus[n].times[cpus[n].popped] < MIN(complete[0], complete[LAST]) ->
			/* A full lane promises one past the time of the record that waits. */
			assert(cpus[n].times[cpus[n].popped] + 1 >= reached);
			cpus[n].popped++;
			cpus[n].submitted = (HAS(DEFERRED_RELEASE) -> cpus[n].submitted : cpus[n].popped)
		:: else -> peeked[n] = 0; break
		od
	}
}

/* A request and the signal that follows it are one step here. */
inline request_end(n) {
	cpus[n].ending = true; cpus[n].waker = true; asked[n] = 0
}

/* pursue(). Unless it is urgent, an empty ring is not asked, but looked at again once the slack has passed. */
inline request(n) {
	if
	:: complete[n] < goal && complete[n] >= asked[n] -> asked[n] = goal; cpus[n].requested = goal;
		cpus[n].waker = true
	:: HAS(PATIENCE) && complete[n] < goal && complete[n] >= asked[n] && cut == NEVER &&
		cpus[n].tail == cpus[n].head ->
		again = (bug == IDLE_RING_WITHOUT_TIMER -> NEVER : goal + SLACK)
	:: else
	fi
}

proctype worker() {
end:	do
	:: d_step { encoding -> encoding = false; rung = rung || watching }
	od
}

#define IS_FULL(n) (cpus[n].published - cpus[n].released >= LANE_RECORDS)
#define IS_CROWDED(n) (cpus[n].published - cpus[n].popped >= LANE_RECORDS)
#define IS_REFERRED_TO(n) (cpus[n].submitted < cpus[n].popped)

inline submit(n) {
	cpus[n].submitted = cpus[n].popped
}

inline release(n) {
	cpus[n].released = (encoding -> cpus[n].released : cpus[n].submitted);
	is_full = is_full || IS_FULL(n);
	pressing = pressing || IS_CROWDED(n);
	offers[n] = !IS_FULL(n) && cpus[n].needs_room
}

inline offer_room(n) {
	if
	:: d_step { offers[n] -> cpus[n].needs_room = false }
	   d_step { offers[n] = false; cpus[n].waker = cpus[n].waker || bug != ROOM_WITHOUT_SIGNAL }
	:: else
	fi
}

inline release_encoded() {
	atomic { is_full = false; was_encoding = encoding; EACH_CPU(release) }
	EACH_CPU(offer_room)
}

proctype merger() {
	byte time, head, reached, goal, complete[CPUS], asked[CPUS], peeked[CPUS];
	byte again = NEVER;
	bool ending, pressing, offers[CPUS], is_full, was_encoding;

	do
	:: atomic {
		if
		:: rung
		:: !rung && again != NEVER && CLOCK_MAY_REACH(again) -> clock = MAX(clock, again)
		fi;
		rung = false; again = NEVER; time = clock;
		if
		:: bug == WATERMARK_AFTER_QUEUE -> EACH_CPU(peek)
		:: else
		fi }
		EACH_CPU(look);
		atomic {
			time = 0;
			if
			:: bug != WATERMARK_AFTER_QUEUE -> EACH_CPU(peek)
			:: else
			fi;
			if
			:: stop != NEVER && !ending -> ending = true; goal = 0; EACH_CPU(request_end)
			:: else
			fi
		}
		atomic {
			EACH_CPU(merge);
			reached = MIN(complete[0], complete[LAST]);
			if
			:: reached == NEVER -> finished = true; break
			:: else -> cut = (cut <= reached -> NEVER : cut); pressing = cut != NEVER
			fi;
			if
			:: !encoding && IS_REFERRED_TO(0) -> EACH_CPU(submit); encoding = true /* the batch is full */
			:: skip
			fi
		}
		release_encoded();
#if HAS(DEFERRED_RELEASE)
		if
		:: d_step { !is_full || bug == WATCH_WITHOUT_SECOND_LOOK -> watching = is_full }
		:: d_step { is_full && bug != WATCH_WITHOUT_SECOND_LOOK -> watching = bug != UNWATCHED_BATCH }
			release_encoded()
		fi;
#endif
		atomic {
			if
			:: is_full && !was_encoding && (IS_REFERRED_TO(0) || IS_REFERRED_TO(LAST)) &&
				bug != OPEN_BATCH_IS_KEPT ->
				EACH_CPU(submit); encoding = true; rung = true
			:: else ->
				if
				:: pressing && !ending -> goal = (reached >= goal -> clock : goal); EACH_CPU(request)
				:: else
				fi
			fi;
			pressing = false; is_full = false; was_encoding = false;
			rung = rung && bug != TICKET_AFTER_LOOK
		}
	od
}

inline start(n) {
	run kernel(n); run reader(n)
}

init {
	atomic {
		c_code { now.bug = (unsigned char)atoi(getenv("BUG")); };
		EACH_CPU(start);
		run merger();
		run worker();
		run time_passes()
	}
#if HAS(ROTATION)
	d_step { cut = clock; rung = true }
	cut == NEVER;
#endif
	/* The stop may come at any time, or when all is quiet: then no reader may wait for room, nor a lane be
	 * crowded. */
	if
	:: skip
	:: skip -> timeout; assert(!cpus[0].stalled && !cpus[LAST].stalled && !IS_CROWDED(0) && !IS_CROWDED(LAST))
	fi;
	d_step { !cpus[0].writing && !cpus[LAST].writing -> stop = clock; rung = true }
	d_step { finished -> assert(cpus[0].popped == cpus[0].head && cpus[LAST].popped == cpus[LAST].head) }
}
