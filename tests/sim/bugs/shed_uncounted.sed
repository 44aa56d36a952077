# src/core/ring/drain.c once
# Of the samples shed in one pass, only one is reported.
s/drain->shed\[slot\]\.count\+\+/drain->shed[slot].count = 1/
