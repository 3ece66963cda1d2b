# Three targets: `operator`; `runtime`, the supervisor alone, to be mounted as an image volume; and `sidecar`,
# the default job image, which also brings the runtime as an init container.
# What changes most comes last, in small layers.
FROM debian:bookworm-slim AS base
RUN echo 'shelljob:x:65532:65532:ShellJob:/work:/bin/bash' >>/etc/passwd && echo 'shelljob:x:65532:' >>/etc/group \
    && mkdir -m 1777 /work
ENV HOME=/work
WORKDIR /work

FROM base AS python
# An alert's delivery checks a mail server's certificate against the system's CAs.
RUN apt-get update && apt-get install -y --no-install-recommends python3 ca-certificates && rm -rf /var/lib/apt/lists/*

FROM python AS dependencies
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip python3-venv patchelf gcc libc6-dev \
    && python3 -m venv --without-pip /opt/shelljob && pip install --no-cache-dir --target /opt/hatchling hatchling
COPY requirements.txt /src/
RUN pip --python /opt/shelljob/bin/python install --no-cache-dir --require-hashes -r /src/requirements.txt

FROM dependencies AS bundle
COPY sidecar /src/sidecar
# A compiled module gets the mode of its source, which the clone's umask may have closed to a job's user.
RUN PYTHONPATH=/src/sidecar:$(echo /opt/shelljob/lib/python3*/site-packages) python3 -S -P -X utf8 /src/sidecar/bundle.py \
    && chmod -R a+rX /shelljob

FROM dependencies AS package
COPY . /src
RUN cd /src && PYTHONPATH=/opt/hatchling python3 -m hatchling build --target wheel \
    && pip --python /opt/shelljob/bin/python install --no-cache-dir --no-deps --no-index --root /package dist/*.whl

# The runtime is this image's root, since containerd 2.1 ignores `subPath` on an image volume.
FROM scratch AS runtime
COPY --from=bundle /shelljob /

FROM base AS sidecar
USER 65532:65532
COPY --from=bundle /shelljob /shelljob

FROM python AS operator
COPY --from=dependencies /opt/shelljob /opt/shelljob
ENV PATH=/opt/shelljob/bin:$PATH
# Or glibc moves large blocks into its heap once it has freed one, and the holes between them never go back to the system.
ENV MALLOC_MMAP_THRESHOLD_=131072
USER 65532:65532
ENTRYPOINT ["shelljob-operator"]
COPY --from=package /package /
