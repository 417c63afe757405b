# Spot workers that scale from zero to 1,024 CPUs. docs/how-to/cloud.md has the steps.
cluster_name: pmt-ray
max_workers: 16
upscaling_speed: 16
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
    resources: {CPU: 0}  # Its cores are for Ray's own servers, the driver and the aggregator.
    node_config:
      machineType: n2-standard-8
      disks: &disks
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 150
            sourceImage: projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64
      networkInterfaces: &network  # The launcher would take the region's first subnet, of any network.
        - subnetwork: regions/us-west1/subnetworks/default
          accessConfigs: [{name: External NAT, type: ONE_TO_ONE_NAT}]
      serviceAccounts:
        - email: pmt-ray-head@YOUR_PROJECT.iam.gserviceaccount.com
          scopes: &scopes ["https://www.googleapis.com/auth/cloud-platform"]  # The account's roles set the limits.
  worker:  # They are few and large, because the head changes the labels of only one node at a time.
    min_workers: 0
    max_workers: 16
    resources: {CPU: 64}
    node_config:
      machineType: n2-standard-64
      disks: *disks
      networkInterfaces: *network
      scheduling:
        provisioningModel: SPOT
        instanceTerminationAction: DELETE
        automaticRestart: false
        onHostMaintenance: TERMINATE
      serviceAccounts:
        - email: pmt-ray-worker@YOUR_PROJECT.iam.gserviceaccount.com
          scopes: *scopes

# These run on every node, before it pulls the image.
initialization_commands:
  - cloud-init status --wait || true
  - for try in 1 2 3 4 5; do sudo apt-get update && break; sleep 10; done
  - sudo DEBIAN_FRONTEND=noninteractive apt-get install --yes --option DPkg::Lock::Timeout=300 docker.io
  # The launcher may reuse an SSH connection that is older than the user's place in the group.
  - sudo usermod --append --groups docker $USER && sudo chown $USER /var/run/docker.sock
  - sudo snap wait system seed.loaded && sudo snap install --classic google-cloud-cli
  - gcloud auth print-access-token | docker login --username oauth2accesstoken --password-stdin YOUR_REGISTRY

docker:
  image: YOUR_REGISTRY/YOUR_PROJECT/pmt-ray/pmt-ray  # built from cluster/Dockerfile
  container_name: pmt-ray
  pull_before_run: false  # A node pulls only if it lacks the image, since its login lasts an hour.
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
