// tree.js - the boxes of the graph, in either direction. A box's children are made when they are first asked for, so
// the cost follows what is wide enough to see. Nothing here recurses, as a stack may have thousands of frames.
/* exported Tree */
"use strict";

class Box {
	/**
	 * @param {Box | null} parent
	 * @param {number} frame NONE for the root
	 * @param {number} stack with callers first, the stack that ends in this box
	 */
	constructor(parent, frame, stack) {
		this.parent = parent;
		this.frame = frame;
		this.stack = stack;
		/** @type {number} */
		this.row = parent ? parent.row + 1 : 0;
		this.parts = [0, 0, 0];
		/** Both are parts of the whole graph's width. */
		this.left = 0;
		this.width = 0;
		/** @type {Box[] | null} the widest first */
		this.children = null;
		/** @type {number[]} With callees first, pairs: a stack that has weight, and what is left of it further out. */
		this.walkers = [];
	}

	/** @type {(parts: Float64Array, stack: number) => void} */
	add(parts, stack) {
		for (let part = 0; part < PARTS; part++)
			this.parts[part] += parts[PARTS * stack + part];
	}

	/** @returns {number[]} the frames that lead here from the root */
	path() {
		const frames = [];

		for (let box = /** @type {Box} */ (this); box.parent; box = box.parent)
			frames.push(box.frame);
		return frames.reverse();
	}
}

class Tree {
	/**
	 * @param {Data} data
	 * @param {Weights} weights
	 * @param {Choice} choice
	 */
	constructor(data, weights, choice) {
		const { count, caller } = data.stacks, { own } = weights;

		this.data = data;
		this.weights = weights;
		this.measure = choice.measure;
		this.basis = choice.basis;
		this.isReversed = choice.isReversed;
		this.root = new Box(null, NONE, NONE);
		this.root.parts = weights.totals;
		this.root.width = this.widthOf(weights.totals) ? 1 : 0;

		// With callers first: each stack's weights with its callees, and lists of the callees that have any.
		this.sums = this.isReversed ? own : own.slice();
		this.firstCallee = new Int32Array(this.isReversed ? 0 : count + 1).fill(NONE);
		this.nextCallee = new Int32Array(this.isReversed ? 0 : count);
		for (let i = count, { sums } = this; i--;) {
			if (!sums[PARTS * i + A] && !sums[PARTS * i + B])
				continue;
			if (this.isReversed) {
				this.root.walkers.push(i, i);
				continue;
			}
			this.nextCallee[i] = this.firstCallee[caller[i] + 1];
			this.firstCallee[caller[i] + 1] = i;
			for (let part = 0; part < PARTS && caller[i] !== NONE; part++)
				sums[PARTS * caller[i] + part] += sums[PARTS * i + part];
		}
	}

	/** @type {(parts: number[]) => number} */
	widthOf(parts) {
		return parts[A] * this.weights.factors[A] + parts[B] * this.weights.factors[B];
	}

	/** @type {(box: Box) => Frame} */
	frameOf(box) {
		return box.parent ? this.data.frames[box.frame] :
			{ name: "all", short: "all", dso: "", kind: "process", isInlined: false, shade: 0 };
	}

	/** @type {(box: Box) => Box[]} */
	calleesOf(box) {
		const boxes = [];

		for (let stack = this.firstCallee[box.stack + 1]; stack !== NONE; stack = this.nextCallee[stack]) {
			const callee = new Box(box, this.data.stacks.frame[stack], stack);

			callee.add(this.sums, stack);
			boxes.push(callee);
		}
		return boxes;
	}

	/** @type {(box: Box) => Box[]} */
	callersOf(box) {
		const { caller, frame } = this.data.stacks, { walkers } = box;
		/** @type {Map<number, Box>} */
		const boxes = new Map();

		for (let i = 0; i < walkers.length; i += 2) {
			const rest = walkers[i + 1];
			let child = boxes.get(frame[rest]);

			if (!child)
				boxes.set(frame[rest], child = new Box(box, frame[rest], NONE));
			child.add(this.sums, walkers[i]);
			if (caller[rest] !== NONE)
				child.walkers.push(walkers[i], caller[rest]);
		}
		return [...boxes.values()];
	}

	/** @type {(box: Box) => Box[]} */
	childrenOf(box) {
		if (box.children)
			return box.children;

		const children = this.isReversed ? this.callersOf(box) : this.calleesOf(box);
		let { left } = box;

		for (const child of children)
			child.width = this.widthOf(child.parts);
		box.children = children.filter(child => child.width).sort((a, b) => b.width - a.width || a.frame - b.frame);
		for (const child of box.children) {
			child.left = left;
			left += child.width;
		}
		return box.children;
	}

	/**
	 * The box at the end of the path, or the last one on it that this tree has.
	 * @type {(path: number[]) => Box}
	 */
	follow(path) {
		let box = this.root;

		for (const frame of path) {
			const next = this.childrenOf(box).find(child => child.frame === frame);

			if (!next)
				break;
			box = next;
		}
		return box;
	}

	/**
	 * Whether the box or one below it matches.
	 * @type {(box: Box, search: Search) => boolean}
	 */
	holdsMatch(box, search) {
		if (!this.isReversed)
			return search.inCallees[box.stack] > 0;
		return search.frames[box.frame] > 0 || box.walkers.some((stack, i) => i % 2 && search.inStack[stack]);
	}

	/**
	 * From left to right, and without those below another.
	 * @param {Search} search
	 * @returns {Generator<Box, void>}
	 */
	* matches(search) {
		for (let pending = [this.root], box; (box = pending.pop());) {
			if (box.parent && search.frames[box.frame]) {
				yield box;
			} else if (!box.parent || this.holdsMatch(box, search)) {
				for (const child of [...this.childrenOf(box)].reverse())
					pending.push(child);
			}
		}
	}
}
