"""People, schedules, lockout and the door's state machine."""
