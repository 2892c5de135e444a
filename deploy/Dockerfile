# Two images with one user, so that they can share private files. Build from the project's root.

FROM debian:bookworm-slim AS broker
RUN apt-get update \
    && apt-get install --yes --no-install-recommends mosquitto \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 700 /broker
COPY --chmod=644 deploy/mosquitto.conf /etc/mosquitto/mosquitto.conf
USER 10001:10001
WORKDIR /broker

FROM python:3.11-slim-bookworm AS service
RUN --mount=target=/source \
    pip install --no-cache-dir --constraint /source/deploy/constraints.txt "/source[hdf5,postgres]" \
    && useradd --uid 10001 --user-group --no-create-home wattsplit \
    && install -d -o 10001 -g 10001 -m 700 /data /broker \
    && install -d -o 10001 -g 10001 -m 755 /postgres
ENV WATTSPLIT_DATA_DIR=/data NUMBA_CACHE_DIR=/data/compiled
USER 10001:10001
WORKDIR /data
