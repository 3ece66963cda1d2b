# Two targets: `operator`, and `sidecar`, which is both the default job image and the source of the runtime.
FROM debian:bookworm-slim AS python
RUN apt-get update && apt-get install -y --no-install-recommends python3 && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip python3-venv patchelf \
    && python3 -m venv --without-pip /opt/shelljob
COPY requirements.txt /src/
RUN pip --python /opt/shelljob/bin/python install --no-cache-dir --require-hashes -r /src/requirements.txt
COPY . /src
RUN pip --python /opt/shelljob/bin/python install --no-cache-dir --no-deps /src \
    && PYTHONPATH=$(echo /opt/shelljob/lib/python3*/site-packages) python3 -S -P -X utf8 /src/sidecar/bundle.py

FROM debian:bookworm-slim AS sidecar
COPY --from=build /shelljob /shelljob
RUN mkdir -m 1777 /work
ENV HOME=/work
WORKDIR /work
USER 65532:65532

FROM python AS operator
COPY --from=build /opt/shelljob /opt/shelljob
ENV PATH=/opt/shelljob/bin:$PATH
USER 65532:65532
ENTRYPOINT ["shelljob-operator"]
