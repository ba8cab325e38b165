# One image for the scheduler, the workers and the fit, so that their versions match.
# From the repository's root:  docker build -f deploy/Dockerfile -t ssel-dask .
FROM python:3.11-slim

# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

# Add the packages of your own learners here.
COPY . /src
RUN pip install --no-cache-dir "/src[chem,cloud]"

# Tasks are the unit of parallel work.
ENV OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# A number, so that Kubernetes can tell that it is not root.
RUN useradd --create-home --uid 10001 ssel
USER 10001
WORKDIR /home/ssel

# No ENTRYPOINT: Dask Gateway passes whole command lines.
CMD ["ssel-dask", "--help"]
