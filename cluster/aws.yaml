# Spot workers that scale from zero. docs/clusters.md has the steps.
cluster_name: pmt-ray
max_workers: 32
upscaling_speed: 10
idle_timeout_minutes: 2

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
  # No security group is given, so the launcher makes one that lets in SSH and the cluster's own nodes, and nothing else.

auth: {ssh_user: ubuntu}

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # Its cores are for the driver and the aggregator.
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 150}}]
  worker:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      InstanceType: c6i.8xlarge
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: ray-autoscaler-v1}  # The head's own, which can write to S3.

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
