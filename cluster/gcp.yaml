# Spot workers that scale from zero. docs/clusters.md has the steps.
cluster_name: pmt-ray
max_workers: 32
upscaling_speed: 10
idle_timeout_minutes: 2

# The launcher opens no port. A project's default network lets in SSH and its own machines, and none of Ray's ports.
provider:
  type: gcp
  project_id: YOUR_PROJECT
  region: us-west1
  availability_zone: us-west1-a

auth: {ssh_user: ubuntu}

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # Its cores are for the driver and the aggregator.
    node_config:
      machineType: n2-standard-4
      disks: &disks
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 150
            sourceImage: projects/deeplearning-platform-release/global/images/family/common-cpu  # It has Docker.
  worker:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      machineType: n2-standard-32
      disks: *disks
      scheduling: [{provisioningModel: SPOT, instanceTerminationAction: DELETE}]
      serviceAccounts:  # The head's own, which can write to Cloud Storage.
        - email: ray-autoscaler-sa-v1@YOUR_PROJECT.iam.gserviceaccount.com
          scopes: [https://www.googleapis.com/auth/cloud-platform]

docker:
  image: YOUR_REGISTRY/pmt-ray  # built from cluster/Dockerfile
  container_name: pmt-ray
  run_options: [--env RAY_AUTH_MODE=token, --ulimit nofile=65536:65536]

# Make the token first, with: ray get-auth-token --generate
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

# The image has everything.
setup_commands: []
head_setup_commands: []
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
