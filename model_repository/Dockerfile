# Build this in a folder that `assay triton export` wrote.
# The models need Python 3.11 or later, and this release has 3.12.
ARG TRITON_IMAGE=nvcr.io/nvidia/tritonserver:25.01-py3
FROM ${TRITON_IMAGE}

COPY requirements.txt /tmp/requirements.txt
RUN python3 -m pip install --no-cache-dir --break-system-packages -r /tmp/requirements.txt

COPY . /models
ENV OPENBLAS_NUM_THREADS=1 TOKENIZERS_PARALLELISM=false
USER 65534:65534
CMD ["tritonserver", "--model-repository=/models"]
