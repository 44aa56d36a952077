# src/core/ring/drain.c order
# The ring looks empty before its records are in the lane.
s/(\tlane_publish\([^\n]*\n)(\tring_set_tail\([^\n]*\n)/\2\1/
