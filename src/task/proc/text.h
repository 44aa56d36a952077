/*
 * text.h - parses the text of /proc. Nothing here does I/O, allocates or trusts its input.
 *
 * A line is a string without its newline. Each parser returns false if the text is not of the expected form.
 */
#ifndef FASTREC_TASK_PROC_TEXT_H
#define FASTREC_TASK_PROC_TEXT_H

#include "task/task_records.h"

#define MODULE_NAME_BYTES 64

/* Cuts the next line out of the text at *cursor, in place, and moves on. NULL at the end, or if *cursor is NULL. */
char *proc_next_line(char **cursor);

/* The name of a directory that stands for a process or a thread. */
bool proc_parse_pid(const char *name, uint32_t *out);

struct proc_stat {
	char name[TASK_NAME_BYTES];
	uint32_t parent_pid, thread_count;
	uint32_t cpu; /* on which it last ran; 0 if the text ends before that */
	char state;   /* the letter that ps shows */
	bool is_dead; /* a zombie */
	bool is_exiting;
	bool is_kernel_thread;
};

/* The whole of /proc/PID/stat. */
bool proc_parse_stat(const char *text, struct proc_stat *out);

/* The whole of /proc/PID/syscall: where in user space the thread has stopped. It fails for one that is running. */
bool proc_parse_syscall(const char *text, uint64_t *user_ip);

/* Finds "KEY:" in /proc/PID/status. Returns how many numbers follow it, and puts the first in *first. */
size_t proc_parse_status(const char *text, const char *key, uint32_t *first);

struct proc_map {
	uint64_t start, end, file_offset, inode;
	uint32_t major, minor;
	uint32_t protection, flags; /* PROT_ and MAP_ bits */
	const char *path;	    /* as the kernel's own record would give it; it may lead into the line */
};

/* A line of /proc/PID/maps, which it changes. */
bool proc_parse_map(char *line, struct proc_map *out);

struct proc_module {
	char name[MODULE_NAME_BYTES];
	uint64_t address, size; /* the address is 0 if it is hidden */
};

/* A line of /proc/modules. */
bool proc_parse_module(const char *line, struct proc_module *out);

/* A line of /proc/kallsyms. *name leads into the line. */
bool proc_parse_symbol(const char *line, uint64_t *address, const char **name);

/* The size of the kernel's code according to the whole of /proc/iomem; 0 if it is absent or hidden. */
uint64_t proc_parse_kernel_code_size(const char *text);

/* The name that the kernel knows a module by, from "[name]" or the path of its file, which a colon may end. */
bool module_name_of(const char *path, char name[MODULE_NAME_BYTES]);

#endif
