"""The colors of plots and summaries.

They can be told apart on white and on black, and with the common kinds of color blindness.
"""

BLUE = "#2f7ed8"
ORANGE = "#e8801a"
GREEN = "#12a07a"
PINK = "#cc5fa8"
PURPLE = "#8f7ae5"
BROWN = "#a0793d"
GREY = "#8a8a8a"  # for reference lines, and for points without a value

# The colors of successive curves in one panel.
COLOR_CYCLE = (BLUE, ORANGE, GREEN, PINK, PURPLE, BROWN)
