// graph.js - draws a tree on the canvas, and lets the mouse and the keyboard move about in it.
/* exported Graph */
"use strict";

const MIN_BOX_PIXELS = 1.5;
const ROWS_AHEAD = 100; // laid out below those in sight, so that there is room to scroll
const ZOOM_MS = 160;

/** @typedef {{ left: number, width: number }} Stretch */

class Graph {
	/** @param {Tree} tree */
	constructor(tree) {
		this.canvas = canvasById("graph");
		this.scroller = byId("scroller");
		this.tree = tree;
		/** @type {Search | null} */
		this.search = null;
		/** @type {Generator<Box, void> | null} those that zoomToNextMatch() has not shown yet */
		this.matches = null;
		/** @type {number[]} It outlasts a tree that lacks its end. */
		this.zoomPath = [];
		this.zoomed = tree.root;
		this.cursor = tree.root;
		/** @type {Box | null} */
		this.hovered = null;
		/** @type {Stretch} the part of the whole width that is in sight */
		this.view = tree.root;
		this.width = 0;
		this.density = devicePixelRatio;

		this.canvas.addEventListener("pointermove", event => this.hover(event));
		this.canvas.addEventListener("pointerleave", () => this.hover(null));
		this.canvas.addEventListener("click", event => this.zoomTo(this.boxAt(event) || this.zoomed));
		this.canvas.addEventListener("keydown", event => this.onKey(event));
		for (const type of ["focus", "blur"])
			this.canvas.addEventListener(type, () => this.draw());
		this.scroller.addEventListener("scroll", () => {
			this.hover(null);
			this.draw();
		});
		byId("reset-zoom").addEventListener("click", () => {
			this.zoomTo(this.tree.root);
			this.canvas.focus();
		});
	}

	/** @type {(tree: Tree, search: Search | null) => void} */
	show(tree, search) {
		const isTurned = tree.isReversed !== this.tree.isReversed;

		if (isTurned) {
			this.zoomPath = [];
			this.scroller.scrollTop = 0;
		}
		this.cursor = tree.follow(isTurned ? [] : this.cursor.path());
		this.view = this.zoomed = tree.follow(this.zoomPath);
		this.tree = tree;
		this.search = search;
		this.matches = this.hovered = null;
		byId("tooltip").hidden = true;
		byId("empty").hidden = tree.root.width > 0;
		byId("reset-zoom").hidden = !this.zoomPath.length;
		showStatus(tree, this.cursor);
		this.draw();
	}

	/**
	 * Calls onBox for each box in sight that is wide enough, row by row from the left, and onNarrow for the others.
	 * @type {(rows: number, onBox: (box: Box) => void, onNarrow: (siblings: Box[], first: number) => void) => void}
	 */
	visit(rows, onBox, onNarrow) {
		const { left, width } = this.view, pixel = width / this.width;
		const boxes = this.tree.root.width ? [this.tree.root] : [];

		for (const box of boxes) {
			const children = box.row + 1 < rows ? this.tree.childrenOf(box) : [];

			onBox(box);
			for (let i = 0; i < children.length && children[i].left < left + width - pixel / 2; i++) {
				if (children[i].width < MIN_BOX_PIXELS * pixel) {
					onNarrow(children, i);
					break;
				}
				if (children[i].left + children[i].width > left + pixel / 2)
					boxes.push(children[i]);
			}
		}
	}

	/**
	 * The left edge and the width on the canvas, in whole pixels of the screen.
	 * @type {(range: Stretch) => [number, number]}
	 */
	place({ left, width }) {
		const { view, density } = this, pixels = this.width * density;
		const from = Math.round(clamp((left - view.left) / view.width, 0, 1) * pixels);
		const to = Math.round(clamp((left + width - view.left) / view.width, 0, 1) * pixels);

		return [from / density, Math.max(to - from - 1, 1) / density];
	}

