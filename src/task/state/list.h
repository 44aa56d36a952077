/*
 * list.h - a counted first-in, first-out list whose links live inside its members. Zeroed memory is an empty list.
 */
#ifndef FASTREC_TASK_STATE_LIST_H
#define FASTREC_TASK_STATE_LIST_H

#include <stddef.h>

struct list_link {
	struct list_link *previous, *next;
};

struct list {
	struct list_link *first, *last;
	size_t count;
};

/* The struct whose field `member` is the link. */
#define LIST_MEMBER(link, type, member) ((type *)(void *)((char *)(link)-offsetof(type, member)))

static inline void list_append(struct list *list, struct list_link *link)
{
	*link = (struct list_link){ .previous = list->last };
	if (list->last)
		list->last->next = link;
	else
		list->first = link;
	list->last = link;
	list->count++;
}

static inline void list_remove(struct list *list, const struct list_link *link)
{
	if (link == list->first)
		list->first = link->next;
	else
		link->previous->next = link->next;
	if (link == list->last)
		list->last = link->previous;
	else
		link->next->previous = link->previous;
	list->count--;
}

#endif
