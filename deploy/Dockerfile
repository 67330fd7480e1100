# From the repository's root: docker build --file deploy/Dockerfile --tag tierwork .
FROM python:3.11-slim AS base

FROM base AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/tierwork UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --extra postgres --no-install-project
COPY . .
RUN uv sync --locked --no-default-groups --extra postgres --no-editable

FROM base
# Workers install other toolchains as projects need them, but native extensions and cgo need a C compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential curl git tini unzip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home tierwork \
    && install --directory --owner tierwork --mode 700 /var/lib/tierwork /var/lib/tierwork/cache /var/lib/tierwork/cache/tools

# Add system libraries, and tools that conda-forge lacks, here: see docs/how-to/deploy.md.

COPY --from=build /opt/tierwork /opt/tierwork
# Only the command goes on PATH, so that an agent's `python` is not Tierwork's own.
RUN ln -s /opt/tierwork/bin/tierwork /usr/local/bin/tierwork
ENV TIERWORK_HOME=/var/lib/tierwork
# The user is numeric, because Kubernetes cannot tell from a name that it is not root.
USER 10001
WORKDIR /home/tierwork
# tini reaps orphans, and passes SIGTERM to the worker alone, so that running commands can finish.
ENTRYPOINT ["tini", "--", "tierwork"]
CMD ["worker", "--json"]
