/*
 * The knocks of src/base/doorbell.h, step by step: three threads each answer once, and one sleeps until it has seen
 * every answer. A lost wake-up leaves the sleeper asleep, which spin reports as an invalid end state.
 */
#define COUNTED_BEFORE_RING 1
#define ANSWERS 3

byte bug, answers, rings, sleepers;
short awaited;
bool asleep;

proctype knocker() {
	short before;

	answers++;
	if
	:: bug == COUNTED_BEFORE_RING -> atomic { before = awaited; awaited-- }; rings++
	:: else -> rings++; atomic { before = awaited; awaited-- }
	fi;
	if
	:: before <= 1 && sleepers -> asleep = false
	:: else
	fi
}

init {
	byte ticket, seen;

	atomic { c_code { now.bug = (unsigned char)atoi(getenv("BUG")); }; run knocker(); run knocker(); run knocker() }
	do
	:: ticket = rings;
		seen = answers;
		if
		:: seen == ANSWERS -> break
		:: else
		fi;
		awaited = ANSWERS - seen;
		sleepers++;
		asleep = rings == ticket;
		!asleep;
		sleepers--
	od
}
