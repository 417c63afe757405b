# Ray's real autoscaler, with processes on this machine for nodes. docs/how-to/clusters.md has the steps.
cluster_name: rehearsal
max_workers: 3
idle_timeout_minutes: 0.1

provider:
  type: fake_multinode
  use_node_id_as_ip: true
  disable_node_updaters: true
  disable_launch_config_check: true

head_node_type: ray.head.default  # This provider knows no other name.
available_node_types:
  ray.head.default:
    resources: {CPU: 0}
    max_workers: 0
    node_config: {}
  worker:
    resources: {CPU: 1, object_store_memory: 100000000}
    min_workers: 0
    max_workers: 3
    node_config: {}

# The launcher would fill these in, but `ray start` does not.
upscaling_speed: 1.0
auth: {}
docker: {}
file_mounts: {}
cluster_synced_files: []
file_mounts_sync_continuously: false
rsync_exclude: []
rsync_filter: []
initialization_commands: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands: []
worker_start_ray_commands: []
