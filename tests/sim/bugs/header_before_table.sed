# src/io/write/perf_file.c live
# The header points at a checkpoint before that is written.
s/(\{ &tail, 1, tail_offset, 0 \}), (\{ &header, 1, 0, 0 \})/\2, \1/
