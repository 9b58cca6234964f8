FROM python:3.11-slim AS base

# numba's cache is keyed by processor. Naming one makes the image's kernels fit any host.
FROM base AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3
FROM base AS arm64
ENV NUMBA_CPU_NAME=generic

FROM ${TARGETARCH:-amd64}
ENV NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/var/cache/henka \
    PATH=/opt/henka/bin:$PATH \
    HENKA_HOST=0.0.0.0 \
    HENKA_STORE=/var/lib/henka/henka.db

COPY requirements.txt /src/
RUN python -m venv /opt/henka && pip install --no-cache-dir -r /src/requirements.txt

COPY pyproject.toml README.md /src/
COPY kernels /src/kernels
COPY service /src/service
COPY docker/healthcheck.py /opt/henka/
RUN pip install --no-cache-dir --no-deps /src \
    && useradd --uid 10001 --no-create-home henka \
    && install -d -o henka /var/cache/henka \
    && install -d -o henka -g root -m 770 /var/lib/henka

USER 10001
RUN python -c "from henka.api.kernels import compile_server; compile_server()"

# The one place that is writable under a read-only root, whoever the user is.
ENV TMPDIR=/dev/shm
VOLUME /var/lib/henka
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-I", "/opt/henka/healthcheck.py"]
ENTRYPOINT ["henka"]
CMD ["serve"]
