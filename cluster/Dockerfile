# From the repository's root: docker build --file cluster/Dockerfile --tag pmt-ray .
FROM python:3.11-slim

# The cluster launcher copies files with rsync, and KubeRay probes a pod with wget.
RUN apt-get update && apt-get install --yes --no-install-recommends procps rsync wget && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /opt/pmt-ray/
COPY pmt_ray /opt/pmt-ray/pmt_ray
COPY studies /opt/pmt-ray/studies
# The autoscaler on the head needs the last two: one for AWS, and one for GCP.
RUN pip install --no-cache-dir --constraint /opt/pmt-ray/constraints.txt /opt/pmt-ray boto3 google-api-python-client

ENV RAY_USAGE_STATS_ENABLED=0
WORKDIR /opt/pmt-ray
