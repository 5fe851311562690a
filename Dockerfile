FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
# `--build-arg EXTRAS=[tracing]` adds OpenTelemetry.
ARG EXTRAS=
RUN python -m venv /opt/gateway \
    && /opt/gateway/bin/pip install --no-cache-dir --constraint requirements.txt ".${EXTRAS}"

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home gateway && install -d -o gateway -m 700 /data
COPY --from=build /opt/gateway /opt/gateway
ENV PATH=/opt/gateway/bin:$PATH DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=7); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["enterprise-gateway"]
CMD ["serve", "--host", "0.0.0.0"]
