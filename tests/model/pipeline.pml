/*
 * The protocol between the kernel, the readers, the merger and the caller: src/sort/lane.c, src/core/ring and
 * src/core/merger, with the accesses to lanes and rings as steps of their own. Memory is sequentially consistent, and
 * the doorbell is a flag, as doorbell.pml shows it to be.
 *
 * No overtaking:   no record comes out older than a horizon that the merger has already passed.
 * No lost wake-up: the merger's periodic timers are left out, so a lost wake-up ends in a deadlock.
 * No deadlock:     the caller gets its rotation, stops, and finds that every record came out.
 *
 * The verify script sets CPUS, RECORDS (on each CPU), TICKS and ROTATES, and may plant a bug through the environment.
 */
#define SLACK 4 /* READER_SLACK_NS */
#define NEVER 255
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
	byte published, released, watermark;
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
			:: deadline = (bug == NO_SLACK -> 0 : SLACK); complete = complete - deadline
			fi;
			complete = (ending && complete >= stop -> NEVER : complete)
		}
		d_step {
			moved = MIN(me.head, me.released + LANE_RECORDS);
			blocked = moved < me.head;
			promise = MAX(me.watermark, (blocked -> MIN(complete, me.times[moved] + 1) : complete));
			news = moved > me.published || blocked || promise == NEVER;
			if
			:: answered < requested && requested <= promise ->
				answered = requested; news = news || bug != SILENT_ANSWER
			:: else
			fi;
			if
			:: !WAITS_FOR_ROOM && promise < requested -> deadline = deadline + requested
			:: !WAITS_FOR_ROOM && promise >= requested && ending && promise != NEVER -> deadline = deadline + stop
			:: else -> deadline = NEVER
			fi;
			requested = 0; complete = 0; ending = false
		}
		store(1);
		store(2);
		store(3);
		d_step { me.needs_room = blocked; me.stalled = blocked; promise = 0; blocked = false }
		d_step { rung = rung || news; news = false }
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
		:: cpus[n].released < peeked[n] && cpus[n].times[cpus[n].released] < MIN(complete[0], complete[LAST]) ->
			/* A full lane promises one past the time of the record that waits. */
			assert(cpus[n].times[cpus[n].released] + 1 >= reached);
			cpus[n].released++
		:: else -> peeked[n] = 0; break
		od
	}
}

/* A request and the signal that follows it are one step here. */
inline request_end(n) {
	cpus[n].ending = true; cpus[n].waker = true; asked[n] = 0
}

inline request(n) {
	if
	:: complete[n] < goal && complete[n] >= asked[n] -> asked[n] = goal; cpus[n].requested = goal; cpus[n].waker = true
	:: else
	fi
}

#define IS_FULL(n) (cpus[n].published - cpus[n].released >= LANE_RECORDS)

inline relieve(n) {
	d_step {
		pressing = pressing || IS_FULL(n);
		offers = !IS_FULL(n) && cpus[n].needs_room
	}
	if
	:: d_step { offers -> cpus[n].needs_room = false }
	   d_step { offers = false; cpus[n].waker = cpus[n].waker || bug != ROOM_WITHOUT_SIGNAL }
	:: else
	fi
}

proctype merger() {
	byte time, head, reached, goal, complete[CPUS], asked[CPUS], peeked[CPUS];
	bool ending, pressing, offers;

	do
	:: atomic { rung -> rung = false; time = clock;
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
			fi
		}
		EACH_CPU(relieve);
		atomic {
			if
			:: pressing && !ending -> goal = (reached >= goal -> clock : goal); EACH_CPU(request)
			:: else
			fi;
			pressing = false;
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
		run time_passes()
	}
#if ROTATES
	d_step { cut = clock; rung = true }
	cut == NEVER;
#endif
	/* The stop may come at any time, or when all is quiet: then no reader may still be waiting for room. */
	if
	:: skip
	:: skip -> timeout; assert(!cpus[0].stalled && !cpus[LAST].stalled)
	fi;
	d_step { !cpus[0].writing && !cpus[LAST].writing -> stop = clock; rung = true }
	d_step { finished -> assert(cpus[0].released == cpus[0].head && cpus[LAST].released == cpus[LAST].head) }
}