	/** @type {(context: CanvasRenderingContext2D, box: Box, top: number) => void} */
	drawBox(context, box, top) {
		const { tree, search } = this, frame = tree.frameOf(box), [left, width] = this.place(box);
		const step = tree.data.isDiff ? changeStep(...comparedParts(tree, box)) : null;
		const isMatch = search && search.frames[box.frame];
		const showsWait = isSum(tree.measure) && step === null && !isMatch;
		const waiting = showsWait ? box.parts[OFF_CPU] / (box.parts[OFF_CPU] + box.parts[ON_CPU]) : 0;
		const fill = isMatch ? color("match") : fillOf(frame, step);
		const isFaint = search ? !isMatch : box.row < this.zoomed.row;

		context.globalAlpha = isFaint ? 0.45 : 1;
		paintBox(context, frame, fill, waiting, left, top, width, ROW_HEIGHT - 1);
		context.globalAlpha = isFaint ? 0.8 : 1;
		if (width > 24) {
			const arrow = !step ? "" : step > 0 ? "▲ " : "▼ ";

			paintLabel(context, frame, arrow, () => figureOf(tree, box), left, top, width);
		}
		context.globalAlpha = 1;
	}

	/** @type {(context: CanvasRenderingContext2D, siblings: Box[], first: number, top: number) => void} */
	drawNarrow(context, siblings, first, top) {
		const { search } = this, last = siblings[siblings.length - 1], start = siblings[first].left;
		const [left, width] = this.place({ left: start, width: last.left + last.width - start });
		const pixel = this.view.width / this.width;

		context.fillStyle = color("narrow");
		context.fillRect(left, top, width, ROW_HEIGHT - 1);
		context.fillStyle = color("match");
		for (let i = first, painted = -1; search && i < siblings.length; i++) {
			if (siblings[i].left >= painted && this.tree.holdsMatch(siblings[i], search)) {
				context.fillRect(this.place(siblings[i])[0], top, 1, ROW_HEIGHT - 1);
				painted = siblings[i].left + pixel / 2;
			}
		}
	}

	draw() {
		const { scrollTop, clientHeight } = this.scroller;
		const context = fitCanvas(this.canvas, this.width = this.canvas.clientWidth, clientHeight);
		/** @type {(box: Box) => number} */
		const topOf = box => box.row * ROW_HEIGHT - scrollTop;
		/** @type {(box: Box) => boolean} */
		const isInSight = box => topOf(box) > -ROW_HEIGHT && topOf(box) < clientHeight;
		let lastRow = this.cursor.row;

		this.density = devicePixelRatio;
		this.canvas.style.height = `${clientHeight}px`;
		context.font = LABEL_FONT;
		this.visit((scrollTop + clientHeight) / ROW_HEIGHT + ROWS_AHEAD, box => {
			lastRow = Math.max(lastRow, box.row);
			if (isInSight(box))
				this.drawBox(context, box, topOf(box));
		}, (siblings, first) => {
			if (isInSight(siblings[first]))
				this.drawNarrow(context, siblings, first, topOf(siblings[first]));
		});
		byId("extent").style.height = `${Math.max((lastRow + 2) * ROW_HEIGHT, clientHeight)}px`;
		for (const box of [this.hovered, document.activeElement === this.canvas ? this.cursor : null]) {
			if (!box || !box.width)
				continue;

			const [left, width] = this.place(box), line = box === this.cursor ? 2 : 1;
			context.lineWidth = line;
			context.strokeStyle = color("text");
			context.strokeRect(left + line / 2, topOf(box) + line / 2, width - line, ROW_HEIGHT - 1 - line);
		}
	}

	/**
	 * In a strip of narrow boxes, it is the one at that very place.
	 * @type {(event: MouseEvent) => Box | null}
	 */
	boxAt(event) {
		const bounds = this.canvas.getBoundingClientRect(), pixel = this.view.width / this.width;
		const row = Math.floor((event.clientY - bounds.top + this.scroller.scrollTop) / ROW_HEIGHT);
		const at = this.view.left + (event.clientX - bounds.left) * pixel;
		/** @type {Box | undefined} */
		let box = this.tree.root;

		while (box && box.row < row) {
			/** @type {Box[]} */
			const children = box.width < MIN_BOX_PIXELS * pixel ? [] : this.tree.childrenOf(box);

			box = children.find(child => at < child.left + child.width);
		}
		return box && box.width ? box : null;
	}

