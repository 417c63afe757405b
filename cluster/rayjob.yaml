# A KubeRay job whose workers scale from zero, and whose cluster ends with it. docs/clusters.md has the steps.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pmt-ray
spec:
  entrypoint: pmt run /opt/pmt-ray/studies/quickstart.yaml --out s3://YOUR_BUCKET/quickstart
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # A new try goes on from what is stored.
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 120}
    headGroupSpec:
      serviceType: ClusterIP  # Nothing outside Kubernetes can reach it.
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: YOUR_REGISTRY/pmt-ray
              envFrom: [{secretRef: {name: pmt-ray-storage}}]  # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
              resources:
                requests: {cpu: "3", memory: 8Gi}
                limits: {cpu: "3", memory: 8Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 32
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR_REGISTRY/pmt-ray
                envFrom: [{secretRef: {name: pmt-ray-storage}}]
                resources:
                  requests: {cpu: "8", memory: 12Gi}
                  limits: {cpu: "8", memory: 12Gi}
