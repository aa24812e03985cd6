"""Plans: what a goal is made from, and the three kinds of file that hold one."""
