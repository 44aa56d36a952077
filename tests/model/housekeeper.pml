/*
 * How src/core/housekeeping/housekeeper.c hands notices to the merger, with each atomic access as a step. A reader
 * raises signals, some of them for a loss; the merger takes notices as they come, awaits them at cuts, and closes.
 * The tick and the merger's ANSWER_NS are left out, so that a lost wake-up ends in a deadlock, and a rest may never
 * end.
 *
 * No overtaking: a cut comes after the notice of each loss that was signalled before it. At the close, all are taken.
 * No reuse:      the buffer is not replaced while the merger has notices in it.
 */
#define SIGNALS 2
#define CALLS 2 /* of take_notices(), before the close */
#define CLOSED 255

#define ANSWERED_BEFORE_NOTICES 1
#define NOTICES_LOADED_FIRST 2
#define BUFFER_NOT_AWAITED 3
#define SILENT_RETURN 4
#define SILENT_EMPTY_ANSWER 5
#define RESTS_THOUGH_AWAITED 6
#define COUNT_AFTER_COUNTERS 7

byte bug;
byte losses, signals, losses_at[SIGNALS + 1]; /* by the count of signals */
byte awaited, answered, notices, taken;
bool begun, has_notices;
bool housekeeper_rung, merger_rung; /* since the sleeper's ticket */

proctype reader() {
end:	do
	:: atomic { begun && signals < SIGNALS && awaited != CLOSED -> if :: losses++ :: skip fi }
	   d_step { signals++; losses_at[signals] = losses }
	   housekeeper_rung = true
	od
}

inline hand_over() {
	if
	:: (has_notices && bug != BUFFER_NOT_AWAITED) || (!made && made_for == answered)
	:: else ->
		d_step { assert(!notices); before = answered; notices = made; is_news = made > 0; made = 0;
			answered = (bug == ANSWERED_BEFORE_NOTICES -> made_for : answered) }
		has_notices = is_news;
		answered = made_for;
		d_step { merger_rung = merger_rung || is_news || (awaited > before && bug != SILENT_EMPTY_ANSWER);
			before = 0; is_news = false }
	fi
}

proctype housekeeper() {
	byte made, made_for, counted, wanted, count, before;
	bool closing, is_news;

	do
	:: housekeeper_rung = false;
		closing = awaited == CLOSED;
		if
		:: d_step { begun -> closing = false }
			wanted = awaited;
			count = (wanted == CLOSED -> CLOSED : signals);
			if
			:: d_step { count != made_for -> made = made + losses - counted; counted = losses }
				made_for = (bug == COUNT_AFTER_COUNTERS && count != CLOSED -> signals : count)
			/* Nothing is due, or it rests, or `made` is full. */
			:: count == made_for || wanted <= made_for || bug == RESTS_THOUGH_AWAITED
			fi;
			d_step { wanted = 0; count = 0 }
			hand_over()
		:: d_step { !begun && closing -> made_for = CLOSED }
			hand_over()
		:: !begun && !closing
		fi;
		if
		:: answered == CLOSED -> break
		:: answered != CLOSED && housekeeper_rung
		fi
	od
}

/* housekeeper_next_notice(), until it returns NULL. */
inline take_notices() {
	do
	:: merger_rung = false;
		if
		:: bug == NOTICES_LOADED_FIRST -> saw_notices = has_notices; seen = answered
		:: else -> seen = answered; saw_notices = has_notices
		fi;
		if
		:: d_step { saw_notices && notices -> notices--; taken++ }
		:: else ->
			if
			:: saw_notices -> has_notices = false;
				housekeeper_rung = housekeeper_rung || bug != SILENT_RETURN
			:: else
			fi;
			target = (awaited == CLOSED || is_waiting -> awaited : signals);
			if
			:: !waits || seen >= target -> break
			:: waits && seen < target && (is_waiting || target == CLOSED) -> merger_rung
			:: else -> is_waiting = true; awaited = target; housekeeper_rung = true
			fi
		fi;
		d_step { seen = 0; saw_notices = false; target = 0 }
	od;
	atomic { assert(!waits || taken >= owed); is_waiting = false; seen = 0; saw_notices = false; target = 0;
		owed = 0 }
}

proctype merger() {
	byte calls, seen, target, owed;
	bool waits, is_waiting, saw_notices;

	if
	:: begun = true; housekeeper_rung = true
	:: calls = CALLS /* the recording never starts */
	fi;
	do
	:: atomic { calls < CALLS -> calls++; owed = losses_at[signals]; if :: waits = true :: waits = false fi }
		take_notices()
	:: else -> break
	od;
	atomic { awaited = CLOSED; owed = losses; waits = true }
	housekeeper_rung = true;
	take_notices()
}

init {
	atomic {
		c_code { now.bug = (unsigned char)atoi(getenv("BUG")); };
		run reader(); run housekeeper(); run merger()
	}
}
