# One image for the control plane and every stage. Build it from the repository's root:
#   docker build -f deploy/k8s/Dockerfile -t harrow .
# Layers go from the slowest to change to the quickest, so a change of code rebuilds only the last ones.
ARG BASE=docker.io/library/debian:bookworm-slim
FROM ${BASE}

COPY scripts/toolchain-packages.txt scripts/livepatch-packages.txt /opt/harrow-source/
RUN apt-get update -qq \
 && cat /opt/harrow-source/*-packages.txt | DEBIAN_FRONTEND=noninteractive xargs \
    apt-get install -y -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
    python3-venv openssh-client tini >/dev/null \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /tmp harrow \
 && python3 -m venv /opt/harrow

# Bytecode is compiled here: the root file system is read-only, and every stage starts a new Python.
ENV PATH=/opt/harrow/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    VIRTUAL_ENV=/opt/harrow LANG=C.UTF-8 UV_NO_CACHE=1

# Behind a proxy that inspects TLS, pass its certificates: --secret id=ca,src=/etc/ssl/certs/ca-certificates.crt
COPY pyproject.toml requirements.lock /opt/harrow-source/
RUN --mount=type=secret,id=ca \
    if [ -e /run/secrets/ca ]; then export SSL_CERT_FILE=/run/secrets/ca PIP_CERT=/run/secrets/ca; fi \
 && pip install --quiet --no-cache-dir --disable-pip-version-check uv==0.14.0 \
 && uv pip install --quiet --compile-bytecode hatchling \
    -r /opt/harrow-source/pyproject.toml -c /opt/harrow-source/requirements.lock

ENTRYPOINT ["tini", "--", "harrow"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]

# .dockerignore names what this takes.
COPY . /opt/harrow-source/
# Unless `make setup` has built the dashboard from these sources, Node comes to build it and leaves again.
RUN --mount=type=secret,id=ca \
    if ! python3 /opt/harrow-source/frontend-next/export.py --check; then \
        if [ -e /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca; fi \
     && export DEBIAN_FRONTEND=noninteractive \
     && apt-get update -qq && apt-get install -y -qq --no-install-recommends npm >/dev/null \
     && python3 /opt/harrow-source/frontend-next/export.py \
     && apt-get purge -y -qq --auto-remove npm >/dev/null && apt-get clean \
     && rm -rf /var/lib/apt/lists/* /root/.npm; \
    fi \
 && pip install --quiet --no-cache-dir --disable-pip-version-check --no-deps --no-build-isolation /opt/harrow-source \
 && rm -rf /opt/harrow-source/frontend-next

USER 10001:10001
