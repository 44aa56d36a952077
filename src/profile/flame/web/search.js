// search.js - finds the frames whose names match, and the stacks that have them.
/* exported searchFor, matchedWeights */
"use strict";

/**
 * @typedef {object} Search
 * @property {Uint8Array} frames whether each matches
 * @property {Uint8Array} inStack whether a stack's innermost frame or one of its callers does
 * @property {Uint8Array} inCallees whether that frame or one of its callees does
 */

/**
 * Case does not matter. Throws a SyntaxError for a bad expression.
 * @type {(query: string) => (name: string) => boolean}
 */
function matcherFor(query) {
	const text = query.toLowerCase();

	if (!/^\/.+\/$/.test(query))
		return name => name.toLowerCase().includes(text);

	const expression = new RegExp(query.slice(1, -1), "i");
	return name => expression.test(name);
}

/** @type {(data: Data, query: string) => Search} */
function searchFor(data, query) {
	const { count, caller, frame } = data.stacks;
	const matches = matcherFor(query);
	const frames = Uint8Array.from(data.frames, each => Number(matches(each.name)));
	const inStack = new Uint8Array(count), inCallees = new Uint8Array(count);

	for (let i = 0; i < count; i++)
		inStack[i] = frames[frame[i]] | (caller[i] === NONE ? 0 : inStack[caller[i]]);
	for (let i = count; i--;) {
		inCallees[i] |= frames[frame[i]];
		if (caller[i] !== NONE)
			inCallees[caller[i]] |= inCallees[i];
	}
	return { frames, inStack, inCallees };
}

/**
 * A stack counts once, however many of its frames match.
 * @type {(search: Search, weights: Weights) => number[]}
 */
function matchedWeights({ inStack }, { own }) {
	let a = 0, b = 0;

	for (let i = 0; i < inStack.length; i++) {
		a += inStack[i] * own[PARTS * i + A];
		b += inStack[i] * own[PARTS * i + B];
	}
	return [a, b];
}
