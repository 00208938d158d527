# From the repository's root: docker build -f deploy/Dockerfile -t fraudscore:0.1.0 .
FROM python:3.15-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/fraudscore UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# Dependencies go in a layer of their own, which a change to the code leaves cached.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --no-install-project
COPY README.md LICENSE ./
COPY cli cli
COPY files files
COPY model model
COPY stream stream
COPY trainer trainer
RUN uv sync --frozen --no-default-groups --no-editable

FROM python:3.15-slim
# LightGBM, which grows trees in training, needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -r /var/lib/apt/lists
# A new named volume takes its owner from the folder that it is mounted on. The user has no home, so no
# secret is made where it would be lost with the container.
RUN useradd --uid 10001 --no-create-home fraudscore && install -d -o fraudscore /registry /data /config
COPY --from=build /opt/fraudscore /opt/fraudscore
# Numba would otherwise try to keep its compiled code beside the read-only sources.
ENV PATH=/opt/fraudscore/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
USER 10001
EXPOSE 9464
ENTRYPOINT ["fraudscore"]
