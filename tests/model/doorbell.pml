/*
 * src/base/threads/doorbell.h with its futex, step by step: two threads make news and ring, and one sleeps until it has
 * seen all of it. A lost wake-up leaves the sleeper asleep, which spin reports as an invalid end state.
 */
#define SLEEPERS_BEFORE_RING 1
#define ROUNDS 2

byte bug, news, rings, sleepers;
bool asleep;

proctype ringer() {
	byte round, seen;

	for (round : 1 .. ROUNDS) {
		news++;
		if
		:: bug == SLEEPERS_BEFORE_RING -> seen = sleepers; rings++
		:: else -> rings++; seen = sleepers
		fi;
		if
		:: seen -> asleep = false
		:: else
		fi
	}
}

init {
	byte ticket;

	atomic { c_code { now.bug = (unsigned char)atoi(getenv("BUG")); }; run ringer(); run ringer() }
	do
	:: ticket = rings;
		if
		:: news == 2 * ROUNDS -> break
		:: else
		fi;
		sleepers++;
		asleep = rings == ticket;
		!asleep;
		sleepers--
	od
}
