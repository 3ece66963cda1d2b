"""Prints what the commands have to say.

- `terminal`: messages, errors, colours, times, tables, and objects under `-o`. Start here.
- `history_table`: the columns of `shelljob history`. `views/history` gathers the rows.
- `group_report`: a group's line of counts, and the table of its items.
- `progress`: which changes of a running job are printed, and their colours. `core/notices` words them.
- `writer_thread`: keeps a command responsive while nobody reads what it prints.
"""
