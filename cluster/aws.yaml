# Spot workers that scale from zero to 1,024 CPUs. docs/how-to/cloud.md has the steps.
cluster_name: pmt-ray  # permissions/aws_head.json has this name too.
max_workers: 32
upscaling_speed: 32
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
    resources: {CPU: 0}  # Its cores are for Ray's own servers, the driver and the aggregator.
    node_config:
      InstanceType: m6i.2xlarge
      # The launcher's own choice is Ubuntu 18.04, which is no longer supported.
      ImageId: &ubuntu resolve:ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 100}}]
      IamInstanceProfile: {Name: pmt-ray-head}
  worker:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      InstanceType: c6i.8xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *ubuntu
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: pmt-ray-worker}

# These run on every node, before it pulls the image.
initialization_commands:
  - cloud-init status --wait || true
  - for try in 1 2 3 4 5; do sudo apt-get update && break; sleep 10; done
  - sudo DEBIAN_FRONTEND=noninteractive apt-get install --yes --option DPkg::Lock::Timeout=300 docker.io amazon-ecr-credential-helper
  # The launcher may reuse an SSH connection that is older than the user's place in the group.
  - sudo usermod --append --groups docker $USER && sudo chown $USER /var/run/docker.sock
  - >-
    mkdir -p ~/.docker && echo '{"credHelpers": {"YOUR_REGISTRY": "ecr-login"}}' > ~/.docker/config.json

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
