# The server and the command line. docs/production.md says how to run it.
FROM python:3.13-slim AS base

# Kernels are compiled for a common CPU and not the builder's, so that they serve on any machine.
FROM base AS for-amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=+avx,+avx2,+fma

FROM base AS for-arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=+neon

# hadolint ignore=DL3006
FROM for-${TARGETARCH}
ENV NUMBA_CACHE_DIR=/home/penchant/kernels
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[server,postgres]" \
    && useradd --create-home --uid 10001 penchant \
    && install --directory --owner penchant /state

USER 10001
WORKDIR /home/penchant
RUN python -m penchant.online.precompiling

VOLUME /state
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=5m CMD ["python", "-c", \
    "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["penchant"]
CMD ["serve", "/model.penchant", "--state", "/state", "--host", "0.0.0.0"]
