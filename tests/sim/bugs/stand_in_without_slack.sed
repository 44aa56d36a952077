# src/core/ring/reader.c order
# The merger, making a reader's pass, takes its own CPU for the reader's.
s/(record_clock_now\(reader->config\.clock\)), READER_SLACK_NS\)/\1, CLOCK_MARGIN_NS)/
