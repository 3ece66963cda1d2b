"""Prints what the commands have to say. Start at `terminal`, which prints messages, errors, objects and tables.

`history_table` and `progress` format two things that several commands show. `writer_thread` keeps a command responsive
while nobody reads its output.
"""
