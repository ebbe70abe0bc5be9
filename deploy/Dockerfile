# From the repository's root:
#   docker build -f deploy/Dockerfile -t assay .
#   docker build -f deploy/Dockerfile -t assay-triton --target triton .
#   docker build -f deploy/Dockerfile -t assay-trainer --target trainer .

FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/assay \
    && /opt/assay/bin/pip install --no-cache-dir "/source[envoy,otel,postgres,triton]"

FROM build AS repository
RUN ["/opt/assay/bin/assay", "triton", "export", "/models", "--artifacts", "/artifacts"]

FROM nvcr.io/nvidia/tritonserver:25.01-py3 AS triton
COPY --from=repository /models /models
RUN python3 -m pip install --no-cache-dir --break-system-packages -r /models/requirements.txt \
    && install -d -o 10001 -g 10001 /artifacts
ENV OPENBLAS_NUM_THREADS=1 TOKENIZERS_PARALLELISM=false
USER 10001:10001
EXPOSE 8000 8001 8002
CMD ["tritonserver", "--model-repository=/models"]

FROM build AS trainer
RUN /opt/assay/bin/pip install --no-cache-dir "/source[train]"
ENV PATH=/opt/assay/bin:$PATH ASSAY_HOME=/var/lib/assay
USER 10001:10001
ENTRYPOINT ["assay"]

FROM python:3.12-slim AS gateway
COPY --from=build /opt/assay /opt/assay
RUN useradd --uid 10001 --user-group --no-create-home assay \
    && install -d -o assay -g assay /var/lib/assay /var/lib/assay/artifacts
ENV PATH=/opt/assay/bin:$PATH ASSAY_HOME=/var/lib/assay
USER 10001:10001
EXPOSE 8080 50051
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/readyz')"]
ENTRYPOINT ["assay"]
CMD ["serve", "--host", "0.0.0.0", "--config", "/etc/assay/assay.yaml"]
