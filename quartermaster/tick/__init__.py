"""Staying on it: listening to the rooms, chasing, sweeping, and the schedule that wakes all three."""
