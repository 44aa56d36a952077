// tasks.js - the choices of process and thread: by name, then by pid, then by thread, the busiest first.
/* exported listTasks */
"use strict";

const MAX_TASKS_PER_LEVEL = [300, 100, 200];
const MAX_TASKS = 5000;

/** @typedef {{ label: string, threads: number[], isAll?: boolean }} Task */

/**
 * @param {Data} data
 * @returns {Task[]} the first has all threads
 */
function listTasks(data) {
	const samples = new Float64Array(data.threads.length);
	const all = [...new Set(data.cells.thread)];
	/** @type {((thread: Thread) => string)[]} A diff's sides share names, but not ids. */
	const levels = data.isDiff ? [thread => thread.process, () => "", thread => thread.command] :
		[thread => thread.process, thread => `${thread.process} (pid ${thread.pid})`,
			thread => `${thread.command} (tid ${thread.tid})`];
	/** @type {Task[]} */
	const tasks = [{ label: "All processes", threads: all, isAll: true }];

	for (let i = 0; i < data.cells.count; i++)
		samples[data.cells.thread[i]] += data.cells.samples[i];

	/** @type {(threads: number[], level: number) => Task[]} */
	function split(threads, level) {
		/** @type {Map<string, Task & { samples: number }>} */
		const groups = new Map();

		for (const number of threads) {
			const label = levels[level](data.threads[number]);
			const group = groups.get(label) || { label, threads: [], samples: 0 };

			groups.set(label, group);
			group.threads.push(number);
			group.samples += samples[number];
		}
		return [...groups.values()].sort((a, b) => b.samples - a.samples);
	}

	/** @type {(task: Task, indent: number) => void} */
	function add(task, indent) {
		if (!indent || tasks.length < MAX_TASKS)
			tasks.push({ label: "\u2003".repeat(indent) + task.label, threads: task.threads });
	}

	for (const named of split(all, 0).slice(0, MAX_TASKS_PER_LEVEL[0])) {
		const processes = split(named.threads, 1), indent = processes.length > 1 ? 1 : 0;

		if (indent)
			add({ ...named, label: `${named.label} (${processes.length} processes)` }, 0);
		for (const one of processes.slice(0, MAX_TASKS_PER_LEVEL[1])) {
			const threads = split(one.threads, 2);

			add({ ...one, label: one.label || named.label }, indent);
			if (threads.length > 1)
				threads.slice(0, MAX_TASKS_PER_LEVEL[2]).forEach(thread => add(thread, indent + 1));
		}
	}
	return tasks;
}
