/*
 * Emits {offset, marks[offset % 4]} for each lseek that the storm's first thread makes.
 *
 * -DOUTPUT=NAME names the output map. -DUNSAFE leaves out a check that the verifier insists on. -DPLACE="..." attaches
 * it elsewhere.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#ifndef OUTPUT
#define OUTPUT out
#endif
#ifndef PLACE
#define PLACE "tp/syscalls/sys_enter_lseek"
#endif

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, 4);
	__uint(value_size, 4);
	__uint(max_entries, 1);
} OUTPUT SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, __u32);
} marks SEC(".maps");

struct lseek_call {
	__u64 common, call_number, fd, offset;
};

SEC(PLACE)
int on_lseek(struct lseek_call *call)
{
	const __u32 index = call->offset % 4;
	const __u32 *mark = bpf_map_lookup_elem(&marks, &index);

#ifndef UNSAFE
	if (!mark || (__u32)call->fd != 1000000)
		return 1;
#endif
	__u32 output[] = { call->offset, *mark };

	bpf_perf_event_output(call, &OUTPUT, BPF_F_CURRENT_CPU, output, sizeof(output));
	return 1; /* 0 would hide the call from every perf event on this tracepoint */
}

char terms_of_use[] SEC("license") = "GPL";
