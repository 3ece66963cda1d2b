# Everything here would mislead a supervisor that trusted the image.
FROM debian:bookworm-slim
RUN mkdir /odd && echo 'raise SystemExit(99)' >/odd/json.py && echo broken >/odd/libffi.so.8 && rm -r /tmp /bin/bash
ENV PYTHONHOME=/odd PYTHONPATH=/odd LD_LIBRARY_PATH=/odd
STOPSIGNAL SIGINT
