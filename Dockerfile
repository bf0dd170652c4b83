FROM python:3.15-slim AS build

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source

# The dependencies get a layer of their own, which a change to the code leaves alone.
COPY pyproject.toml constraints.txt ./
RUN python -m venv /opt/postsort \
 && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt \
 && /opt/postsort/bin/pip install --constraint constraints.txt --requirement requirements.txt

COPY . .
RUN /opt/postsort/bin/pip install --no-deps .


FROM python:3.15-slim

ENV PATH=/opt/postsort/bin:$PATH NUMBA_CACHE_DIR=/var/cache/postsort PYTHONUNBUFFERED=1
COPY --from=build /opt/postsort /opt/postsort

# The reader is compiled now, so that no container waits for it. Compose may run the image under
# the host's user id, and another processor compiles anew, so any user may write to the cache.
RUN useradd --uid 1000 --create-home postsort \
 && python -c "from postsort.worker.batch import prepare; prepare()" \
 && chmod -R a+rwX "$NUMBA_CACHE_DIR"

USER 1000:1000
WORKDIR /home/postsort
ENTRYPOINT ["postsort"]
CMD ["--help"]