	/** @type {(event: MouseEvent | null) => void} */
	hover(event) {
		const box = event && this.boxAt(event);

		if (event && box)
			showTooltip(this.tree, box, event.clientX, event.clientY);
		else
			byId("tooltip").hidden = true;
		this.canvas.style.cursor = box ? "pointer" : "";
		if (box !== this.hovered) {
			this.hovered = box;
			this.draw();
		}
	}

	/** @type {(box: Box) => void} */
	moveTo(box) {
		const { scroller } = this, top = box.row * ROW_HEIGHT, margin = 2 * ROW_HEIGHT;

		this.cursor = box;
		showStatus(this.tree, box);
		this.draw(); // which makes room to scroll that far
		if (top < scroller.scrollTop || top + ROW_HEIGHT > scroller.scrollTop + scroller.clientHeight)
			scroller.scrollTop = clamp(scroller.scrollTop, top + margin - scroller.clientHeight, top - margin);
	}

	/** @type {(box: Box) => void} */
	zoomTo(box) {
		const from = this.view, startMs = performance.now();
		const isAtOnce = matchMedia("(prefers-reduced-motion: reduce)").matches;
		const advance = () => {
			const done = isAtOnce ? 1 : (performance.now() - startMs) / ZOOM_MS, left = (1 - done) ** 3;

			if (this.zoomed !== box)
				return;
			this.view = done >= 1 ? box :
				{ left: box.left + (from.left - box.left) * left, width: box.width + (from.width - box.width) * left };
			this.draw();
			if (done < 1)
				requestAnimationFrame(advance);
		};

		this.zoomed = box;
		this.zoomPath = box.path();
		byId("reset-zoom").hidden = !box.parent;
		this.hover(null);
		advance();
		this.moveTo(box);
	}

	/** After the last, it zooms out. */
	zoomToNextMatch() {
		this.matches = this.matches || (this.search && this.tree.matches(this.search));

		const box = this.matches && this.matches.next().value;
		if (!box)
			this.matches = null;
		this.zoomTo(box || this.tree.root);
	}

	/**
	 * A sibling, however narrow, or else the next box of the row that is drawn.
	 * @type {(direction: number) => Box | undefined}
	 */
	besideCursor(direction) {
		const { cursor } = this, siblings = cursor.parent ? this.tree.childrenOf(cursor.parent) : [];
		/** @type {Box[]} */
		const others = [];

		if (cursor.row <= this.zoomed.row)
			return undefined;
		this.visit(cursor.row + 1, box => {
			if (box.row === cursor.row && (box.left - cursor.left) * direction > 0)
				others.push(box);
		}, () => {});
		return siblings[siblings.indexOf(cursor) + direction] || others[direction > 0 ? 0 : others.length - 1];
	}

	/** @returns {Box | undefined} */
	belowCursor() {
		const { cursor } = this;

		return cursor.row < this.zoomed.row ? this.tree.follow(this.zoomPath.slice(0, cursor.row + 1)) :
			this.tree.childrenOf(cursor)[0];
	}

	/** @type {(event: KeyboardEvent) => void} */
	onKey(event) {
		const { cursor, zoomed } = this;
		/** @type {Record<string, (() => void) | undefined>} */
		const actions = {
			ArrowUp: () => this.moveTo(cursor.parent || cursor),
			ArrowDown: () => this.moveTo(this.belowCursor() || cursor),
			ArrowLeft: () => this.moveTo(this.besideCursor(-1) || cursor),
			ArrowRight: () => this.moveTo(this.besideCursor(1) || cursor),
			Enter: () => this.zoomTo(cursor),
			Backspace: () => this.zoomTo(zoomed.parent || zoomed),
			Escape: () => this.zoomTo(this.tree.root),
		};
		const action = actions[event.key];

		if (action && isPlainKey(event)) {
			event.preventDefault();
			action();
		}
	}
}
