"""The alert events: what alerts report about jobs, schedules and tasks. Nothing here does I/O.

Start with `events`, which derives the events and selects them for an alert. `throttling` keeps many events from making
many messages. When an alert delivers its events is decided in `core.parents.alert`.
"""
