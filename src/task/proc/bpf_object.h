/*
 * bpf_object.h - asks bpf(2) about loaded programs and their BTF. A failure is a negative errno.
 */
#ifndef FASTREC_TASK_PROC_BPF_OBJECT_H
#define FASTREC_TASK_PROC_BPF_OBJECT_H

#include <linux/bpf.h>
#include <stdint.h>

/* The lowest id of a program above that one. 0 if there is none, and always without CAP_SYS_ADMIN. */
uint32_t bpf_program_after(uint32_t id);

/* Returns a descriptor. The command is BPF_PROG_GET_FD_BY_ID or BPF_BTF_GET_FD_BY_ID. */
int bpf_object_open(enum bpf_cmd command, uint32_t id);

/* Fills in a bpf_prog_info or a bpf_btf_info, and the arrays that it points to. */
int bpf_object_info(int fd, void *info, uint32_t size);

#endif
