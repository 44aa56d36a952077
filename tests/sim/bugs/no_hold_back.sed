# src/core/ring/reader.c order
# A reader on another CPU passes on a record that has overtaken one still being written.
s/\.hold_back = !on_own_cpu/.hold_back = false/
