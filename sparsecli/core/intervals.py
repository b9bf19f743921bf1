"""How many standard deviations a normal interval reaches to each side."""

NORMAL_90, NORMAL_95 = 1.6448536, 1.959964
