# docs/how-to/cloud.md has the command that builds this, from the repository's root.
# The nodes are x86, whatever machine builds it.
FROM --platform=linux/amd64 python:3.11-slim-bookworm

# The head sets up workers with ssh and rsync, and KubeRay probes a pod with wget.
RUN apt-get update && apt-get install --yes --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

# pip's usual torch brings gigabytes of CUDA libraries, which every new node would have to pull.
ARG TORCH_INDEX
COPY constraints.txt /opt/pmt-ray/
RUN pip install --no-cache-dir --constraint /opt/pmt-ray/constraints.txt --no-deps \
    --index-url "${TORCH_INDEX:?is missing. Give the address of the CPU or CUDA index of PyTorch with --build-arg}" torch

COPY pyproject.toml README.md LICENSE /opt/pmt-ray/
COPY pmt_ray /opt/pmt-ray/pmt_ray
COPY studies /opt/pmt-ray/studies
# The autoscaler on the head needs the last two: one for AWS, and one for GCP.
RUN pip install --no-cache-dir --constraint /opt/pmt-ray/constraints.txt /opt/pmt-ray boto3 google-api-python-client

# There is no USER: the launcher copies its SSH key in with another owner, and only root can then read it.
ENV RAY_USAGE_STATS_ENABLED=0
WORKDIR /opt/pmt-ray
