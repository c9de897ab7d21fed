# docs/serve.md tells how to build and run it.
FROM python:3.11-slim

# On Linux, the default build of PyTorch brings gigabytes of CUDA. Name an index of CPU builds to do without.
ARG TORCH_INDEX=""

WORKDIR /app
COPY constraints.txt ./
RUN pip install --no-cache-dir -c constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir -c constraints.txt '.[serve,llm]' \
    && useradd --uid 10001 --create-home textgauge \
    && install -d -o textgauge /data

# By number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /data
ENV HF_HOME=/data/huggingface TEXTGAUGE_HOME=/data/textgauge
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=10m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["textgauge", "serve", "--host", "0.0.0.0"]
