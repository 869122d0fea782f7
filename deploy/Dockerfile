# From the root of a clone: docker build --file deploy/Dockerfile --tag rulestream .
FROM python:3.13-slim-bookworm

ENV XDG_CACHE_HOME=/opt/cache
COPY pyproject.toml README.md /src/
COPY rulestream /src/rulestream
RUN pip install --no-cache-dir "/src[aws,dask,parquet,protobuf]" \
    && rm -r /src \
    && rulestream wordnet \
    && chmod -R a+rX /opt/cache \
    && install -d -o 10001 -g 10001 /data

# Kernels are compiled for the processor that runs them, so their cache lives with the model.
ENV NUMBA_CACHE_DIR=/data/.kernels RULESTREAM_LISTEN=0.0.0.0:9464
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 9464
HEALTHCHECK CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["rulestream"]
CMD ["--help"]
